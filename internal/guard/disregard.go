package guard

import (
	"path/filepath"
	"strings"

	"belay/internal/safefile"
)

// Disregard keeps later changes to these files, and beneath those paths that end in a slash, out of the tree's
// counter in [Guard.Changes]. It replaces the last list. They are still searched for secrets and audited.
func (g *Guard) Disregard(paths []string) {
	set := make(map[string]bool, len(paths))
	for _, path := range paths {
		set[path] = true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.disregarded = set
}

func (g *Guard) disregards(e safefile.Event) bool {
	if len(g.disregarded) == 0 {
		return false
	}
	// A .gitignore may be ignored itself, and still decide about other files.
	if g.disregarded[e.Path] && !e.Dir && filepath.Base(e.Path) != ".gitignore" {
		return true
	}
	for dir := e.Path; dir != ""; {
		if dir = dir[:max(0, strings.LastIndexByte(dir, '/'))]; g.disregarded[dir+"/"] {
			return true
		}
	}
	return false
}
