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
	head := strings.TrimSpace(string(text))
	if c.peek(join(gitDir, git.TableList)).Kind == regular {
		refs, _ := git.ReadRefs(c.reader(gitDir), nil)
		head = refs["HEAD"]
	}
	return strings.TrimPrefix(head, "ref: ")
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

// attribute sets the author of the changes that other worktrees may have made. With a broker, a change that
// seems to be another's is at most shared, so that a command cannot pass its own off as one.
func (b *branches) attribute(changes []change, watched bool) {
	common := string(b.layout.CommonDir)
	if !slices.ContainsFunc(changes, func(c change) bool { return safefile.Within(string(c.Path), common) }) {
		return
	}
	b.noteCurrent()
	dirs, refs := b.others()
	for i, c := range changes {
		rel, ok := strings.CutPrefix(string(c.Path), common+"/")
		switch {
		case !ok || c.known || b.layout.linked() && b.owns(rel, c):
		// A removal may be the turn's doing, and reversing one overwrites nothing.
		case c.After.Kind != absent && (safefile.WithinAny(rel, dirs) || onTheWay(rel, refs) || rel == "worktrees" && dirs != nil):
			if changes[i].By = byOutsider; watched {
				changes[i].By = byShared
			}
		case b.layout.linked() && c.By != byOutsider:
			changes[i].By = byShared
		}
	}
}

// refAuthor returns who moved a ref, given the change to the file that holds it among others.
func (b *branches) refAuthor(ref string, c change) author {
	if !c.Guessed || !safefile.Within(string(c.Path), string(b.layout.CommonDir)) {
		return c.By
	}
	if slices.Contains(b.own, ref) {
		return byTool
	}
	if _, refs := b.others(); slices.Contains(refs, ref) {
		return byOutsider
	}
	return c.By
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
