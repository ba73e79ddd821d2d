package protect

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
	path     string
	config   bool // a git directory's own configuration
	inRepo   bool // auditRepos puts it back, not auditControls
	present  bool // it exists, and no command made it
	mounted  bool // commands cannot change it, so any change is a person's
	dirty    bool // the next audit must look at it
	watched  bool // the watcher reports its changes
	expected map[string]fileState
}

// addControls starts to audit the policy's control files that are not yet known, as they are now.
func (a *auditor) addControls() {
	paths := a.p.Controls()
	for _, dir := range a.p.Hidden() {
		if _, err := os.Lstat(dir); err != nil && dir != a.p.DataDir() && a.p.Writable(dir) {
			paths = append(paths, dir) // belay's settings directory, which no mount can cover while it is absent
		}
	}
	for _, path := range paths {
		if slices.ContainsFunc(a.controls, func(c *control) bool { return c.path == path }) {
			continue
		}
		name := filepath.Base(path)
		inGit := safefile.Within(path, a.p.Git().CommonDir) && git.IsDir(filepath.Dir(path))
		c := &control{path: path, watched: safefile.WithinAny(filepath.Dir(path), a.roots), config: inGit && git.IsConfigName(name)}
		c.inRepo = c.config || inGit && name == "commondir" || name == ".git"
		a.controls = append(a.controls, c)
		a.auditControl(c, true)
	}
}

// protected reports whether path is a control file that live commands cannot have changed.
func (a *auditor) protected(path string) bool {
	return slices.ContainsFunc(a.controls, func(c *control) bool { return c.mounted && safefile.Within(path, c.path) })
}

// markControls marks the control files at, above and below path for the next audit.
func (a *auditor) markControls(path string) {
	for _, c := range a.controls {
		c.dirty = c.dirty || safefile.Within(path, c.path) || safefile.Within(c.path, path)
	}
}

// auditControls looks at the marked control files and, when thorough, at those whose changes raise no event.
func (a *auditor) auditControls(thorough bool) {
	for _, c := range a.controls {
		// A write through a hard link elsewhere raises no event here.
		if c.dirty || thorough && (!c.watched || !c.mounted && len(c.expected) > 0) {
			a.auditControl(c, thorough)
		}
	}
}

func (a *auditor) auditControl(c *control, thorough bool) {
	c.dirty = !thorough && a.live > 0 // some of the work waits for the command's end
	now := map[string]fileState{}
	a.snapshot(c, now)
	if !a.enforcing() || c.mounted {
		present := now[c.path].exists()
		// git and editors at times remove a file just before they write it again, so its absence counts only later.
		if present != c.present && (present || thorough || a.live == 0) {
			c.present, c.mounted, a.mountsStale = present, false, true
		}
		c.expected = now
	} else if !c.inRepo {
		a.restore(c, now, thorough)
	}
}

// snapshot records a control file or tree. If a link stands in the way to it, it records that link instead.
func (a *auditor) snapshot(c *control, into map[string]fileState) {
	a.regainAccess(c.path)
	for dir := filepath.Dir(c.path); dir != a.p.Dir() && dir != "/" && a.p.Writable(filepath.Dir(dir)); dir = filepath.Dir(dir) {
		if n := readState(dir, fileState{}); n.link() {
			clear(into)
			into[dir] = n
		}
	}
	if len(into) > 0 {
		return
	}
	var add func(path string)
	add = func(path string) {
		n := readState(path, c.expected[path])
		if !n.exists() {
			return
		}
		into[path] = n
		// Commands cannot write below a mount, so there is nothing to compare there.
		if n.stamp.Mode.IsDir() && len(path) < maxPath && (!a.o.Mounted || a.enforcing() && !c.mounted) {
			for _, name := range a.names(path) {
				add(filepath.Join(path, name))
			}
		}
	}
	add(c.path)
}

// restore reverts each difference between now and what c should be.
func (a *auditor) restore(c *control, now map[string]fileState, thorough bool) {
	if a.o.Mounted && c.present && c.expected[c.path].stamp.Mode.IsDir() {
		return // the plan that will mount it has not been made yet, so no command has started
	}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(now))) { // a directory's entries before itself
		was, is := c.expected[path], now[path]
		if !is.same(was) && a.persons(path, is) {
			c.expected[path] = is
		} else if !is.same(was) && (thorough || !is.empty()) {
			a.revert(path, was, is)
		}
	}
	// Putting a file back in the middle of `rm -rf` would only make that fail.
	if !thorough {
		return
	}
	for _, path := range slices.Sorted(maps.Keys(c.expected)) {
		if readState(path, now[path]).exists() {
			continue
		}
		if !c.present {
			delete(c.expected, path) // a person made it a moment ago, and may have thought better of it
			continue
		}
		if safefile.Within(path, a.p.Git().CommonDir) && !git.IsDir(filepath.Dir(c.path)) {
			delete(c.expected, path) // the whole repository is gone; undo can bring it back, but not over a part of it
			continue
		}
		if root, name, err := a.openGrant(path); err == nil {
			_ = root.MkdirAll(filepath.Dir(name), 0o755) // revert reports what comes of it
			root.Close()
		}
		a.revert(path, c.expected[path], fileState{})
	}
}
