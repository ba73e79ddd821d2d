package undo

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"belay/internal/git"
)

// A refChange is a ref's move from one value to another. An empty value means that there is no such ref.
// One with no name says only that the files which hold the repository's refs were rewritten.
type refChange struct {
	Repo   name   `json:"repo"` // the git directory
	Name   name   `json:"name,omitempty"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	By     author `json:"by,omitempty"`
	Mixed  bool   `json:"mixed,omitempty"`
}

// path names the ref as if it were a loose one.
func (c refChange) path() string {
	ref, _, _ := strings.Cut(string(c.Name), "@")
	if !strings.HasPrefix(string(c.Name), git.StashEntry) {
		ref = string(c.Name)
	}
	return join(string(c.Repo), ref)
}

func holdsRefs(repo name, path string) bool {
	rel, ok := strings.CutPrefix(path, string(repo)+"/")
	return ok && git.HoldsRefs(rel)
}

// refRepo returns the git directory whose refs are stored at path, or "".
func (r *recorder) refRepo(path string) (repo string) {
	for dir := parentOf(path); r.layout.inGit(dir) && dir != "/"; dir = parentOf(dir) {
		if holdsRefs(name(dir), path) && !strings.HasSuffix(dir, "/logs") && (r.tree.find(dir+"/HEAD") != nil || r.headless[dir]) {
			repo = dir // the outermost: a branch may be called x/refs/y
		}
	}
	return repo
}

// refFiles returns the files that must be read together with path, if that holds refs.
func (r *recorder) refFiles(path string) hints {
	repo := r.refRepo(path)
	if repo == "" || r.layout.transient(path) {
		return hints{}
	}
	look := hints{join(repo, git.PackedRefs): itself, join(repo, "reftable"): subtree}
	if path == join(repo, git.PackedRefs) {
		look[join(repo, "refs")] = subtree
	}
	return look
}

// noteRef reads the lock file that a command is about to rename to path, if that is a loose ref. A person's
// gc can pack the ref before the next scan, and only its value then shows whose it is.
func (r *recorder) noteRef(lock found, path string) {
	if lock.path == path+".lock" && strings.Contains(path, "/refs/") && r.refRepo(path) != "" {
		var c cursor
		defer c.Close()
		value, _ := c.read(lock.path, git.MaxPointer)
		r.written[path] = strings.TrimSpace(string(value))
	}
}

// refRecords says what changes to files mean for each ref.
func (r *recorder) refRecords(changes []change) (records []record) {
	for _, c := range changes {
		if dir, base := split(string(c.Path)); base == "HEAD" && c.After.Kind == absent {
			r.headless[dir] = true
		}
	}
	byRepo := map[string]map[string]change{}
	for _, c := range changes {
		if repo := r.refRepo(string(c.Path)); repo != "" && !r.layout.transient(string(c.Path)) {
			if byRepo[repo] == nil {
				byRepo[repo] = map[string]change{}
			}
			byRepo[repo][string(c.Path)[len(repo)+1:]] = c
		}
	}
	for _, repo := range slices.Sorted(maps.Keys(byRepo)) {
		for some := range slices.Chunk(r.refChanges(repo, byRepo[repo]), recordChanges) {
			records = append(records, record{Type: recordRefs, Refs: some})
		}
	}
	return records
}

// refChanges takes the changed files of one repository, by their paths in it.
func (r *recorder) refChanges(repo string, files map[string]change) []refChange {
	loose := slices.Collect(maps.Keys(files))
	packed, repacked := files[git.PackedRefs]
	if n := r.tree.find(join(repo, "refs")); n != nil && repacked {
		n.eachPath("refs", (*node).stored, func(rel string, _ *node) { loose = append(loose, rel) })
	}
	read := func(before bool) (git.Refs, error) {
		return git.ReadRefs(func(rel string) ([]byte, error) {
			if c, changed := files[rel]; changed && before {
				return r.content(c.Before)
			}
			return r.content(cmp.Or(r.tree.find(join(repo, rel)), &node{}).state)
		}, loose)
	}
	before := r.tables[repo]
	if before == nil {
		before, _ = read(true)
	}
	after, err := read(false)
	if delete(r.tables, repo); err != nil && r.tree.find(join(repo, git.TableList)) != nil {
		r.tables[repo] = before // git may be merging its tables, and the next scan will find them whole
	}
	if err != nil || before == nil {
		return nil
	}
	shared, listed := files[git.TableList]
	if !listed {
		shared = packed
	}
	if !listed && !repacked { // a table that was missing has turned up
		shared = files[slices.Max(loose)]
	}
	names := maps.Clone(before)
	maps.Copy(names, after)
	changes := []refChange{{Repo: name(repo)}}
	for _, ref := range slices.Sorted(maps.Keys(names)) {
		if before[ref] == after[ref] {
			continue
		}
		c, own := files[ref]
		if !own {
			c = shared
			c.By = r.branches.refAuthor(ref, c)
		}
		if value := r.written[join(repo, ref)]; value != "" && value == after[ref] && c.By != byShared && c.By != byOutsider {
			c.By, c.Mixed = byTool, false
		}
		delete(r.written, join(repo, ref))
		changes = append(changes, refChange{name(repo), name(ref), before[ref], after[ref], c.By, c.Mixed})
	}
	return changes
}

// content returns what a stored file holds, or os.ErrNotExist if s is no file.
func (tr *tracker) content(s state) ([]byte, error) {
	if s.Kind != regular {
		return nil, os.ErrNotExist
	}
	return tr.blobs.read(s)
}

// refGoals is goals for refs. Each goes from its After to its Before.
func (h *history) refGoals(all bool) (goals []refChange) {
	at := map[[2]name]int{}
	for _, c := range h.refs {
		key := [2]name{c.Repo, c.Name}
		switch i, again := at[key]; {
		case !c.By.takenBack(all):
		case again:
			goals[i].Mixed = goals[i].Mixed || c.Mixed || goals[i].After != c.Before
			goals[i].After = c.After
		default:
			at[key], goals = len(goals), append(goals, c)
		}
	}
	for _, c := range h.redone.refs { // what a forced redo overwrote
		if i, ok := at[[2]name{c.Repo, c.Name}]; ok {
			goals[i].Before = c.Before
		}
	}
	for _, m := range h.undos {
		for _, c := range m.refs {
			if i, ok := at[[2]name{c.Repo, c.Name}]; ok {
				goals[i].After, goals[i].Mixed = c.After, false
			}
		}
	}
	return slices.DeleteFunc(goals, func(c refChange) bool { return c.Name != "" && c.Before == c.After })
}
