package undo

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"belay/internal/git"
	"belay/internal/safefile"
)

// Refs, the index and the stash only name git's objects. A gc may drop those between a turn and its undo.

const stashLog = "/logs/refs/stash"

// repoNamedIn returns the repository whose objects the file at path names, or "".
func (tr *tracker) repoNamedIn(path string) name {
	if repo, ok := strings.CutSuffix(path, stashLog); ok && tr.layout.inGit(path) {
		return name(repo)
	} else if !tr.layout.isIndex(path) {
		return ""
	}
	var c cursor
	defer c.Close()
	dir := parentOf(path)
	return name(cmp.Or(c.pointer(dir+"/commondir", "", dir), dir))
}

// objectsRecords lists the objects of each repository in which the turn has let go of some that no log of git's
// leads to: it deleted a ref, or changed the stash or what was staged.
func (r *recorder) objectsRecords() (records []record) {
	repos := map[name]bool{}
	for _, c := range r.log.refGoals(false) {
		repos[c.Repo] = repos[c.Repo] || c.Before != "" && c.After == ""
	}
	goals, _ := r.log.netChanges(false)
	for _, w := range goals {
		if repo := r.repoNamedIn(w.path); repo != "" && !repos[repo] && w.target.stored() && !same(w.expect, w.target) {
			data, _ := r.content(w.target)
			index, err := git.ParseIndex(data)
			repos[repo] = err != nil || !index.Settled
		}
	}
	for _, repo := range slices.Sorted(maps.Keys(repos)) {
		dir := join(string(repo), "objects")
		n := r.tree.find(dir)
		if !repos[repo] || n == nil {
			continue
		}
		var objects []change
		n.eachPath(dir, (*node).stored, func(path string, n *node) {
			if objectRepo(path, regular) == string(repo) && safefile.WithinAny(path, r.layout.Scopes) {
				objects = append(objects, change{Path: name(path), Before: n.state})
			}
		})
		for some := range slices.Chunk(objects, recordChanges) {
			records = append(records, record{Type: recordObjects, Changes: some})
		}
	}
	return records
}

// madeObjects returns the objects that the turn added, in the form of an objects record.
func (h *history) madeObjects() (objects []change) {
	for _, c := range h.changes {
		if after := h.resolve(c.After); after.stored() && objectRepo(string(c.Path), regular) != "" {
			objects = append(objects, change{Path: c.Path, Before: after})
		}
	}
	return objects
}

// filesThatNameObjects returns the goals for each repository's indexes and stash.
func (p *planner) filesThatNameObjects() map[name][]goal {
	files := map[name][]goal{}
	for path, w := range p.goals {
		if repo := p.repoNamedIn(path); repo != "" && w.target.stored() && !same(p.now[path], w.target) {
			files[repo] = append(files[repo], w)
		}
	}
	return files
}

// newlyNamed returns the objects that a file is to name, and may not name now.
func (p *planner) newlyNamed(w goal) (ids []string) {
	data, _ := p.content(w.target)
	if index, err := git.ParseIndex(data); err == nil {
		present, _ := p.cursor.read(w.path, largeFile)
		now, _ := git.ParseIndex(present)
		return index.BlobsNotIn(cmp.Or(now, &git.Index{}))
	}
	for line := range strings.Lines(string(data)) {
		if words := strings.Fields(line); len(words) > 1 && isID(words[1]) {
			ids = append(ids, words[1])
		}
	}
	return ids
}

func isID(s string) bool { return git.IsHex(s) && (len(s) == 40 || len(s) == 64) }

// bringBackObjects adds goals for stored objects if git has dropped one that a ref or one of the files is to name.
// It returns the ids that stay missing, and gives up the files that name those.
func (p *planner) bringBackObjects(repo name, refs []refChange, files []goal, t task) (gone []string, err error) {
	for path, w := range p.goals {
		if w.target.stored() && objectRepo(path, regular) == string(repo) {
			return nil, nil // the turn dropped them itself, and they are coming back
		}
	}
	host, err := p.hostGit()
	if _, missing := os.Lstat(join(string(repo), "objects")); err != nil || missing != nil || p.assumed != nil {
		return nil, nil
	}
	var ids []string
	for _, w := range refs {
		if id, _, _ := strings.Cut(w.Before, " "); isID(id) {
			ids = append(ids, id)
		}
	}
	named := map[string][]string{}
	for _, w := range files {
		named[w.path] = p.newlyNamed(w)
		ids = append(ids, named[w.path]...)
	}
	ctx, cancel := context.WithTimeout(p.ctx, gitTimeout)
	defer cancel()
	if gone, _ = host.Missing(ctx, string(repo), ids); len(gone) == 0 { // if git cannot tell, all is restored
		return nil, nil
	}
	back, missing, listed := map[string]goal{}, map[string]bool{}, false
	for i, c := range slices.Concat(t.objects, t.made) {
		if path := string(c.Path); objectRepo(path, regular) == string(repo) && p.cursor.peek(path).Kind == absent {
			back[path], listed = goal{path: path, target: c.Before}, listed || i < len(t.objects)
		}
	}
	gone = slices.DeleteFunc(gone, func(id string) bool {
		_, loose := back[join(string(repo), "objects/"+id[:2]+"/"+id[2:])]
		missing[id] = !listed && !loose
		return !missing[id]
	})
	for _, path := range slices.Sorted(maps.Keys(named)) {
		if slices.ContainsFunc(named[path], func(id string) bool { return missing[id] }) {
			delete(p.goals, path)
			p.pruned = append(p.pruned, path)
		}
	}
	if len(gone) == len(missing) {
		return gone, nil
	}
	return gone, p.add(slices.Collect(maps.Values(back)))
}
