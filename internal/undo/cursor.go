package undo

import (
	"errors"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// A cursor reads the workspace and follows no link, so nothing that a command
// plants can lead it elsewhere. It is for one goroutine.
type cursor struct {
	safefile.Cursor
	access *tempAccess // nil: what its owner may not read is an error
}

func (c *cursor) stat(path string, st *unix.Stat_t) (s state, err error) {
	err = c.InParent(path, func(dir safefile.Dir, base string) error {
		if *st, err = dir.Lstat(base); err != nil {
			return err
		}
		switch s = stateOf(st); s.Kind {
		case directory:
			s.Mode = c.access.originalMode(path, s.Mode)
		case symlink:
			target, err := dir.Readlink(base)
			if s.Text = name(target); err != nil {
				s.Gap = unreadable
			}
		}
		return nil
	})
	return s, err
}

// peek returns the state of path without its content, or absent.
func (c *cursor) peek(path string) state {
	s, _ := c.stat(path, new(unix.Stat_t))
	return s
}

// stateAt is peek for a name in an open directory, without a link's target.
func stateAt(dir safefile.Dir, base string) state {
	st, err := dir.Lstat(base)
	if err != nil {
		return state{}
	}
	return stateOf(&st)
}

// list returns the sorted names in a directory.
func (c *cursor) list(path string) ([]string, error) {
	dir, err := c.Dir(path)
	if err != nil {
		return nil, err
	}
	fd, err := dir.Open(".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	names, err := file.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

// open opens what was seen to be a regular file.
func (c *cursor) open(path string) (f *safefile.File, err error) {
	err = c.InParent(path, func(dir safefile.Dir, base string) error {
		if f, err = dir.OpenListed(base, path); errors.Is(err, unix.EACCES) && c.access != nil {
			if s := stateAt(dir, base); s.Kind == regular && dir.Chmod(base, s.Mode|0o400) == nil {
				f, err = dir.OpenListed(base, path)
				_ = dir.Chmod(base, s.Mode) // the same call has just worked
			}
		}
		return err
	})
	return f, err
}

func inode(f *safefile.File) uint64 { return f.Info.Sys().(*syscall.Stat_t).Ino }

// read returns the content of a regular file of at most limit bytes.
func (c *cursor) read(path string, limit int64) ([]byte, error) {
	f, err := c.open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.ReadAll(limit)
}

// reader returns a function that reads the files of dir.
func (c *cursor) reader(dir string) func(rel string) ([]byte, error) {
	return func(rel string) ([]byte, error) {
		if c.peek(join(dir, rel)).Kind != regular {
			return nil, os.ErrNotExist
		}
		return c.read(join(dir, rel), largeFile)
	}
}
