package safefile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// A Dir is the descriptor of an open directory. Its methods take one name in
// that directory, and follow no link. They fail with a bare errno, so that the
// caller can name the file as its reader knows it.
type Dir int

// OpenDir opens the directory at an absolute path. It fails with ELOOP if any
// part of the path is a link.
func OpenDir(path string) (Dir, error) {
	var c Cursor
	defer c.Close()
	dir, err := c.Dir(filepath.Clean(path))
	if err == nil {
		c.open = c.open[:len(c.open)-1] // the caller closes this one
	}
	return dir, err
}

// InParent is [Cursor.InParent] for one path.
func InParent(path string, do func(dir Dir, name string) error) error {
	var c Cursor
	defer c.Close()
	return c.InParent(filepath.Clean(path), do)
}

// Close closes the directory.
func (d Dir) Close() { unix.Close(int(d)) }

// Open is openat(2). It never waits on a FIFO.
func (d Dir) Open(name string, flags int, perm uint32) (fd int, err error) {
	err = retry(func() error {
		fd, err = unix.Openat(int(d), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC|unix.O_NOCTTY|unix.O_NONBLOCK, perm)
		return err
	})
	return fd, err
}

// Lstat describes name itself, even if it is a link.
func (d Dir) Lstat(name string) (st unix.Stat_t, err error) {
	err = retry(func() error { return unix.Fstatat(int(d), name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	return st, err
}

// Readlink returns the target of the link name.
func (d Dir) Readlink(name string) (string, error) {
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(int(d), name, target)
	return string(target[:max(n, 0)]), err
}

// Symlink makes name a link to target.
func (d Dir) Symlink(target, name string) error { return unix.Symlinkat(target, int(d), name) }

// Mkdir makes the directory name.
func (d Dir) Mkdir(name string, perm uint32) error { return unix.Mkdirat(int(d), name, perm) }

// Rename renames from to to, in place of any file of that name.
func (d Dir) Rename(from, to string) error { return unix.Renameat(int(d), from, int(d), to) }

// Unlink removes anything but a directory.
func (d Dir) Unlink(name string) error { return unix.Unlinkat(int(d), name, 0) }

// Rmdir removes an empty directory.
func (d Dir) Rmdir(name string) error { return unix.Unlinkat(int(d), name, unix.AT_REMOVEDIR) }

// Sync makes the directory's entries durable. It is no error if the directory
// may be written but not read, or if its file system cannot sync one.
func (d Dir) Sync() error {
	fd, err := d.Open(".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err == nil {
		defer unix.Close(fd)
		err = unix.Fsync(fd)
	}
	if errors.Is(err, os.ErrPermission) || errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// retry repeats a system call that a signal interrupted, as happens on network file systems.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// Gone reports whether err says that a path, or a directory on the way to it,
// is missing or has become something else.
func Gone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// A Cursor reaches clean absolute paths one directory at a time, and follows no
// link on the way. It keeps the directories of the last path open, which makes
// visits in sorted order cheap. The zero value is ready, for one goroutine.
type Cursor struct {
	// BeforeOpen, if set, is called before each directory is opened.
	BeforeOpen func(parent Dir, name, path string)

	open []openDir // from the root down
}

type openDir struct {
	Dir
	path string
}

// Dir returns the directory at path, which stays open until the cursor's next use.
func (c *Cursor) Dir(path string) (Dir, error) {
	if !filepath.IsAbs(path) {
		return -1, unix.EINVAL
	}
	for n := len(c.open); n > 0 && !Within(path, c.open[n-1].path); n-- {
		c.open[n-1].Close()
		c.open = c.open[:n-1]
	}
	for {
		parent, name, next := Dir(unix.AT_FDCWD), "/", "/"
		if n := len(c.open); n > 0 {
			last := c.open[n-1]
			if last.path == path {
				return last.Dir, nil
			}
			prefix := strings.TrimSuffix(last.path, "/") + "/"
			name, _, _ = strings.Cut(path[len(prefix):], "/")
			parent, next = last.Dir, prefix+name
		}
		if name == ".." || name == "" {
			return -1, unix.EINVAL
		}
		if c.BeforeOpen != nil {
			c.BeforeOpen(parent, name, next)
		}
		fd, err := parent.Open(name, searchOnly|unix.O_DIRECTORY, 0)
		if err != nil {
			if st, _ := parent.Lstat(name); st.Mode&unix.S_IFMT == unix.S_IFLNK {
				err = unix.ELOOP // Linux says ENOTDIR
			}
			return -1, err
		}
		c.open = append(c.open, openDir{Dir(fd), next})
	}
}

// InParent calls do with the directory that holds path, and path's name in it.
func (c *Cursor) InParent(path string, do func(dir Dir, name string) error) error {
	parent, name := filepath.Split(path)
	if len(parent) > 1 {
		parent = parent[:len(parent)-1]
	}
	dir, err := c.Dir(parent)
	if err != nil {
		return err
	}
	return do(dir, name)
}

// Close closes what the cursor holds open. It can be used again.
func (c *Cursor) Close() {
	for _, dir := range c.open {
		dir.Close()
	}
	c.open = nil
}
