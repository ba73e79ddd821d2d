package protect

import (
	"path/filepath"
	"strings"

	"belay/internal/safefile"
)

// A counter counts changes, so that callers can tell whether what they computed from the tree is still good.
type counter struct {
	tree, git   uint64
	disregarded map[string]bool
}

// Changes returns counters that have grown if anything changed in the searched trees, or in a git directory.
// Without a watcher they grow on every call.
func (g *Guard) Changes() (tree, git uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.watcher.Active() {
		g.refresh(false)
	} else {
		g.counter.countUnknown()
	}
	return g.counter.tree, g.counter.git
}

// Disregard keeps later changes to these files, and beneath those paths that end in a slash, out of the tree's
// counter in [Guard.Changes]. It replaces the last list. They are still searched for secrets and audited.
func (g *Guard) Disregard(paths []string) {
	set := make(map[string]bool, len(paths))
	for _, path := range paths {
		set[path] = true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.counter.disregarded = set
}

// countUnknown is for when anything may have changed.
func (c *counter) countUnknown() { c.tree, c.git = c.tree+1, c.git+1 }

func (c *counter) count(e safefile.Event, inGit bool) {
	if inGit && !strings.HasSuffix(e.Path, ".lock") {
		c.git++
	} else if !inGit && !c.disregards(e) {
		c.tree++
	}
}

func (c *counter) disregards(e safefile.Event) bool {
	if len(c.disregarded) == 0 {
		return false
	}
	// A .gitignore may be ignored itself, and still decide about other files.
	if c.disregarded[e.Path] && !e.Dir && filepath.Base(e.Path) != ".gitignore" {
		return true
	}
	for dir := e.Path; dir != ""; {
		if dir = dir[:max(0, strings.LastIndexByte(dir, '/'))]; c.disregarded[dir+"/"] {
			return true
		}
	}
	return false
}
