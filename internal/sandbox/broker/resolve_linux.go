package broker

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A target is where a path led. Its descriptors hold it, so that nothing which the
// command does afterwards changes the answer.
type target struct {
	dir  int    // the directory that it is in; -1 if it was reached by a descriptor
	name string // its name there
	file int    // -1 if there is no such file
	stat unix.Stat_t
	path string // as the command sees it, free of links; "pipe:[N]" and the like if it has none
}

type fileID struct{ device, inode uint64 }

func idOf(st *unix.Stat_t) fileID { return fileID{st.Dev, st.Ino} }

func (t *target) exists() bool { return t.file >= 0 }

func (t *target) is(kind uint32) bool { return t.exists() && t.stat.Mode&unix.S_IFMT == kind }

// anonymous reports a pipe, a socket or a memory file, which only its holders can reach.
func (t *target) anonymous() bool {
	return t.exists() && (!filepath.IsAbs(t.path) || t.stat.Nlink == 0 && filepath.Dir(t.path) == "/" && strings.HasPrefix(t.path, "/memfd:"))
}

// handle returns a path by which belay reaches the very file that t holds.
func (t *target) handle() string { return handleOf(t.file) }

func handleOf(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func (t *target) close() {
	for _, fd := range []int{t.dir, t.file} {
		if fd >= 0 {
			unix.Close(fd)
		}
	}
	t.dir, t.file = -1, -1
}

const pathOnly = unix.O_PATH | unix.O_CLOEXEC

// lookUp resolves the caller's directory descriptor and path. flags may hold
// AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH. A missing last name is no error.
func (c *call) lookUp(dirfd int, address uint64, flags int) (target, error) {
	if address == 0 && flags&unix.AT_EMPTY_PATH != 0 {
		return c.held(dirfd)
	}
	path, err := c.text(address)
	switch {
	case err != nil:
		return target{}, err
	case path == "" && flags&unix.AT_EMPTY_PATH != 0:
		return c.held(dirfd)
	}
	return c.resolve(dirfd, path, flags&unix.AT_SYMLINK_NOFOLLOW == 0)
}

// held returns the file that the caller has open as fd.
func (c *call) held(fd int) (target, error) {
	file, err := c.openHeld(fd)
	if err != nil {
		return target{}, err
	}
	return c.adopt(file)
}

func (c *call) openHeld(fd int) (int, error) {
	name := "fd/" + strconv.Itoa(fd)
	if fd == unix.AT_FDCWD {
		name = "cwd"
	}
	file, err := unix.Open(c.proc(name), pathOnly, 0)
	if errors.Is(err, unix.ENOENT) {
		err = unix.EBADF
	}
	return file, err
}

// adopt makes a target of an open file.
func (c *call) adopt(file int) (t target, err error) {
	t = target{dir: -1, file: file}
	if err = unix.Fstat(file, &t.stat); err == nil {
		t.path, err = c.pathOf(file)
	}
	if err != nil {
		t.close()
	}
	return t, err
}

// pathOf asks the kernel where an open file is. A removed file counts as where it was.
func (s *server) pathOf(fd int) (string, error) {
	path, err := readLink(s.descriptors, strconv.Itoa(fd))
	if was, cut := strings.CutSuffix(path, " (deleted)"); cut {
		var named, held unix.Stat_t
		if unix.Lstat(path, &named) != nil || unix.Fstat(fd, &held) != nil || idOf(&named) != idOf(&held) {
			return was, nil
		}
	}
	return path, err
}

func readLink(dir int, name string) (string, error) {
	var buf [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, buf[:])
	return string(buf[:max(n, 0)]), err
}

func (c *call) walkTo(dirfd int, path string, follow bool) (target, error) {
	if path == "" {
		return target{}, unix.ENOENT
	}
	w := walk{call: c}
	if filepath.IsAbs(path) {
		return w.to(-1, path, follow)
	}
	start, err := c.openHeld(dirfd)
	if err != nil {
		return target{}, err
	}
	if !strings.Contains(path, "/") {
		return w.in(start, path, "", follow)
	}
	defer unix.Close(start)
	return w.to(start, path, follow)
}

// A walk follows one path as the caller's own thread would. The kernel cannot do that
// for belay where the path has a link: /proc/self and the root differ.
type walk struct {
	*call
	links int
}

// to resolves path from the directory start, which stays open.
func (w *walk) to(start int, path string, follow bool) (target, error) {
	trimmed := strings.TrimRight(path, "/")
	parent, name := filepath.Split(trimmed)
	if trimmed == "" {
		parent, name = "/", "."
	}
	dir, err := w.parent(start, parent)
	if err != nil {
		return target{}, err
	}
	return w.in(dir, name, path[len(trimmed):], follow)
}

// in resolves one name, and the slashes after it, in dir. The target takes dir over.
func (w *walk) in(dir int, name, slashes string, follow bool) (t target, err error) {
	t = target{dir: dir, name: name, file: -1}
	if t.path, err = w.pathOf(dir); err != nil {
		t.close()
		return t, err
	}
	t.path = filepath.Join(t.path, name)
	if t.file, err = unix.Openat(t.dir, name, pathOnly|unix.O_NOFOLLOW, 0); errors.Is(err, unix.ENOENT) {
		t.name += slashes // the kernel knows which calls may end in a slash
		return t, nil
	} else if err == nil {
		err = unix.Fstat(t.file, &t.stat)
	}
	if err == nil && (name == "." || name == "..") {
		t.path, err = w.pathOf(t.file)
	}
	if err == nil && t.is(unix.S_IFLNK) && (follow || w.standsForHost(&t)) {
		link := t
		t, err = w.through(link)
		link.close()
		if err != nil {
			return t, err
		}
	}
	if err == nil && slashes != "" && t.exists() && !t.is(unix.S_IFDIR) {
		err = unix.ENOTDIR
	}
	if err != nil {
		t.close()
	}
	return t, err
}

// parent opens the directory at path, which is empty or ends in a slash.
func (w *walk) parent(start int, path string) (dir int, err error) {
	from := start
	if filepath.IsAbs(path) {
		if from, err = w.root(); err != nil {
			return -1, err
		}
	}
	how := unix.OpenHow{Flags: pathOnly | unix.O_DIRECTORY, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if dir, err = unix.Openat2(from, "./"+path, &how); !errors.Is(err, unix.ELOOP) {
		return dir, err
	}
	t, err := w.to(start, path, true)
	if err != nil {
		return -1, err
	}
	dir, t.file = t.file, -1
	if t.close(); dir < 0 {
		return -1, unix.ENOENT
	}
	return dir, nil
}

// root returns the caller's root directory. No command can change it, so one serves all.
func (c *call) root() (_ int, err error) {
	if c.rootDir < 0 {
		c.rootDir, err = unix.Open(c.proc("root"), pathOnly, 0)
	}
	return c.rootDir, err
}

// through follows a symbolic link.
func (w *walk) through(link target) (target, error) {
	const maxLinks = 40
	if w.links++; w.links > maxLinks {
		return target{}, unix.ELOOP
	}
	switch pid, inProcess := processOf(link.path); {
	case link.path == "/proc/self":
		return w.to(link.dir, strconv.Itoa(status(w.tid, "NStgid", 10)), true)
	case link.path == "/proc/thread-self":
		return w.to(link.dir, strconv.Itoa(status(w.tid, "NStgid", 10))+"/task/"+strconv.Itoa(status(w.tid, "NSpid", 10)), true)
	case inProcess:
		// Such a link leads to an open file, whatever its text says.
		if w.Traps.Reader && !w.own(pid) {
			return target{}, w.overstep()
		} else if w.Traps.Perform && !w.sibling(pid) {
			return target{}, unix.EACCES
		}
		file, err := unix.Openat(link.dir, link.name, pathOnly, 0)
		if err != nil {
			return target{}, err
		}
		return w.adopt(file)
	}
	text, err := readLink(link.file, "")
	if err != nil {
		return target{}, err
	}
	return w.to(link.dir, text, true)
}

// processOf returns the process whose directory in /proc holds path.
func processOf(path string) (pid int, ok bool) {
	rest, ok := strings.CutPrefix(path, "/proc/")
	if !ok {
		return 0, false
	}
	number, _, _ := strings.Cut(rest, "/")
	pid, err := strconv.Atoi(number)
	return pid, err == nil
}
