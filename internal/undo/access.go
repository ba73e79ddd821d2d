package undo

import (
	"maps"
	"os"
	"slices"
	"sync"

	"belay/internal/safefile"
)

// A tempAccess lets one scan into the directories that their owner has closed,
// as with `chmod 0`. It adds the owner's rights, and remembers the modes to restore.
type tempAccess struct {
	scopes []name
	mu     sync.Mutex
	modes  map[string]uint32
}

// cursor returns a cursor that uses the access.
func (a *tempAccess) cursor() cursor {
	return cursor{safefile.Cursor{BeforeOpen: a.grant}, a}
}

func (a *tempAccess) grant(parent safefile.Dir, base, path string) {
	if !safefile.WithinAny(path, a.scopes) {
		return
	}
	if s := stateAt(parent, base); s.Kind == directory && s.Mode&0o500 != 0o500 && os.Geteuid() != 0 {
		a.mu.Lock()
		defer a.mu.Unlock()
		if parent.Chmod(base, s.Mode|0o500) == nil {
			a.modes[path] = s.Mode
		}
	}
}

// originalMode returns the mode that path had before grant changed it, or else seen.
func (a *tempAccess) originalMode(path string, seen uint32) uint32 {
	if a == nil {
		return seen
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if mode, ok := a.modes[path]; ok {
		return mode
	}
	return seen
}

// restore gives the directories their modes back, the deepest first.
func (a *tempAccess) restore() {
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(a.modes))) {
		_ = safefile.InParent(path, func(dir safefile.Dir, base string) error { return dir.Chmod(base, a.modes[path]) }) // it may be gone
	}
	clear(a.modes)
}
