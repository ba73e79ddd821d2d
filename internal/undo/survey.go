package undo

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// survey compares the attributes of every known path with the disk, side by side, and adds
// those that differ to look. It lists no directory: one that has gained a name has a new time.
func (s *scan) survey(look hints) {
	type place struct {
		path string
		node *node
	}
	var dirs []place
	for _, scope := range s.layout.Scopes {
		if n := s.tree.find(string(scope)); n != nil {
			n.eachPath(string(scope), (*node).listed, func(path string, n *node) { dirs = append(dirs, place{path, n}) })
		}
	}
	const batch = 32
	var mu sync.Mutex
	next := func(found hints) (some []place) {
		mu.Lock()
		defer mu.Unlock()
		for path, d := range found {
			look.add(path, d)
		}
		clear(found)
		some, dirs = dirs[:min(batch, len(dirs))], dirs[min(batch, len(dirs)):]
		return some
	}
	var wg sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 8, 1+len(dirs)/batch) {
		wg.Go(func() {
			c, found := s.cursor.access.cursor(), hints{}
			defer c.Close()
			for some := next(found); len(some) > 0; some = next(found) {
				for _, dir := range some {
					s.surveyDir(&c, dir.path, dir.node, found)
				}
			}
		})
	}
	wg.Wait()
}

func (s *scan) surveyDir(c *cursor, path string, n *node, found hints) {
	if s.baseline && s.ctx.Err() != nil {
		return
	}
	var st unix.Stat_t
	dir, err := c.Dir(path)
	if err == nil {
		if !s.final {
			s.watch(path)
		}
		err = unix.Fstat(int(dir), &st)
	}
	if err != nil {
		found.add(path, subtree)
		return
	}
	if !n.describes(stateOf(&st), st.Ctim.Nano()) {
		found.add(path, entries)
	}
	for _, child := range n.children {
		if child.listed() {
			continue
		}
		if !s.stands(dir, path, child) {
			found.add(join(path, child.base), itself)
		}
	}
}

// stands reports whether a node that is no listed directory is still right.
func (s *scan) stands(dir safefile.Dir, parent string, n *node) bool {
	st, err := dir.Lstat(n.base)
	return err == nil && n.describes(stateOf(&st), st.Ctim.Nano()) && (!s.baseline || s.stillRight(join(parent, n.base), n))
}
