package broker

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// unixName returns a Unix socket's path, or its abstract name with the leading NUL.
func (a address) unixName() (name string, abstract bool) {
	name = string(a[2:])
	if name == "" || name[0] == 0 {
		return name, true
	}
	name, _, _ = strings.Cut(name, "\x00")
	return name, false
}

// bindUnix names a socket, and remembers the name as the session's own.
func (c *call) bindUnix(s *heldSocket) error {
	fd := s.fd
	a, err := c.address()
	if err != nil {
		return err
	}
	name, abstract := a.unixName()
	if strings.Contains(name, "\n") {
		return unix.EINVAL // it could forge a line in the kernel's table of sockets
	}
	if abstract {
		if err = a.call(unix.SYS_BIND, fd); err == nil {
			c.unixNames.addName(s, name)
		}
		return err
	}
	c.changes.Lock()
	defer c.changes.Unlock()
	t, err := c.resolve(unix.AT_FDCWD, name, false)
	if err != nil {
		return err
	}
	defer t.close()
	if t.exists() {
		return unix.EADDRINUSE
	}
	// Programs ask a socket for its name and pass that on, so it has to be a true path if one fits.
	if name = t.path; len(name) >= len(unix.RawSockaddrUnix{}.Path) {
		name = filepath.Join(handleOf(t.dir), t.name)
	}
	mode := c.masked(0o777)
	return c.add(&t, mode, func() error {
		_ = unix.Fchmod(fd, mode) // the file gets the socket's mode
		err := unix.Bind(fd, &unix.SockaddrUnix{Name: name})
		if err == nil {
			c.unixNames.addFile(&t)
		}
		return err
	})
}

// planUnixConnect allows the session's own sockets, and those of an integration.
func (c *call) planUnixConnect(s *heldSocket, a address) (func() error, error) {
	fd := s.fd
	name, abstract := a.unixName()
	if abstract {
		if !c.unixNames.ownsName(s, name) {
			return nil, unix.EPERM
		}
		return func() error { return a.connect(fd) }, nil
	}
	t, err := c.resolve(unix.AT_FDCWD, name, true)
	if err != nil {
		return nil, err
	}
	lent := slices.ContainsFunc(c.Rights.Sockets, func(path string) bool { return safefile.Within(t.path, path) })
	switch {
	case !t.exists():
		err = unix.ENOENT
	case !lent && !c.unixNames.ownsFile(&t):
		c.tell(Denial{Path: t.path, Socket: true})
		err = unix.EACCES
	}
	if err != nil {
		t.close()
		return nil, err
	}
	return func() error {
		defer t.close()
		return unix.Connect(fd, &unix.SockaddrUnix{Name: t.handle()})
	}, nil
}

// unixNames are the names that a session's commands have given to Unix sockets.
type unixNames struct {
	mu       sync.Mutex
	files    map[fileID]int // each held open, or another's socket could get its number
	abstract map[abstractName]uint64
}

// Each kind of socket has abstract names of its own.
type abstractName struct {
	kind int
	name string
}

func (u *unixNames) addFile(t *target) {
	fd, err := unix.Openat(t.dir, t.name, pathOnly|unix.O_NOFOLLOW, 0)
	if err != nil {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	var st unix.Stat_t
	for id, held := range u.files {
		if unix.Fstat(held, &st) != nil || st.Nlink == 0 || len(u.files) >= maxHeld {
			unix.Close(held)
			delete(u.files, id)
		}
	}
	_ = unix.Fstat(fd, &st)
	u.files[idOf(&st)] = fd
}

func (u *unixNames) ownsFile(t *target) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	_, own := u.files[idOf(&t.stat)]
	return own
}

func (u *unixNames) addName(s *heldSocket, name string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.abstract[abstractName{s.kind, name}] = s.inode
}

// ownsName reports whether the socket that took name still has it.
func (u *unixNames) ownsName(s *heldSocket, name string) bool {
	u.mu.Lock()
	inode, named := u.abstract[abstractName{s.kind, name}]
	u.mu.Unlock()
	if !named {
		return false
	}
	table, _ := os.ReadFile("/proc/self/net/unix")
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 7 && fields[6] == strconv.FormatUint(inode, 10) {
			return true
		}
	}
	return false
}

func (u *unixNames) close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, held := range u.files {
		unix.Close(held)
	}
	clear(u.files)
}

// missedSocket reports a named socket that the caller's root does not show.
func (c *call) missedSocket(a address) {
	if len(a) < 2 || binary.NativeEndian.Uint16(a) != unix.AF_UNIX {
		return
	}
	if name, abstract := a.unixName(); !abstract {
		t, err := c.resolve(unix.AT_FDCWD, name, true)
		if err == nil {
			defer t.close()
		}
		if path := c.spelled(unix.AT_FDCWD, name); (err != nil || !t.exists()) && c.Refuses(path, false) {
			c.tell(Denial{Path: path, Socket: true})
		}
	}
}
