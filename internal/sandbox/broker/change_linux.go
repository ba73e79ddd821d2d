package broker

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/rootfs"
)

// This file performs the calls that add, remove and rename the entries of directories.

// with resolves a path, and keeps every other command's changes waiting while f checks and acts.
func (c *call) with(dirfd int, path uint64, flags int, f func(*target) error) error {
	c.changes.Lock()
	defer c.changes.Unlock()
	t, err := c.lookUp(dirfd, path, flags)
	if err != nil {
		if c.number == unix.SYS_MKDIRAT {
			c.missed(dirfd, path, err)
		}
		return err
	}
	defer t.close()
	return f(&t)
}

// add makes the new entry t by calling create.
func (c *call) add(t *target, mode uint32, create func() error) error {
	if t.exists() {
		return unix.EEXIST
	}
	if err := c.mayChange(t); err != nil {
		return err
	}
	if err := c.report(Make, t, ""); err != nil {
		return err
	}
	return c.act(func() error {
		err := create()
		if err == nil {
			c.made(t, mode)
		}
		return err
	})
}

func (c *call) mkdir() error {
	return c.with(c.int(0), c.args[1], unix.AT_SYMLINK_NOFOLLOW, func(t *target) error {
		mode := c.masked(c.args[2])
		return c.add(t, mode, func() error { return unix.Mkdirat(t.dir, t.name, mode) })
	})
}

func (c *call) mknod() error {
	kind := uint32(c.args[2]) & unix.S_IFMT
	if kind == unix.S_IFCHR || kind == unix.S_IFBLK {
		return unix.EPERM
	}
	return c.with(c.int(0), c.args[1], unix.AT_SYMLINK_NOFOLLOW, func(t *target) error {
		mode := c.masked(c.args[2])
		return c.add(t, mode, func() error { return unix.Mknodat(t.dir, t.name, kind|mode, 0) })
	})
}

func (c *call) symlink() error {
	text, err := c.text(c.args[0])
	if err != nil {
		return err
	}
	return c.with(c.int(1), c.args[2], unix.AT_SYMLINK_NOFOLLOW, func(t *target) error {
		return c.add(t, 0, func() error { return unix.Symlinkat(text, t.dir, t.name) })
	})
}

// linkFlags says how linkat finds its file.
func linkFlags(flags int) int {
	if flags&unix.AT_SYMLINK_FOLLOW == 0 {
		return flags&unix.AT_EMPTY_PATH | unix.AT_SYMLINK_NOFOLLOW
	}
	return flags & unix.AT_EMPTY_PATH
}

func (c *call) link() error {
	return c.with(c.int(0), c.args[1], linkFlags(c.int(4)), func(from *target) error {
		if !from.exists() {
			return unix.ENOENT
		}
		to, err := c.lookUp(c.int(2), c.args[3], unix.AT_SYMLINK_NOFOLLOW)
		if err != nil {
			return err
		}
		defer to.close()
		// A new name would give the file the rights of its new place.
		if _, _, protected := c.protection(from); !to.exists() && (protected || c.area(from) == "" || c.inMirror(from.path) != c.inMirror(to.path)) {
			return unix.EXDEV
		}
		c.linking(from)
		return c.add(&to, 0, func() error {
			return unix.Linkat(unix.AT_FDCWD, from.handle(), to.dir, to.name, unix.AT_SYMLINK_FOLLOW)
		})
	})
}

func (c *call) unlink() error {
	return c.with(c.int(0), c.args[1], unix.AT_SYMLINK_NOFOLLOW, func(t *target) error {
		if !t.exists() {
			return unix.ENOENT
		}
		if err := c.rewriteRemove(t); !errors.Is(err, errNoRewrite) {
			return err
		}
		if err := c.mayRemove(t); err != nil {
			return err
		}
		if err := c.report(Remove, t, ""); err != nil {
			return err
		}
		return c.act(func() error {
			err := unix.Unlinkat(t.dir, t.name, c.int(2))
			if err == nil {
				c.temp.note(c.Rights.Temp, t)
			}
			return err
		})
	})
}

func (c *call) rename() error {
	return c.with(c.int(0), c.args[1], unix.AT_SYMLINK_NOFOLLOW, func(from *target) error {
		to, err := c.lookUp(c.int(2), c.args[3], unix.AT_SYMLINK_NOFOLLOW)
		if err != nil {
			return err
		}
		defer to.close()
		return c.move(from, &to, c.int(4))
	})
}

func (c *call) move(from, to *target, flags int) error {
	switch {
	case flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0:
		return unix.EINVAL
	case !from.exists():
		return unix.ENOENT
	case to.exists() && flags&unix.RENAME_NOREPLACE != 0:
		return unix.EEXIST
	}
	if err := c.mayRemove(from); err != nil {
		return err
	}
	if p, above, _ := c.protection(to); p.Kind == rootfs.Redirect && !above && flags == 0 && from.is(unix.S_IFREG) && c.area(to) != "" {
		return c.redirect(from, p.Source)
	}
	if flags == 0 {
		if err := c.rewriteRename(from, to); !errors.Is(err, errNoRewrite) {
			return err
		}
	}
	if err := c.mayRemove(to); err != nil {
		return err
	}
	// A directory may hold a secret, which is looked for only in its own grant. mv then copies.
	op := renameOp(flags)
	if (from.is(unix.S_IFDIR) || op == Swap && to.is(unix.S_IFDIR)) && c.area(from) != c.area(to) {
		return unix.EXDEV
	}
	if err := renameError(from, to, flags); err != nil && op == Rename {
		return err
	}
	if err := c.report(op, from, to.path); err != nil {
		return err
	}
	return c.act(func() error {
		err := unix.Renameat2(from.dir, from.name, to.dir, to.name, uint(flags))
		if err == nil {
			c.temp.note(c.Rights.Temp, from)
			c.temp.note(c.Rights.Temp, to)
		}
		return err
	})
}

// renameError foresees the failures that programs such as mv provoke in order to find out what to do.
// If such a call were reported, a person's next change to those paths would pass for its effect.
func renameError(from, to *target, flags int) error {
	isDir := from.is(unix.S_IFDIR)
	switch {
	case mountOf(from.dir) != mountOf(to.dir):
		return unix.EXDEV
	case to.exists() && flags&unix.RENAME_NOREPLACE != 0:
		return unix.EEXIST
	case !to.exists() && !isDir && strings.HasSuffix(to.name, "/"), to.exists() && isDir && !to.is(unix.S_IFDIR):
		return unix.ENOTDIR
	case to.is(unix.S_IFDIR) && !isDir:
		return unix.EISDIR
	case to.is(unix.S_IFDIR) && idOf(&from.stat) != idOf(&to.stat) && hasEntries(to):
		return unix.ENOTEMPTY
	}
	return nil
}

func mountOf(fd int) uint64 {
	var st unix.Statx_t
	_ = unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &st) // then the kernel decides
	return st.Mnt_id
}

func hasEntries(dir *target) bool {
	f, err := os.Open(dir.handle())
	if err != nil {
		return false
	}
	defer f.Close()
	names, _ := f.Readdirnames(1)
	return len(names) > 0
}

// redirect saves the file that git has prepared as the private copy of its settings.
func (c *call) redirect(from *target, private string) error {
	const maxSettings = 16 << 20
	source, err := os.Open(from.handle())
	if err != nil {
		return err
	}
	defer source.Close()
	// The name under which git itself would save, so that the audit waits for it.
	lock := filepath.Clean(private) + ".lock"
	next, err := os.OpenFile(lock, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(next, io.LimitReader(source, maxSettings))
	if err = cmp.Or(err, next.Close()); err == nil {
		err = os.Rename(lock, private)
	}
	if err != nil {
		_ = os.Remove(lock)
		return err
	}
	return c.act(func() error { return unix.Unlinkat(from.dir, from.name, 0) })
}
