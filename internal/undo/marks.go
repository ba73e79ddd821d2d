package undo

import (
	"maps"
	"sync"
	"time"

	"belay/internal/safefile"
)

const (
	// maxHints is the number of changed paths past which a walk is cheaper than a list.
	maxHints = 100_000
	// pause is how long a command must have left git's state or a renamed directory alone before that is scanned.
	pause = 30 * time.Millisecond
)

// A depth says how much of a path a scan examines.
type depth uint8

const (
	itself  depth = iota
	entries       // and which names the directory holds
	subtree
)

// Hints are the paths that a scan is to examine.
type hints map[string]depth

func (h hints) add(path string, d depth) { h[path] = max(h[path], d) }

// A claim is the broker's word that a command changes a path.
type claim struct {
	command uint32
	// pending counts the reported calls whose event is still to come: an open, until its file is closed.
	pending int
	making  bool // a directory or link has yet to appear
	// foreign says that an event came which no call accounts for, so someone else wrote the path too.
	foreign bool
	tree    bool // a directory was renamed, with all in it
	git     bool // it holds git's state
}

// marks is what the broker and the watcher have said since the last scan. It follows the
// watcher, so its lock is never held while that is called.
type marks struct {
	mu     sync.Mutex
	hints  hints
	missed bool
	claims map[string]*claim
	trees  int // how many of the claims are trees

	// finished are the claims on git's state and on trees that have nothing pending. moved says that one is a tree.
	finished []string
	moved    bool
	timer    *time.Timer
	onPause  func()
}

func newMarks(onPause func()) *marks {
	return &marks{hints: hints{}, claims: map[string]*claim{}, onPause: onPause}
}

func (m *marks) Saw(e safefile.Event, cause safefile.Cause) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case len(m.hints) >= maxHints:
		m.missed = true
	case e.Dir && (e.Created || e.Removed):
		m.hints.add(e.Path, subtree)
	default:
		m.hints.add(e.Path, itself)
	}
	switch c := m.claims[e.Path]; {
	case c == nil:
	case cause == safefile.Touched:
		// Someone else has it open. Setting a file's time raises the same event, but leaves the two times apart.
		if e.Written && c.pending == 0 && !c.foreign && !m.inTree(e.Path) {
			f := lstat(e.Path)
			c.foreign = f.Kind == regular && f.Mtime == f.ctime
		}
	case cause == safefile.Made:
		c.making = false
	case c.pending == 0:
		// Under a renamed directory, events carry the old path for a while.
		c.foreign = c.foreign || !e.Dir && !m.inTree(e.Path)
	case c.pending == 1 && (c.git || c.tree):
		c.pending, m.finished, m.moved = 0, append(m.finished, e.Path), m.moved || c.tree
		if m.timer == nil {
			m.timer = time.AfterFunc(pause, m.onPause)
		}
		m.timer.Reset(pause)
	default:
		c.pending--
	}
}

func (m *marks) Missed() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.missed = true
}

func (m *marks) inTree(path string) bool {
	for ; m.trees > 0 && len(path) > 1; path = parentOf(path) {
		if c := m.claims[path]; c != nil && c.tree {
			return true
		}
	}
	return false
}

// writers says whether a command has changed path, whether someone else has done so after it, and whether that could be told.
func (m *marks) writers(path string) (claimed, foreign, blind bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c, blind := m.claims[path], m.inTree(path)
	return c != nil || blind, c != nil && c.foreign, blind
}

// add joins a claim to those on path, and reports whether it says anything new.
func (m *marks) add(path string, more claim) (news bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c, known := m.claims[path]
	if !known {
		c = &claim{git: more.git}
		m.claims[path] = c
	}
	if more.tree && !c.tree {
		c.tree, known = true, false
		m.trees++
	}
	c.command, c.pending, c.making, c.foreign = more.command, c.pending+more.pending, c.making || more.making, false
	return !known
}

// takePending is for a file that is renamed while open, and so is closed under its new name.
func (m *marks) takePending(path string) (n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.claims[path]; c != nil {
		n, c.pending = c.pending, 0
	}
	return n
}

// A round is the marks that one scan takes in.
type round struct {
	hints  hints
	missed bool
	// spent are the claims of which the scan sees the end.
	spent []string
}

// take starts a round. poll brings the watcher's events in, and live says whether a command can still write.
func (m *marks) take(poll func(), live func(command uint32) bool) round {
	alive := map[uint32]bool{}
	m.mu.Lock()
	for _, c := range m.claims {
		alive[c.command] = true
	}
	m.mu.Unlock()
	maps.DeleteFunc(alive, func(command uint32, _ bool) bool { return !live(command) })
	poll()

	m.mu.Lock()
	defer m.mu.Unlock()
	r := round{hints: m.hints, missed: m.missed}
	m.hints, m.missed, m.finished, m.moved = hints{}, false, nil, false
	for path, c := range m.claims {
		if r.hints.add(path, itself); c.tree {
			r.hints.add(path, subtree)
		}
		if c.pending == 0 && !c.making || !alive[c.command] {
			r.spent = append(r.spent, path)
		}
	}
	return r
}

// takeFinished returns the finished claims. With onlyIfMoved, it does so only if one is a tree.
func (m *marks) takeFinished(onlyIfMoved bool) (paths []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if onlyIfMoved && !m.moved {
		return nil
	}
	for _, path := range m.finished {
		if c := m.claims[path]; c != nil && c.pending == 0 && !c.making {
			paths = append(paths, path)
		}
	}
	m.finished, m.moved = nil, false
	return paths
}

// drop forgets claims whose changes are logged.
func (m *marks) drop(paths []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, path := range paths {
		if c := m.claims[path]; c != nil && c.tree {
			m.trees--
		}
		delete(m.claims, path)
	}
}

// clearForeign is for when another writer's version of path has been logged.
func (m *marks) clearForeign(path string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.claims[path]; c != nil {
		c.foreign = false
	}
}

// appendClaim adds a claim to what a turn's marker holds: a letter for its kind, the path, and a NUL.
func appendClaim(b []byte, path string, tree bool) []byte {
	kind := byte('f')
	if tree {
		kind = 'd'
	}
	return append(append(append(b, kind), path...), 0)
}

func (m *marks) encode() (b []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for path, c := range m.claims {
		b = appendClaim(b, path, c.tree)
	}
	return b
}
