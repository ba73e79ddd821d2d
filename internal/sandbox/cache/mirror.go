package cache

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// Commands change the mirror while this file works in it, so it follows no link there.

func (s *Store) mirror() string { return s.dir + "/mirror" }

// link shows a granted path of the host in the mirror. If that fails, tools only miss the path.
func (s *Store) link(path string) {
	dir, _, err := s.directory(filepath.Dir(s.mirror() + path))
	if err != nil {
		return
	}
	defer dir.Close()
	name := filepath.Base(path)
	if _, err := dir.Lstat(name); err == nil && !isLinkTo(dir, name, path) {
		// It was a cache until it was granted. Out of the commands' reach, it is safe to remove.
		old := filepath.Join(s.dir, safefile.TempName())
		if unix.Renameat(int(dir), name, unix.AT_FDCWD, old) == nil && dir.Symlink(path, name) == nil {
			_ = removeOld(old)
		}
	}
	_ = dir.Symlink(path, name)
	s.linked[path] = true
}

func removeOld(path string) error {
	if os.Remove(path) == nil {
		return nil
	}
	return empty(path)
}

func isLinkTo(dir safefile.Dir, name, path string) bool {
	target, err := dir.Readlink(name)
	return err == nil && target == path
}

func createFile(dir safefile.Dir, name string) error {
	if _, err := dir.Readlink(name); err == nil {
		_ = dir.Unlink(name)
	}
	fd, err := dir.Open(name, unix.O_RDONLY|unix.O_CREAT|unix.O_NONBLOCK, 0o644)
	if err == nil {
		unix.Close(fd)
	}
	return err
}

// Refresh shows in the mirror what the host's caches have gained and lost.
func (s *Store) Refresh() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for path, seen := range s.record.Detached {
		if changedAt(path) == seen {
			continue
		}
		dir, err := safefile.OpenDir(s.mirror() + path)
		if err != nil {
			delete(s.record.Detached, path)
			continue
		}
		for _, e := range entriesOf(dir) {
			if host := filepath.Join(path, e.Name()); e.Type() == fs.ModeSymlink && changedAt(host) == 0 && isLinkTo(dir, e.Name(), host) {
				_ = dir.Unlink(e.Name())
			}
		}
		_ = s.fill(dir, path, seen) // the cache is only colder
		dir.Close()
	}
}

// changedAt returns a file's change time, or 0 if it is missing.
func changedAt(path string) int64 {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return 0
	}
	return st.Ctim.Nano()
}

func entriesOf(dir safefile.Dir) []fs.DirEntry {
	fd, err := dir.Open(".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	f := os.NewFile(uintptr(fd), ".")
	defer f.Close()
	entries, _ := f.ReadDir(-1)
	return entries
}

// fill gives dir a link for each entry of the host's directory path. An entry from before since
// has had its link, so a command has removed it.
func (s *Store) fill(dir safefile.Dir, path string, since int64) error {
	s.record.Detached[path] = changedAt(path)
	host, err := safefile.OpenDir(path)
	if err != nil {
		return err
	}
	defer host.Close()
	for _, e := range entriesOf(host) {
		target := filepath.Join(path, e.Name())
		if since > 0 && changedAt(target) <= since {
			continue
		}
		if e.Type() == fs.ModeSymlink {
			target, _ = host.Readlink(e.Name())
		}
		if failed := dir.Symlink(target, e.Name()); !os.IsExist(failed) {
			err = cmp.Or(err, failed)
		}
	}
	return err
}

// Detach gives the mirror its own path, and its own directories above. path lies in the host's
// cache root, and has no link on the way.
func (s *Store) Detach(root, path string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := root
	for name := range strings.SplitSeq(strings.TrimPrefix(path[len(root):], "/"), "/") {
		at = filepath.Join(at, name)
		err := safefile.InParent(s.mirror()+at, func(dir safefile.Dir, name string) error {
			if !isLinkTo(dir, name, at) {
				return nil
			}
			return s.detach(dir, name, at)
		})
		if safefile.Gone(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// detach replaces one link, at a stroke: other commands are reading through it.
func (s *Store) detach(dir safefile.Dir, name, path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return dir.Unlink(name)
	}
	temp := filepath.Join(s.dir, safefile.TempName())
	defer os.RemoveAll(temp)
	if info.IsDir() {
		err = s.linkEntries(temp, path, info)
	} else {
		err = copyFile(temp, path, info)
	}
	if err != nil {
		return err
	}
	_ = os.Chtimes(temp, info.ModTime(), info.ModTime())
	return exchange(temp, dir, name)
}

func (s *Store) linkEntries(temp, path string, info fs.FileInfo) error {
	if err := os.Mkdir(temp, info.Mode().Perm()|0o700); err != nil {
		return err
	}
	dir, err := safefile.OpenDir(temp)
	if err != nil {
		return err
	}
	defer dir.Close()
	return s.fill(dir, path, 0)
}

func copyFile(temp, path string, info fs.FileInfo) error {
	from, err := safefile.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return cmp.Or(err, to.Chmod(info.Mode().Perm()), to.Close())
}

// UseHostPaths notes that commands reach the mirror by the caches' usual paths, and reports whether that is news.
func (s *Store) UseHostPaths() (first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first, s.record.HostPaths = !s.record.HostPaths, true
	return first
}

// UsesHostPaths reports whether UseHostPaths was called, in any session.
func (s *Store) UsesHostPaths() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record.HostPaths
}
