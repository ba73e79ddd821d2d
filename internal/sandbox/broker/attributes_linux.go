package broker

import (
	"golang.org/x/sys/unix"
)

// This file performs the calls that change a file which exists. Landlock governs none
// of them but truncate.

// alter checks a file and calls change with a path that leads to that very file.
func (c *call) alter(dirfd int, path uint64, flags int, change func(handle string) error) error {
	return c.with(dirfd, path, flags, func(t *target) error {
		if !t.exists() {
			return unix.ENOENT
		}
		if c.number == unix.SYS_FCHMODAT2 && c.rewriteMode(t, c.args[2]) == nil {
			return nil
		}
		if err := c.mayChange(t); err != nil {
			return err
		}
		if c.number == unix.SYS_TRUNCATE {
			if err := c.report(Write, t, ""); err != nil {
				return err
			}
		}
		if err := c.separate(t); err != nil {
			return err
		}
		return c.act(func() error { return change(t.handle()) })
	})
}

func (c *call) truncate() error {
	return c.alter(unix.AT_FDCWD, c.args[0], 0, func(file string) error { return unix.Truncate(file, int64(c.args[1])) })
}

func (c *call) chmod() error {
	return c.alter(c.int(0), c.args[1], c.int(3), func(file string) error { return unix.Chmod(file, uint32(c.args[2])) })
}

func (c *call) chown() error {
	return c.alter(c.int(0), c.args[1], c.int(4), func(file string) error { return unix.Chown(file, c.int(2), c.int(3)) })
}

func (c *call) setTimes() (err error) {
	dirfd, path, flags := c.int(0), c.args[1], 0
	var times []unix.Timespec
	if c.number != unix.SYS_UTIMENSAT {
		dirfd, path, times, err = c.readOldTimes()
	} else if flags = c.int(3); c.args[2] != 0 {
		var both [2]unix.Timespec
		times, err = both[:], c.read(c.args[2], bytesOf(&both))
	}
	if err != nil {
		return err
	}
	if path == 0 {
		flags |= unix.AT_EMPTY_PATH
	}
	return c.alter(dirfd, path, flags, func(file string) error { return unix.UtimesNanoAt(unix.AT_FDCWD, file, times, 0) })
}

func (c *call) setAttribute() error {
	const maxValue = 64 << 10
	if c.args[3] > maxValue {
		return unix.E2BIG
	}
	value := make([]byte, c.args[3])
	if err := c.read(c.args[2], value); err != nil {
		return err
	}
	return c.alterAttribute(func(file, name string) error { return unix.Setxattr(file, name, value, c.int(4)) })
}

func (c *call) removeAttribute() error { return c.alterAttribute(unix.Removexattr) }

func (c *call) alterAttribute(change func(file, name string) error) error {
	name, err := c.text(c.args[1])
	if err != nil {
		return err
	}
	dirfd, path, flags := unix.AT_FDCWD, c.args[0], 0
	switch c.number {
	case unix.SYS_LSETXATTR, unix.SYS_LREMOVEXATTR:
		flags = unix.AT_SYMLINK_NOFOLLOW
	case unix.SYS_FSETXATTR, unix.SYS_FREMOVEXATTR:
		dirfd, path, flags = c.int(0), 0, unix.AT_EMPTY_PATH
	}
	return c.alter(dirfd, path, flags, func(file string) error { return change(file, name) })
}
