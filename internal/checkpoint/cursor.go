package checkpoint

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// A cursor reaches absolute paths one directory handle at a time and follows no
// link on the way, so nothing that a command plants can lead it elsewhere. It
// keeps the last chain of handles open, which makes sorted access cheap. It is
// for one goroutine.
type cursor struct {
	pried *pried // nil: a closed directory is an error
	paths []string
	fds   []int
}

// dir returns a handle that is valid until the cursor's next use.
func (c *cursor) dir(path string) (int, error) {
	for n := len(c.fds); n > 0 && !safefile.Within(path, c.paths[n-1]); n-- {
		unix.Close(c.fds[n-1])
		c.paths, c.fds = c.paths[:n-1], c.fds[:n-1]
	}
	for {
		at, next, base := unix.AT_FDCWD, "/", "/"
		if n := len(c.fds); n > 0 {
			if c.paths[n-1] == path {
				return c.fds[n-1], nil
			}
			base, _, _ = strings.Cut(strings.TrimPrefix(path[len(c.paths[n-1]):], "/"), "/")
			at, next = c.fds[n-1], join(c.paths[n-1], base)
		}
		if base == ".." || base == "" {
			return -1, unix.EINVAL
		}
		c.pried.open(at, base, next)
		fd, err := openat(at, base, searchOnly|unix.O_DIRECTORY, 0)
		if err != nil {
			return -1, err
		}
		c.paths, c.fds = append(c.paths, next), append(c.fds, fd)
	}
}

// at runs op on the handle of path's directory and path's last element.
func (c *cursor) at(path string, op func(dir int, base string) error) error {
	parent, base := split(path)
	dir, err := c.dir(parent)
	if err != nil {
		return err
	}
	return op(dir, base)
}

func (c *cursor) stat(path string, st *unix.Stat_t) (state, error) {
	if err := c.at(path, func(dir int, base string) error { return lstatat(dir, base, st) }); err != nil {
		return state{}, err
	}
	s := stateOf(st)
	switch s.Kind {
	case directory:
		s.Mode = c.pried.mode(path, s.Mode)
	case symlink:
		buf := make([]byte, unix.PathMax)
		err := c.at(path, func(dir int, base string) error {
			n, err := unix.Readlinkat(dir, base, buf)
			s.Text = name(buf[:max(n, 0)])
			return err
		})
		if err != nil {
			s.Gap = unreadable
		}
	}
	return s, nil
}

// peek returns the state of path without its content, or absent.
func (c *cursor) peek(path string) state {
	s, _ := c.stat(path, new(unix.Stat_t))
	return s
}

// list returns the sorted names in a directory.
func (c *cursor) list(path string) ([]string, error) {
	dir, err := c.dir(path)
	if err != nil {
		return nil, err
	}
	fd, err := openat(dir, ".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	names, err := file.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

// open opens a regular file for reading, and never blocks on anything else.
func (c *cursor) open(path string, st *unix.Stat_t) (fd int, err error) {
	const flags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
	err = c.at(path, func(dir int, base string) error {
		fd, err = openat(dir, base, flags, 0)
		if errors.Is(err, unix.EACCES) && c.pried != nil && lstatat(dir, base, st) == nil {
			if s := stateOf(st); s.Kind == regular && chmodat(dir, base, s.Mode|0o400) == nil {
				fd, err = openat(dir, base, flags, 0)
				_ = chmodat(dir, base, s.Mode) // the same call has just worked
			}
		}
		return err
	})
	if err != nil {
		return -1, err
	}
	if unix.Fstat(fd, st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		unix.Close(fd)
		return -1, fs.ErrInvalid
	}
	return fd, nil
}

// read returns the content of a regular file of at most limit bytes.
func (c *cursor) read(path string, limit int64) ([]byte, error) {
	var st unix.Stat_t
	fd, err := c.open(path, &st)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	if st.Size > limit {
		return nil, unix.EFBIG
	}
	return readUpTo(fd, st.Size)
}

func (c *cursor) close() {
	for _, fd := range c.fds {
		unix.Close(fd)
	}
	c.paths, c.fds = nil, nil
}
