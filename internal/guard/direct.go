package guard

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"belay/internal/safefile"
)

// belay has more authority than the commands whose work it examines, and a live one can turn any part of a path
// into a link between two system calls. So whatever the guard writes, and whatever it reads that commands may get
// to see, is opened through this file, where the kernel refuses every link.

// readDirect returns at most limit bytes of a regular file, and what that file was before the read.
func readDirect(path string, limit int64) ([]byte, fs.FileInfo, error) {
	f, err := openDirect(path, os.O_RDONLY)
	if err != nil {
		return nil, nil, err
	}
	return readRegular(f, limit)
}

// readRegular closes f.
func readRegular(f *os.File, limit int64) ([]byte, fs.FileInfo, error) {
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil, &fs.PathError{Op: "read", Path: f.Name(), Err: errors.New("not a regular file")}
	}
	data, err := io.ReadAll(io.LimitReader(f, limit))
	return data, info, err
}

func openDirect(path string, flags int) (*os.File, error) {
	for {
		fd, err := openNoLinks(path, flags|syscall.O_NONBLOCK|syscall.O_NOCTTY|syscall.O_CLOEXEC)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		} else if !errors.Is(err, syscall.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

func (g *Guard) writableGrant(path string) (string, error) {
	for _, grant := range g.p.Confined().Grants() {
		if grant.Write && grant.Path != path && safefile.Within(path, grant.Path) {
			return grant.Path, nil
		}
	}
	return "", fmt.Errorf("%s is not inside a writable directory", path)
}

// confine opens the writable grant around path. A link can still lead elsewhere inside it, so this is for
// making directories and giving their owner rights.
func (g *Guard) confine(path string) (root *os.Root, name string, err error) {
	grant, err := g.writableGrant(path)
	if err == nil {
		root, err = os.OpenRoot(grant)
	}
	return root, filepath.Join(".", path[len(grant):]), err
}

// beside opens the directory that holds path, which must lie in a writable grant with no link on the way.
func (g *Guard) beside(path string) (dir *os.Root, name string, err error) {
	grant, name, err := g.confine(path)
	if err != nil {
		return nil, "", err
	}
	defer grant.Close()
	parent := filepath.Dir(name)
	// A command that has made the directory read-only must not get to keep its file.
	if info, err := grant.Lstat(parent); err == nil && info.IsDir() && info.Mode().Perm()&0o700 != 0o700 {
		_ = grant.Chmod(parent, info.Mode().Perm()|0o700) // the next step reports a failure
	}
	direct, err := openDirect(filepath.Dir(path), os.O_RDONLY|syscall.O_DIRECTORY)
	if err != nil {
		return nil, "", err
	}
	defer direct.Close()
	// A Root cannot be made from a descriptor, so the two are compared.
	if dir, err = grant.OpenRoot(parent + "/."); err != nil {
		return nil, "", err
	}
	want, _ := direct.Stat()
	if got, _ := dir.Stat("."); !os.SameFile(want, got) {
		dir.Close()
		return nil, "", &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist} // it has moved
	}
	return dir, filepath.Base(path), nil
}
