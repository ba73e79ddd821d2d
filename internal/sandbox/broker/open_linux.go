package broker

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
	"belay/internal/sandbox/rootfs"
)

// open performs openat. It cannot leave even a harmless read to the kernel: Landlock has
// to let commands read the workspace, or they could run no program in it, so a path
// that changed after the check would reach a secret.
func (c *call) open() error {
	flags := c.int(2)
	if flags&writeFlags != 0 {
		c.changes.Lock()
		defer c.changes.Unlock()
	}
	t, err := c.lookUp(c.int(0), c.args[1], lookUpFlags(flags))
	if err != nil {
		if flags&writeFlags != 0 {
			c.missed(c.int(0), c.args[1], err)
		}
		return err
	}
	defer t.close()
	if flags&unix.O_ACCMODE != unix.O_RDONLY {
		if err := c.rewriteOpen(&t, flags); !errors.Is(err, errNoRewrite) {
			return err
		}
	}
	const exclusive = unix.O_CREAT | unix.O_EXCL
	p, above, protected := c.protection(&t)
	switch {
	case protected && above && p.Kind == rootfs.Mask && flags&unix.O_CREAT == 0, !t.exists() && flags&unix.O_CREAT == 0:
		return unix.ENOENT
	case !t.exists():
		return c.create(&t, flags)
	case flags&exclusive == exclusive:
		return unix.EEXIST
	case t.is(unix.S_IFLNK):
		return unix.ELOOP
	case flags&(writeFlags&^unix.O_CREAT) != 0:
		return c.openToWrite(&t, flags)
	case !c.readable(&t):
		return c.deny(&t, false, unix.EACCES)
	case protected && !above && p.Source != "":
		return c.handOpened(p.Source, flags)
	}
	return c.openToRead(&t, flags)
}

// reopenFlags are the caller's flags for a file that has been found. The open must not
// give belay a controlling terminal.
func reopenFlags(flags int) int {
	if flags&unix.O_TMPFILE != unix.O_TMPFILE {
		flags &^= unix.O_EXCL
	}
	return flags&^(unix.O_CREAT|unix.O_NOFOLLOW) | unix.O_CLOEXEC | unix.O_NOCTTY
}

func (c *call) handOpened(path string, flags int) error {
	fd, err := unix.Open(path, reopenFlags(flags), 0)
	if err != nil {
		return err
	}
	return c.hand(fd, flags)
}

func (c *call) openToRead(t *target, flags int) error {
	const memoryDevices, currentTerminal = 1, 5 << 8
	switch pid, inProcess := processOf(t.path); {
	case inProcess && threadOf(os.Getpid(), pid):
		return unix.EACCES // the kernel shows a process all of itself
	case inProcess && c.Family.Number(pid) == 0:
		return unix.ENOENT // not even its arguments, which can hold a token
	case inProcess && !c.sibling(pid):
		// Landlock then refuses what is private to that process, as it would refuse the caller.
		return c.handFromWriter(flags, func() (int, error) { return unix.Open(t.handle(), reopenFlags(flags), 0) })
	case t.is(unix.S_IFCHR) && t.stat.Rdev == currentTerminal:
		return c.openTerminal(flags)
	case t.is(unix.S_IFIFO), t.is(unix.S_IFCHR) && unix.Major(t.stat.Rdev) != memoryDevices:
		return c.openSlowly(t, flags)
	}
	fd, err := unix.Openat(c.descriptors, strconv.Itoa(t.file), reopenFlags(flags), 0)
	if err != nil {
		return err
	}
	return c.hand(fd, flags)
}

// openTerminal opens /dev/tty, which is another device for each session.
func (c *call) openTerminal(flags int) error {
	const pseudoTerminals = 136
	switch device := terminal(c.tid); {
	case device != 0 && device == terminal(os.Getpid()):
		return c.handOpened("/dev/tty", flags)
	case unix.Major(device) == pseudoTerminals:
		return c.handOpened("/dev/pts/"+strconv.Itoa(int(unix.Minor(device))), flags)
	}
	return unix.ENXIO
}

// openSlowly opens a FIFO or a device, which can wait for ever, on a thread of its own.
func (c *call) openSlowly(t *target, flags int) error {
	file := t.file
	t.file = -1
	return c.answerLater(c.id, func() error {
		defer unix.Close(file)
		opened := make(chan error, 1)
		go func() {
			opened <- confine.OnThread(func() error {
				if err := confine.DropPrivileges(); err != nil {
					return err
				}
				return c.handOpened(handleOf(file), flags)
			})
		}()
		for {
			select {
			case err := <-opened:
				return err
			case <-time.After(200 * time.Millisecond):
			}
			// Be the other end for a moment, if the caller was killed while it waited.
			if !c.waiting(c.id) {
				if fd, err := unix.Open(handleOf(file), unix.O_RDWR|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0); err == nil {
					unix.Close(fd)
				}
			}
		}
	})
}

func (c *call) openToWrite(t *target, flags int) error {
	mode := flags & unix.O_ACCMODE
	writes := mode == unix.O_WRONLY || mode == unix.O_RDWR
	if writes && (t.anonymous() || t.is(unix.S_IFCHR) || t.is(unix.S_IFBLK)) {
		// Landlock lets a command open only its devices and standard files like this.
		return errContinue
	}
	if flags&unix.O_TMPFILE == unix.O_TMPFILE {
		return c.createUnnamed(t, flags)
	}
	if p, above, _ := c.protection(t); p.Kind == rootfs.Redirect && !above && c.area(t) != "" {
		return c.handOpened(p.Source, flags)
	}
	if err := c.mayChange(t); errors.Is(err, unix.EACCES) && writes {
		return errContinue
	} else if err != nil {
		return err
	}
	if t.is(unix.S_IFIFO) {
		return c.openSlowly(t, flags)
	}
	if err := c.report(Write, t, ""); err != nil {
		return err
	}
	return c.handFromWriter(flags, func() (int, error) { return unix.Open(t.handle(), reopenFlags(flags), 0) })
}

func (c *call) handFromWriter(flags int, open func() (int, error)) error {
	return c.act(func() error {
		fd, err := open()
		if err != nil {
			return err
		}
		return c.hand(fd, flags)
	})
}

func (c *call) create(t *target, flags int) error {
	if err := c.mayChange(t); err != nil {
		return err
	}
	if err := c.report(Write, t, ""); err != nil {
		return err
	}
	mode := c.masked(c.args[3])
	return c.handFromWriter(flags, func() (int, error) {
		fd, err := unix.Openat(t.dir, t.name, flags|unix.O_EXCL|unix.O_CLOEXEC|unix.O_NOCTTY, mode)
		if err == nil {
			c.made(t, mode)
		}
		return fd, err
	})
}

func (c *call) createUnnamed(dir *target, flags int) error {
	if slices.Contains(c.Rights.Temp, dir.path) {
		return unix.EOPNOTSUPP // only a name makes a file the session's here, and programs fall back to one
	}
	if err := c.mayChange(dir); err != nil {
		return err
	}
	mode := c.masked(c.args[3])
	return c.handFromWriter(flags, func() (int, error) { return unix.Open(dir.handle(), reopenFlags(flags), mode) })
}

// made finishes a new file. It gets back the permissions that belay's own umask took.
func (c *call) made(t *target, mode uint32) {
	c.temp.note(c.Rights.Temp, t)
	if mode&c.umask == 0 {
		return
	}
	var st unix.Stat_t
	if fd, err := unix.Openat(t.dir, t.name, pathOnly|unix.O_NOFOLLOW, 0); err == nil {
		if unix.Fstat(fd, &st) == nil {
			_ = unix.Chmod(handleOf(fd), st.Mode&0o7777|mode&c.umask)
		}
		unix.Close(fd)
	}
}

// stat shows a masked file as its stand-in. git would otherwise read the real file's
// length from the stand-in, and commit a part of it.
func (c *call) stat() error {
	flagsArg, buffer := 3, c.args[2]
	if c.number == unix.SYS_STATX {
		flagsArg, buffer = 2, c.args[4]
	}
	path, err := c.text(c.args[1])
	if err != nil || !c.protected.Load().names[filepath.Base(path)] {
		return errContinue
	}
	t, err := c.resolve(c.int(0), path, c.int(flagsArg)&unix.AT_SYMLINK_NOFOLLOW == 0)
	if err != nil {
		return errContinue
	}
	defer t.close()
	p, above, _ := c.protection(&t)
	if p.Kind != rootfs.Mask || above {
		return errContinue
	}
	var plain unix.Stat_t
	var extended unix.Statx_t
	result := bytesOf(&plain)
	if c.number == unix.SYS_STATX {
		result, err = bytesOf(&extended), unix.Statx(unix.AT_FDCWD, p.Source, 0, c.int(3), &extended)
	} else {
		err = unix.Stat(p.Source, &plain)
	}
	if err != nil || !c.waiting(c.id) {
		return err
	}
	return c.write(buffer, result)
}
