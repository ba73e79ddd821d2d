package broker

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
	"belay/internal/sandbox/confine"
	"belay/internal/sandbox/rootfs"
)

// confineWriter lets the calling thread change files only where a command may, so that
// a fault in the broker's own checks is not the end of the sandbox.
func (r *Rights) confineWriter() error {
	rules, err := confine.NewRuleset(r.ABI, 0)
	if err != nil {
		return err
	}
	defer rules.Close()
	errs := []error{rules.AllowIfPresent("/proc", confine.Read)}
	for _, dir := range slices.Concat(r.Temp, r.Writable) {
		errs = append(errs, rules.AllowIfPresent(dir, confine.Read|confine.Write))
	}
	return errors.Join(append(errs, confine.DropPrivileges(), rules.Restrict())...)
}

// protected indexes the protections by path and by file. A file keeps its protection
// when its directory is renamed, and a path when the user saves a new file there.
type protected struct {
	byPath map[string]rootfs.Protection
	byFile map[fileID]rootfs.Protection
	names  map[string]bool // the last names of the masked files
}

// Protect replaces the protections, for running commands too. The error is
// [rootfs.ErrMoved] if a file is not where it was seen.
func (b *Broker) Protect(list []rootfs.Protection) error {
	b.changes.Lock()
	defer b.changes.Unlock()
	p := &protected{byPath: map[string]rootfs.Protection{}, byFile: map[fileID]rootfs.Protection{}, names: map[string]bool{}}
	for _, protection := range list {
		var st unix.Stat_t
		if err := unix.Lstat(protection.Path, &st); err != nil || protection.Inode != 0 && protection.Inode != st.Ino {
			return rootfs.ErrMoved
		}
		p.byPath[protection.Path] = protection
		if protection.Kind >= p.byFile[idOf(&st)].Kind {
			p.byFile[idOf(&st)] = protection
		}
		if protection.Kind == rootfs.Mask {
			p.names[filepath.Base(protection.Path)] = true
		}
	}
	b.protected.Store(p)
	return nil
}

// protection returns the strongest protection of t, and whether it is that of a directory above t.
func (c *call) protection(t *target) (found rootfs.Protection, above, ok bool) {
	if source, own := c.Rights.StandIns[t.path]; own {
		return rootfs.Protection{Kind: rootfs.Mask, Path: t.path, Source: source}, false, true
	}
	index := c.protected.Load()
	consider := func(p rootfs.Protection, known, inherited bool) {
		lent := p.Kind == rootfs.Mask && slices.Contains(c.Rights.Lent, p.Path)
		if known && !lent && (!inherited || p.Kind != rootfs.Fixed) && (!ok || p.Kind > found.Kind) {
			found, above, ok = p, inherited, true
		}
	}
	if t.exists() {
		p, known := index.byFile[idOf(&t.stat)]
		consider(p, known, false)
		p, known = index.byPath[t.path]
		consider(p, known, false)
	}
	for end := strings.LastIndexByte(t.path, '/'); end > 0 && !c.inMirror(t.path); end = strings.LastIndexByte(t.path[:end], '/') {
		p, known := index.byPath[t.path[:end]]
		consider(p, known, true)
	}
	return found, above, ok
}

// area returns the outermost writable grant, or the temporary directory, in which t
// may be changed. It returns "" if there is none.
func (c *call) area(t *target) string {
	for _, dir := range c.Rights.Writable {
		if safefile.Within(t.path, dir) {
			return dir
		}
	}
	for _, dir := range c.Rights.Temp {
		if c.temp.allows(dir, t) {
			return dir
		}
	}
	return ""
}

func (c *call) deny(t *target, write bool, errno unix.Errno) error {
	c.tell(Denial{Path: t.path, Write: write})
	return errno
}

// readable reports whether t lies where the command may read.
func (c *call) readable(t *target) bool {
	within := func(dir string) bool { return safefile.Within(t.path, dir) }
	return slices.ContainsFunc(c.Rights.Readable, within) || t.anonymous() || c.area(t) != "" ||
		slices.Contains(c.Rights.Temp, t.path) || t.exists() && slices.ContainsFunc(c.Rights.Input, t.sameAs)
}

func (t *target) sameAs(info fs.FileInfo) bool {
	file, err := os.Stat(t.handle())
	return err == nil && os.SameFile(file, info)
}

// mayChange returns the error for a change to t's content or attributes, or for making it.
// The errors are those that a mount would give.
func (c *call) mayChange(t *target) error {
	if p, _, ok := c.protection(t); ok && p.Kind != rootfs.Fixed {
		return c.deny(t, true, unix.EROFS)
	}
	if c.area(t) == "" && !t.anonymous() {
		return c.deny(t, true, unix.EACCES)
	}
	return nil
}

// mayRemove returns the error for removing, renaming or replacing t.
func (c *call) mayRemove(t *target) error {
	if _, above, ok := c.protection(t); ok && !above || t.exists() && slices.Contains(c.Rights.Writable, t.path) {
		return c.deny(t, true, unix.EBUSY)
	}
	return c.mayChange(t)
}

// act runs a checked change on the writer's thread.
func (c *call) act(change func() error) error {
	// If the caller has died, what was read may be another process's that got its id.
	if !c.waiting(c.id) {
		return errAnswered
	}
	c.activity.begin()
	defer c.activity.end(0)
	return c.writer.do(change)
}
