package undo

import (
	"slices"
	"strings"

	"belay/internal/git"
	"belay/internal/safefile"
)

// branches tells a checkout's own git state from that of other worktrees, which
// share its common directory and may be at work at the same time.
type branches struct {
	*tracker
	// own are the refs that the checkout's HEAD has named during the turn.
	own []string
}

func (l layout) linked() bool { return l.GitDir != l.CommonDir }

func (c *cursor) head(gitDir string) string {
	text, _ := c.read(gitDir+"/HEAD", git.MaxPointer)
	ref, _ := strings.CutPrefix(strings.TrimSpace(string(text)), "ref: ")
	return ref
}

// noteCurrent notes the branch that is checked out now.
func (b *branches) noteCurrent() {
	if !b.layout.linked() {
		return
	}
	var c cursor
	defer c.Close()
	if ref := c.head(string(b.layout.GitDir)); strings.HasPrefix(ref, "refs/heads/") && !slices.Contains(b.own, ref) {
		b.own = append(b.own, ref)
	}
}

// attribute sets the author of the changes that other worktrees may have made. It
// adds a change if the checkout's own branch moved only inside packed-refs.
func (b *branches) attribute(changes []change) []change {
	common := string(b.layout.CommonDir)
	if !slices.ContainsFunc(changes, func(c change) bool { return safefile.Within(string(c.Path), common) }) {
		return changes
	}
	b.noteCurrent()
	dirs, refs := b.others()
	for i, c := range changes {
		rel, ok := strings.CutPrefix(string(c.Path), common+"/")
		switch {
		case !ok || b.layout.linked() && b.owns(rel, c):
		// A removal may be the turn's doing, and reversing one overwrites nothing.
		case c.After.Kind != absent && (safefile.WithinAny(rel, dirs) || onTheWay(rel, refs) || rel == "worktrees" && dirs != nil):
			changes[i].By = byOutsider
		case b.layout.linked():
			if changes[i].By = byShared; rel == "packed-refs" {
				changes = b.unpack(changes, c)
			}
		}
	}
	return changes
}

// onTheWay reports whether rel is one of the refs, its log, or a directory above.
func onTheWay(rel string, refs []string) bool {
	return slices.ContainsFunc(refs, func(ref string) bool { return safefile.Within(ref, rel) || safefile.Within("logs/"+ref, rel) })
}

// owns reports whether a change in the common directory is a linked worktree's own.
func (b *branches) owns(rel string, c change) bool {
	return safefile.Within(string(c.Path), string(b.layout.GitDir)) || onTheWay(rel, b.own) ||
		objectRepo(string(c.Path), max(c.Before.Kind, c.After.Kind)) != ""
}

// others returns the git directories and the branches of the linked worktrees
// that lie outside the turn's reach.
func (b *branches) others() (dirs, refs []string) {
	var c cursor
	defer c.Close()
	common := string(b.layout.CommonDir)
	names, _ := c.list(common + "/worktrees")
	for _, base := range names {
		dir := common + "/worktrees/" + base
		if !safefile.WithinAny(c.pointer(dir+"/gitdir", "", dir), b.layout.Scopes) {
			dirs, refs = append(dirs, "worktrees/"+base), append(refs, c.head(dir))
		}
	}
	return dirs, refs
}

// unpack records a branch that moved inside packed-refs as if it had been a loose
// ref before. A linked worktree must not restore packed-refs, which others share.
func (b *branches) unpack(changes []change, packed change) []change {
	tip := func(s state, ref string) string {
		text, _ := b.blobs.read(s)
		before, _, ok := strings.Cut(string(text), " "+ref+"\n")
		if !ok {
			return ""
		}
		return before[strings.LastIndexByte(before, '\n')+1:] + "\n"
	}
	for _, ref := range b.own {
		path, old := join(string(b.layout.CommonDir), ref), []byte(tip(packed.Before, ref))
		if len(old) == 0 || string(old) == tip(packed.After, ref) || b.tree.find(path) != nil ||
			slices.ContainsFunc(changes, func(c change) bool { return string(c.Path) == path }) {
			continue
		}
		was := packed.Before
		loose := []blob{newBlob(old)}
		was.Size, was.Sum = int64(len(old)), loose[0].sum
		b.fresh = append(b.fresh, was.Sum)
		if b.spend(batchSize(loose), func() error { return b.blobs.pack.add(loose) }) != nil {
			was.Gap = noRoom
		}
		changes = append(changes, change{Path: name(path), Before: was, By: packed.By, ctime: packed.ctime})
	}
	return changes
}
