package safefile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// TempName returns a name to stage a file under, which no command can guess.
func TempName() string { return ".belay-" + rand.Text() + ".tmp" }

// IsTemp reports whether TempName could have given name. A kill leaves such files behind.
func IsTemp(name string) bool {
	return strings.HasPrefix(name, ".belay-") && strings.HasSuffix(name, ".tmp")
}

// A Fill writes the content of a staged file, and may set its mode and owner.
type Fill func(*os.File) error

// Bytes returns the Fill that writes data.
func Bytes(data []byte) Fill {
	return func(f *os.File) error {
		_, err := f.Write(data)
		return err
	}
}

// Durably returns fill followed by a sync of the file.
func Durably(fill Fill) Fill {
	return func(f *os.File) error {
		if err := fill(f); err != nil {
			return err
		}
		return f.Sync()
	}
}

// WithMode returns fill followed by a change to exactly mode, whatever the
// umask. Some file systems, such as FAT, have no modes, which is no error.
func WithMode(mode fs.FileMode, fill Fill) Fill {
	return func(f *os.File) error {
		if err := fill(f); err != nil {
			return err
		}
		if err := f.Chmod(mode); !errors.Is(err, unix.EPERM) && !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		return nil
	}
}

// Stage is the first half of a replacement, for a caller that renames several
// files together. It creates the new file temp, with perm less the umask, and
// fills it. On an error it leaves no file.
func (d Dir) Stage(temp string, perm uint32, fill Fill) error {
	fd, err := d.Open(temp, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, perm)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), temp)
	err = fill(f)
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		_ = d.Unlink(temp) // the first error is the one to report
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == temp {
		return failure.Err
	}
	return err
}

// Replace gives name the content that fill writes, durably and all at once. A
// link at name is replaced, not followed.
func (d Dir) Replace(name string, mode fs.FileMode, fill Fill) error {
	temp := TempName()
	if err := d.Stage(temp, 0o600, Durably(WithMode(mode, fill))); err != nil {
		return err
	}
	if err := d.Rename(temp, name); err != nil {
		_ = d.Unlink(temp) // the first error is the one to report
		return err
	}
	return d.Sync()
}

// Swap is Replace for a file that somebody may be saving at the same moment. It
// also returns up to limit bytes of the regular file that it displaced, or none
// if the file system cannot exchange two names.
func (d Dir) Swap(name string, mode fs.FileMode, fill Fill, limit int64) (displaced []byte, err error) {
	temp := TempName()
	if err := d.Stage(temp, 0o600, Durably(WithMode(mode, fill))); err != nil {
		return nil, err
	}
	defer d.Unlink(temp) //nolint:errcheck // nothing obeys a file of that name
	if d.exchange(temp, name) != nil {
		return nil, d.Rename(temp, name)
	}
	if f, err := d.OpenFile(temp, name); err == nil {
		defer f.Close()
		displaced, _ = f.Head(limit)
	}
	return displaced, nil
}

// Replace is [Dir.Replace] in a directory that no command can write, so it
// follows the links that lead there. It makes missing parents as MkdirAll does.
func Replace(path string, mode fs.FileMode, fill Fill) error {
	if err := MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	fd, err := Dir(unix.AT_FDCWD).Open(filepath.Dir(path)+"/.", searchOnly|unix.O_DIRECTORY, 0)
	if err == nil {
		defer Dir(fd).Close()
		err = Dir(fd).Replace(filepath.Base(path), mode, fill)
	}
	if err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}

// WriteFile is Replace with data.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	return Replace(path, mode, Bytes(data))
}

// MkdirAll durably makes dir and its missing parents, for their owner alone.
func MkdirAll(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := MkdirAll(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return Sync(parent)
}

// Sync flushes a file's content or a directory's entries. Some file systems
// cannot sync a directory, which is no error.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Sync(); !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}
