package broker

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// watch reports a change and continues it. A path that cannot be read or resolved is
// left for the kernel to refuse.
func (c *call) watch() error {
	const noFollow = unix.AT_SYMLINK_NOFOLLOW
	op, dirfd, path, flags, how := Remove, c.int(0), c.args[1], noFollow, c.args[2]
	switch c.number {
	case unix.SYS_OPENAT, unix.SYS_OPENAT2:
		if c.number == unix.SYS_OPENAT2 && c.read(how, bytesOf(&how)) != nil || how&writeFlags == 0 {
			return errContinue
		}
		op, flags = Write, lookUpFlags(int(how))
	case unix.SYS_TRUNCATE:
		op, dirfd, path, flags = Write, unix.AT_FDCWD, c.args[0], 0
	case unix.SYS_RENAMEAT2:
		op = renameOp(c.int(4))
	case unix.SYS_MKDIRAT:
		op = Make
	case unix.SYS_SYMLINKAT:
		op, dirfd, path = Make, c.int(1), c.args[2]
	case unix.SYS_LINKAT:
		if t, err := c.lookUp(dirfd, path, linkFlags(c.int(4))); err == nil {
			c.linking(&t)
			t.close()
		}
		op, dirfd, path = Make, c.int(2), c.args[3]
	}
	from, err := c.lookUp(dirfd, path, flags)
	if err != nil {
		if op == Write || op == Make {
			c.missed(dirfd, path, err)
		}
		return errContinue
	}
	defer from.close()
	to := target{dir: -1, file: -1}
	if op == Rename || op == Swap {
		if to, err = c.lookUp(c.int(2), c.args[3], noFollow); err != nil {
			c.missed(c.int(2), c.args[3], err)
			return errContinue
		}
		defer to.close()
	}
	exclusive := op == Write && c.number != unix.SYS_TRUNCATE && how&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL
	if !changes(op, &from) || exclusive && from.exists() {
		return errContinue
	}
	for _, t := range []*target{&from, &to} {
		if t.path == "" || !c.Refuses(t.path, op != Write) {
			continue
		}
		err := errNoRewrite
		switch {
		case op == Write && c.number != unix.SYS_TRUNCATE && how&unix.O_ACCMODE != unix.O_RDONLY:
			err = c.rewriteOpen(t, int(how))
		case op == Remove:
			err = c.rewriteRemove(t)
		case op == Rename && t == &to:
			err = c.rewriteRename(&from, t)
		}
		if !errors.Is(err, errNoRewrite) {
			return err
		}
		c.tell(Denial{Path: t.path, Write: true})
		break
	}
	if op == Rename && renameError(&from, &to, c.int(4)) != nil {
		return errContinue
	}
	return cmp.Or(c.report(op, &from, to.path), errContinue)
}

// watchMode lets an installer set the mode that a control file has already, and keeps a new
// mode from a file's other names.
func (c *call) watchMode() error {
	if t, err := c.lookUp(c.int(0), c.args[1], c.int(3)); err == nil {
		defer t.close()
		if c.rewriteMode(&t, c.args[2]) == nil {
			return nil
		}
		if uint32(c.args[2])&0o7777 != t.stat.Mode&0o7777 {
			return cmp.Or(c.separate(&t), errContinue)
		}
	}
	return errContinue
}

// missed reports a write below a directory that the caller cannot see, if it lies outside the grants.
func (c *call) missed(dirfd int, address uint64, err error) {
	if path, failed := c.text(address); errors.Is(err, unix.ENOENT) && failed == nil && path != "" {
		if path = c.spelled(dirfd, path); c.Refuses(path, false) {
			c.tell(Denial{Path: path, Write: true})
		}
	}
}

// spelled makes a path absolute, and follows none of its links.
func (c *call) spelled(dirfd int, path string) string {
	if !filepath.IsAbs(path) {
		if dir, err := c.held(dirfd); err == nil {
			defer dir.close()
			return filepath.Join(dir.path, path)
		}
	}
	return filepath.Clean(path)
}

// restOfDirectory returns what "mkdir -p" would go on to make below the directory of this name.
// It cuts its own argument at each slash in turn, so the rest looks like the next argument.
func (c *call) restOfDirectory(name string) string {
	line, _ := os.ReadFile(c.proc("cmdline"))
	args := strings.Split(string(line), "\x00")
	i := slices.IndexFunc(args, func(arg string) bool { return strings.HasSuffix(arg, "/"+name) })
	if filepath.Base(args[0]) != "mkdir" || i < 1 || i+1 == len(args) || !filepath.IsLocal(args[i+1]) || args[i+1][0] == '-' {
		return ""
	}
	return args[i+1]
}

// tell reports a denial.
func (c *call) tell(d Denial) {
	if c.number == unix.SYS_UNLINKAT && c.int(2)&unix.AT_REMOVEDIR != 0 {
		return // programs try this on directories that are not empty, and expect it to fail
	}
	if d.Dir = c.number == unix.SYS_MKDIRAT; d.Dir {
		d.Path = filepath.Join(d.Path, c.restOfDirectory(filepath.Base(d.Path)))
	}
	c.Denied(c.command(), c.tid, d)
}

// lookUpFlags says whether an open follows a link at the end of its path.
func lookUpFlags(open int) int {
	const exclusive = unix.O_CREAT | unix.O_EXCL
	if open&unix.O_NOFOLLOW != 0 || open&exclusive == exclusive {
		return unix.AT_SYMLINK_NOFOLLOW
	}
	return 0
}

func renameOp(flags int) Op {
	if flags&unix.RENAME_EXCHANGE != 0 {
		return Swap
	}
	return Rename
}

// changes reports whether op on t can alter what is stored.
func changes(op Op, t *target) bool {
	switch op {
	case Write:
		return !t.exists() || t.is(unix.S_IFREG) && t.stat.Nlink > 0
	case Make:
		return !t.exists()
	}
	return t.exists()
}

// report tells the observer of a change. Its error refuses the call.
func (c *call) report(op Op, t *target, to string) error {
	if !changes(op, t) {
		return nil
	}
	if err := c.Changing(Change{Command: c.command(), Thread: c.tid, Op: op, Path: t.path, To: to}); err != nil || op != Write {
		return err
	}
	return c.separate(t)
}
