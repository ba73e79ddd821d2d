package broker

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// This file stands in for an overlay where there are no mounts. Package cache describes the mirror.

// resolve finds a path as the caller's own thread would, but leads one in a cache of the
// host's to the mirror. If the call is a change, the mirror first gets a file of its own.
func (c *call) resolve(dirfd int, path string, follow bool) (t target, err error) {
	m := c.Rights.Caches
	if m == nil {
		return c.walkTo(dirfd, path, follow)
	}
	host := path
	if !m.holds(path) {
		t, err = c.walkTo(dirfd, path, follow)
		switch {
		case strings.HasPrefix(path, m.Mirror):
			host = ""
		case err == nil:
			host = t.path
		case errors.Is(err, unix.ENOENT):
			host = c.spelled(dirfd, path)
		}
		if !m.holds(host) {
			host = ""
		} else if err == nil {
			t.close()
		}
	}
	if host != "" {
		t, err = c.walkTo(unix.AT_FDCWD, m.Mirror+host, follow)
	}
	if err != nil || !c.willChange(&t) {
		return t, err
	}
	if host != "" && m.holds(c.spelled(dirfd, path)) {
		m.ByHostPath(c.command(), host)
	}
	return c.detach(t, follow)
}

func (m *Caches) holds(path string) bool {
	_, _, ok := m.At(path)
	return ok && !strings.Contains(path+"/", "/../")
}

func (c *call) willChange(t *target) bool {
	switch c.number {
	case unix.SYS_OPENAT:
		return c.int(2)&writeFlags != 0
	case unix.SYS_MKDIRAT, unix.SYS_MKNODAT, unix.SYS_SYMLINKAT:
		return !t.exists()
	case unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_FACCESSAT2, unix.SYS_READLINKAT, unix.SYS_CONNECT:
		return false
	}
	return true
}

// detach returns the mirror's own file in place of t, if t is in a warm cache of the host's.
func (c *call) detach(t target, follow bool) (target, error) {
	m := c.Rights.Caches
	root, warm, ok := m.At(t.path)
	own := m.Mirror + t.path
	if !ok || !warm || !safefile.WithinAny(own, c.Rights.Writable) {
		return t, nil
	}
	if _, _, protected := c.protection(&t); protected {
		return t, nil
	}
	t.close()
	if err := m.Detach(root, t.path); err != nil {
		return t, err
	}
	return c.walkTo(unix.AT_FDCWD, own, follow)
}

// inMirror reports whether path is in the commands' own caches.
func (c *call) inMirror(path string) bool {
	return c.Rights.Caches != nil && safefile.Within(path, c.Rights.Caches.Mirror)
}

// standsForHost reports whether link is how the mirror shows a file of the host's, and so no link
// to the caller. To remove the link is to remove the file.
func (c *call) standsForHost(link *target) bool {
	if !c.inMirror(link.path) || c.number == unix.SYS_UNLINKAT && c.int(2)&unix.AT_REMOVEDIR == 0 {
		return false
	}
	text, _ := readLink(link.file, "")
	return c.Rights.Caches.Mirror+text == link.path
}

// inspect answers a call that only looks at a file, if it names one in a cache.
func (c *call) inspect() error {
	path, err := c.text(c.args[1])
	if err != nil || !c.inMirror(path) && (!c.Traps.Inspect || !c.Rights.Caches.holds(c.spelled(c.int(0), path))) {
		if c.Traps.Stat && slices.Contains([]uintptr{unix.SYS_NEWFSTATAT, unix.SYS_STATX}, c.number) {
			return c.stat()
		}
		return errContinue
	}
	flags := c.int(3)
	switch c.number {
	case unix.SYS_STATX:
		flags = c.int(2)
	case unix.SYS_READLINKAT:
		flags = unix.AT_SYMLINK_NOFOLLOW
	}
	t, err := c.resolve(c.int(0), path, flags&unix.AT_SYMLINK_NOFOLLOW == 0)
	if err != nil {
		return err
	}
	defer t.close()
	switch {
	case !t.exists():
		return unix.ENOENT
	case !c.waiting(c.id):
		return errAnswered
	case c.number == unix.SYS_NEWFSTATAT:
		return c.write(c.args[2], bytesOf(&t.stat))
	case c.number == unix.SYS_FACCESSAT2:
		return unix.Access(t.handle(), uint32(c.int(2)))
	case c.number == unix.SYS_READLINKAT:
		return c.giveLinkText(&t)
	}
	var extended unix.Statx_t
	if err := unix.Statx(t.file, "", unix.AT_EMPTY_PATH, c.int(3), &extended); err != nil {
		return err
	}
	return c.write(c.args[4], bytesOf(&extended))
}

func (c *call) giveLinkText(t *target) error {
	if !t.is(unix.S_IFLNK) || c.int(3) <= 0 {
		return unix.EINVAL
	}
	if _, inProcess := processOf(t.path); inProcess {
		return unix.EACCES // belay may see more there than the caller
	}
	text, err := readLink(t.file, "")
	text = text[:min(len(text), c.int(3))]
	if err == nil {
		err = c.write(c.args[2], []byte(text))
	}
	if err != nil {
		return err
	}
	return result(len(text))
}
