package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrChanged is wrapped when a file or its path is no longer what a call was
// planned for.
var ErrChanged = errors.New("changed during the call")

// A handle is an open directory.
type handle int

func (h handle) close() { unix.Close(int(h)) }

// openat opens name in h and follows no link.
func (h handle) openat(name string, flags int, perm uint32) (int, error) {
	for {
		fd, err := unix.Openat(int(h), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC|unix.O_NOCTTY|unix.O_NONBLOCK, perm)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

func (h handle) lstat(name string) (st unix.Stat_t, err error) {
	err = unix.Fstatat(int(h), name, &st, unix.AT_SYMLINK_NOFOLLOW)
	return st, err
}

// sync makes the directory's entries durable.
func (h handle) sync() error {
	fd, err := h.openat(".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if errors.Is(err, unix.EACCES) {
		return nil // A drop box: one may write there but not open it.
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := unix.Fsync(fd); err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOTSUP) {
		return err
	}
	return nil
}

// openDir opens the directory at the absolute path host, one name at a time, and
// fails if any of them is a link.
func openDir(host string) (handle, error) {
	fd, err := handle(unix.AT_FDCWD).openat("/", searchOnly|unix.O_DIRECTORY, 0)
	if err != nil {
		return -1, err
	}
	dir := handle(fd)
	for name := range strings.SplitSeq(host, "/") {
		if name == "" {
			continue
		}
		fd, err := dir.openat(name, searchOnly|unix.O_DIRECTORY, 0)
		if err != nil {
			if st, _ := dir.lstat(name); st.Mode&unix.S_IFMT == unix.S_IFLNK {
				err = unix.ELOOP
			}
		}
		dir.close()
		if err != nil {
			return -1, err
		}
		dir = handle(fd)
	}
	return dir, nil
}

// openRegular opens the regular file at host, which errors call name.
func openRegular(host, name string) (*File, error) {
	dir, err := openDir(filepath.Dir(host))
	if err != nil {
		return nil, pathError(name, err)
	}
	defer dir.close()
	return dir.openChecked(filepath.Base(host), name)
}

// openChecked looks before it opens, because merely opening a device can act.
func (h handle) openChecked(base, name string) (*File, error) {
	st, err := h.lstat(base)
	if err != nil {
		return nil, pathError(name, err)
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return h.openFile(base, name)
	case unix.S_IFLNK:
		return nil, pathError(name, unix.ELOOP)
	case unix.S_IFDIR:
		return nil, fmt.Errorf("%s is a directory, not a file", name)
	case unix.S_IFIFO:
		return nil, fmt.Errorf("%s is a FIFO, not a regular file", name)
	case unix.S_IFSOCK:
		return nil, fmt.Errorf("%s is a socket, not a regular file", name)
	}
	return nil, fmt.Errorf("%s is a device, not a regular file", name)
}

// openFile opens what was just seen to be a regular file.
func (h handle) openFile(base, name string) (*File, error) {
	fd, err := h.openat(base, unix.O_RDONLY, 0)
	if err != nil {
		return nil, pathError(name, err)
	}
	f := os.NewFile(uintptr(fd), name)
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s %w", name, ErrChanged)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return &File{f, info}, nil
}

// pathError names the file as the model knows it, never by the host's path.
func pathError(name string, err error) error {
	var inner *fs.PathError
	if errors.As(err, &inner) {
		err = inner.Err
	}
	switch {
	case errors.Is(err, unix.ELOOP):
		return fmt.Errorf("the path %s %w: a link now stands in it; try again", name, ErrChanged)
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		return fmt.Errorf("%s: %w; free some space and try again", name, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}
