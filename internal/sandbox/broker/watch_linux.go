package broker

import (
	"cmp"

	"golang.org/x/sys/unix"
)

// watch reports a change and continues it. A path that cannot be read or resolved is
// left for the kernel to refuse.
func (c *call) watch() error {
	const noFollow = unix.AT_SYMLINK_NOFOLLOW
	op, dirfd, path, flags := Remove, c.int(0), c.args[1], noFollow
	switch c.number {
	case unix.SYS_OPENAT, unix.SYS_OPENAT2:
		how := c.args[2]
		if c.number == unix.SYS_OPENAT2 && c.read(how, bytesOf(&how)) != nil || how&writeFlags == 0 {
			return errContinue
		}
		op, flags = Write, lookUpFlags(int(how))
	case unix.SYS_TRUNCATE:
		op, dirfd, path, flags = Write, unix.AT_FDCWD, c.args[0], 0
	case unix.SYS_RENAMEAT2:
		op = renameOp(c.int(4))
	}
	from, err := c.lookUp(dirfd, path, flags)
	if err != nil {
		return errContinue
	}
	defer from.close()
	to := target{dir: -1, file: -1}
	if op == Rename || op == Swap {
		if to, err = c.lookUp(c.int(2), c.args[3], noFollow); err != nil {
			return errContinue
		}
		defer to.close()
	}
	return cmp.Or(c.report(op, &from, to.path), errContinue)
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

// report tells the observer of a change that can alter what is stored. Its error refuses the call.
func (c *call) report(op Op, t *target, to string) error {
	switch {
	case op == Write && t.exists() && (!t.is(unix.S_IFREG) || t.stat.Nlink == 0), op != Write && !t.exists():
		return nil
	}
	return c.Changing(Change{Command: c.command(), Op: op, Path: t.path, To: to})
}
