package safefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

var (
	// ErrNotRegular is wrapped by the error for a directory, FIFO, socket or device.
	ErrNotRegular = errors.New("not a regular file")
	// ErrTooLarge is wrapped by the error for a file that is over a limit.
	ErrTooLarge = errors.New("too large")
)

// A File is a regular file, open for reading.
type File struct {
	*os.File
	// Info describes the file as it was when it was opened.
	Info fs.FileInfo
}

// Open opens the regular file at a clean absolute path. It fails with ELOOP if
// any part of the path is a link, and never waits on a FIFO or opens a device.
func Open(path string) (*File, error) {
	var f *File
	err := InParent(path, func(dir Dir, name string) (err error) {
		f, err = dir.OpenFile(name, path)
		return err
	})
	if errno, bare := err.(unix.Errno); bare { //nolint:errorlint // a wrapped one has its path already
		return nil, &fs.PathError{Op: "open", Path: path, Err: errno}
	}
	return f, err
}

// OpenFile opens the regular file name, which the File and its errors call
// label. It looks first, because merely opening a device can have an effect.
func (d Dir) OpenFile(name, label string) (*File, error) {
	st, err := d.Lstat(name)
	if err != nil {
		return nil, err
	}
	kind := "device"
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return d.OpenListed(name, label)
	case unix.S_IFLNK:
		return nil, unix.ELOOP
	case unix.S_IFDIR:
		kind = "directory"
	case unix.S_IFIFO:
		kind = "FIFO"
	case unix.S_IFSOCK:
		kind = "socket"
	}
	return nil, fmt.Errorf("%s is a %s, %w", label, kind, ErrNotRegular)
}

// OpenListed is OpenFile for a name that was just seen to be a regular file.
func (d Dir) OpenListed(name, label string) (*File, error) {
	fd, err := d.Open(name, unix.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	return regular(os.NewFile(uintptr(fd), label))
}

// OpenFollow is Open for a path whose links are the user's own, such as a
// settings file kept among their dotfiles. It follows them.
func OpenFollow(path string) (*File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	return regular(f)
}

func regular(f *os.File) (*File, error) {
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is %w", f.Name(), ErrNotRegular)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return &File{f, info}, nil
}

// Head reads at most limit bytes.
func (f *File) Head(limit int64) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, min(f.Info.Size(), limit)+bytes.MinRead))
	_, err := data.ReadFrom(io.LimitReader(f.File, limit))
	return data.Bytes(), err
}

// ReadAll returns the rest of the file, which must not be over limit bytes.
func (f *File) ReadAll(limit int64) ([]byte, error) {
	if f.Info.Size() <= limit {
		// The file may be growing, or be one of those whose size says nothing.
		if data, err := f.Head(limit + 1); int64(len(data)) <= limit {
			return data, err
		}
	}
	return nil, fmt.Errorf("%s is %w: the limit is %d bytes", f.Name(), ErrTooLarge, limit)
}

// ReadHead returns at most limit bytes of the file that Open opens, and what
// that file was before the read.
func ReadHead(path string, limit int64) ([]byte, fs.FileInfo, error) {
	f, err := Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	data, err := f.Head(limit)
	return data, f.Info, err
}

// ReadHeadFollow returns at most limit bytes of the file that OpenFollow opens.
func ReadHeadFollow(path string, limit int64) ([]byte, error) {
	f, err := OpenFollow(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Head(limit)
}
