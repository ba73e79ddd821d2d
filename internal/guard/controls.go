package guard

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"belay/internal/git"
	"belay/internal/safefile"
)

// A control is one of this checkout's control files or directories.
type control struct {
	path    string
	config  bool // a git directory's own configuration
	inRepo  bool // the audit of git directories covers it
	present bool // it existed when no command could have made it
	mounted bool // commands cannot change it, so any change is a person's
	dirty   bool // an event calls for a look
	watched bool
	nodes   map[string]node // as it should be
}

func (g *Guard) findControls() {
	paths := g.p.Controls()
	for _, dir := range g.p.Hidden() {
		if _, err := os.Lstat(dir); err != nil && dir != g.p.DataDir() && g.p.Writable(dir) {
			paths = append(paths, dir) // belay's settings directory, which no mount can cover while it is absent
		}
	}
	for _, path := range paths {
		name := filepath.Base(path)
		inGit := safefile.Within(path, g.p.Git().CommonDir) && git.IsDir(filepath.Dir(path))
		c := &control{path: path, watched: safefile.WithinAny(filepath.Dir(path), g.roots), config: inGit && git.IsConfigName(name)}
		c.inRepo = c.config || inGit && name == "commondir" || name == ".git"
		g.controls = append(g.controls, c)
	}
}

// protected reports whether path is a control file that live commands cannot have changed.
func (g *Guard) protected(path string) bool {
	return slices.ContainsFunc(g.controls, func(c *control) bool { return c.mounted && safefile.Within(path, c.path) })
}

func (g *Guard) touchControls(path string) {
	for _, c := range g.controls {
		c.dirty = c.dirty || safefile.Within(path, c.path) || safefile.Within(c.path, path)
	}
}

func (g *Guard) auditControls(thorough bool) {
	for _, c := range g.controls {
		// A write through a hard link elsewhere raises no event here.
		if !c.dirty && (!thorough || c.watched && (c.mounted || len(c.nodes) == 0)) {
			continue
		}
		c.dirty = !thorough && g.live > 0 // some of the work waits for the command's end
		now := map[string]node{}
		g.snapshot(c, now)
		if !g.enforcing() || c.mounted {
			present := now[c.path].exists()
			// git and editors replace a file by two steps at times. Its mount is gone for good only if it stays away.
			if present != c.present && (present || thorough || g.live == 0) {
				c.present, c.mounted, g.stale = present, false, true
			}
			c.nodes = now
		} else if !c.inRepo {
			g.restore(c, now, thorough)
		}
	}
}

// snapshot records a control file or tree. If a link stands in the way to it, it records that link instead.
func (g *Guard) snapshot(c *control, into map[string]node) {
	g.reopen(c.path)
	for dir := filepath.Dir(c.path); dir != g.p.Dir() && dir != "/" && g.p.Writable(filepath.Dir(dir)); dir = filepath.Dir(dir) {
		if n := look(dir, node{}); n.link() {
			clear(into)
			into[dir] = n
		}
	}
	if len(into) > 0 {
		return
	}
	var add func(path string)
	add = func(path string) {
		n := look(path, c.nodes[path])
		if !n.exists() {
			return
		}
		into[path] = n
		// Commands cannot write below a mount, so there is nothing to compare there.
		if n.stamp.mode.IsDir() && len(path) < maxPath && (!g.o.Mounted || g.enforcing() && !c.mounted) {
			for _, name := range g.names(path) {
				add(filepath.Join(path, name))
			}
		}
	}
	add(c.path)
}

func (g *Guard) restore(c *control, now map[string]node, thorough bool) {
	if g.o.Mounted && c.present && c.nodes[c.path].stamp.mode.IsDir() {
		return // the plan that will mount it has not been made yet, so no command has started
	}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(now))) { // a directory's entries before itself
		was, is := c.nodes[path], now[path]
		if !is.same(was) && (thorough || !is.unwritten()) {
			g.revert(path, was, is)
		}
	}
	// Putting a file back in the middle of `rm -rf` would only make that fail.
	if !thorough {
		return
	}
	for _, path := range slices.Sorted(maps.Keys(c.nodes)) {
		if look(path, now[path]).exists() {
			continue
		}
		if safefile.Within(path, g.p.Git().CommonDir) && !git.IsDir(filepath.Dir(c.path)) {
			delete(c.nodes, path) // the repository is gone, which undo can reverse; half of one would be in its way
			continue
		}
		if root, name, err := g.confine(path); err == nil {
			_ = root.MkdirAll(filepath.Dir(name), 0o755) // revert reports what comes of it
			root.Close()
		}
		g.revert(path, c.nodes[path], node{})
	}
}
