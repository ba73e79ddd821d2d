package undo

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay/internal/git"
)

// planRefs meets the goals for one repository's refs. If putting its files back does just that, they
// are put back. Otherwise git has repacked them or a person has moved a ref, and they are edited ref by ref.
// gone are the objects that git no longer has.
func (p *planner) planRefs(repo name, goals []refChange, gone []string) error {
	loose := p.looseRefs(repo)
	now, err := git.ReadRefs(p.refReader(repo, false), loose)
	if err != nil || p.cursor.peek(join(string(repo), "HEAD")).Kind == absent {
		return nil // there are no refs to speak of, so the files decide
	}
	set, want, disputed := git.Refs{}, maps.Clone(now), false
	p.refs = append(p.refs, refChange{Repo: repo})
	for _, w := range goals {
		ref := string(w.Name)
		switch id, _, _ := strings.Cut(w.Before, " "); {
		case ref == "" || now[ref] == w.Before:
			continue
		case slices.Contains(gone, id):
			p.pruned, disputed = append(p.pruned, w.path()), true
			continue
		case w.Mixed || now[ref] != w.After:
			if disputed = true; !slices.Contains(p.conflicts, w.path()) {
				p.conflicts = append(p.conflicts, w.path())
			}
		}
		if set[ref], want[ref] = w.Before, w.Before; w.Before == "" {
			delete(want, ref)
		}
		p.refs = append(p.refs, refChange{Repo: repo, Name: w.Name, Before: now[ref], After: w.Before})
	}
	for path, w := range p.goals {
		if holdsRefs(repo, path) {
			disputed = disputed || !same(p.now[path], w.target) && (w.mixed || !same(p.now[path], w.expect))
		}
	}
	if restored, err := git.ReadRefs(p.refReader(repo, true), loose); err == nil && !disputed && maps.Equal(restored, want) {
		return nil
	}
	maps.DeleteFunc(p.goals, func(path string, _ goal) bool { return holdsRefs(repo, path) && !p.layout.transient(path) })
	if len(set) == 0 {
		return nil
	}
	files, err := git.EditRefs(p.refReader(repo, false), set)
	if err != nil {
		return fmt.Errorf("%s: %w", p.layout.show(string(repo)), err)
	}
	return p.addEdits(repo, files)
}

// looseRefs names the files under refs/ that are there now, or have a goal.
func (p *planner) looseRefs(repo name) (loose []string) {
	add := func(path string) { loose = append(loose, path[len(repo)+1:]) }
	p.eachWithoutGoal(join(string(repo), "refs"), add)
	for _, paths := range []func(func(string) bool){maps.Keys(p.goals), maps.Keys(p.assumed)} {
		for path := range paths {
			if holdsRefs(repo, path) {
				add(path)
			}
		}
	}
	return loose
}

// refReader reads a repository's files as they are now, or as they would be with every goal met.
func (p *planner) refReader(repo name, restored bool) func(string) ([]byte, error) {
	disk := p.cursor.reader(string(repo))
	return func(rel string) ([]byte, error) {
		path := join(string(repo), rel)
		s, ok := p.assumed[path]
		if w, planned := p.goals[path]; planned && restored {
			s, ok = w.target, true
		}
		if !ok {
			return disk(rel)
		}
		if draft, ok := p.drafts[s.Sum]; ok {
			return draft, nil
		}
		return p.content(s)
	}
}

// addEdits adds goals that give files of a repository new content, or with nil remove them.
func (p *planner) addEdits(repo name, files map[string][]byte) error {
	like := p.cursor.peek(join(string(repo), "HEAD"))
	var goals []goal
	for rel, data := range files {
		w := goal{path: join(string(repo), rel)}
		if data != nil {
			w.target = state{Kind: regular, Mode: like.Mode, UID: like.UID, GID: like.GID, Size: int64(len(data)), Sum: sha256.Sum256(data)}
			if err := p.draft(w.target, data); err != nil {
				return err
			}
		}
		goals = append(goals, w)
	}
	if err := p.add(goals); err != nil {
		return err
	}
	for _, w := range goals {
		if w.expect = p.now[w.path]; w.expect.Kind != directory || w.target.Kind != absent {
			p.goals[w.path] = w
		} else {
			delete(p.goals, w.path) // it holds the refs below that name
		}
	}
	return nil
}

// draft stores content that undo has composed.
func (p *planner) draft(s state, data []byte) (err error) {
	if p.drafts == nil {
		p.drafts = map[sum][]byte{}
	}
	switch p.drafts[s.Sum], p.fresh = data, append(p.fresh, s.Sum); {
	case p.dry || p.blobs.has(s):
	case s.Size >= looseSize:
		_, _, err = p.storeChunks(bytes.NewReader(data))
	default:
		batch := []blob{{s.Sum, data}}
		err = p.spend(batchSize(batch), func() error { return p.blobs.pack.add(batch) })
	}
	return err
}

// keepCommittedIndex leaves an index alone that a person has since committed or checked out, if nothing
// else is in conflict. What the turn staged is no longer waiting there, and the old index would not fit their commit.
func (p *planner) keepCommittedIndex() {
	inUse := func(path string) bool {
		if !p.layout.isIndex(path) || p.goals[path].target.Kind != regular {
			return true
		}
		// It would not fit another branch either.
		if dir := parentOf(path); slices.ContainsFunc(p.steps, func(s step) bool { return string(s.Path) == dir+"/HEAD" }) ||
			slices.ContainsFunc(p.refs, func(c refChange) bool { return string(c.Repo) == dir && c.Name == "HEAD" }) {
			return true
		}
		data, _ := p.cursor.read(path, largeFile)
		index, err := git.ParseIndex(data)
		return err != nil || !index.Settled
	}
	if !slices.ContainsFunc(p.conflicts, inUse) {
		p.steps = slices.DeleteFunc(p.steps, func(s step) bool { return slices.Contains(p.conflicts, string(s.Path)) })
		p.conflicts = nil
	}
}
