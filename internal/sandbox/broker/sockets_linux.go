package broker

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
)

// Without a network namespace the broker makes a command's sockets, and keeps a copy of
// each until it has connected it. It could not get one later: Docker refuses pidfd_getfd.

// A heldSocket is the broker's copy of a socket that is not in use yet.
type heldSocket struct {
	fd           int
	inode        uint64
	family, kind int
	place        string // the command's descriptor, in /proc
}

type heldSockets struct {
	mu       sync.Mutex
	list     []*heldSocket
	sweeping bool
}

// maxHeld keeps a command from using up belay's descriptors.
const maxHeld = 512

func (h *heldSockets) add(s *heldSocket) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.list = append(h.list, s); len(h.list) > maxHeld {
		unix.Close(h.list[0].fd)
		h.list = h.list[1:]
	}
	h.sweepSoon()
}

func (h *heldSockets) sweepSoon() {
	if h.sweeping || len(h.list) == 0 {
		return
	}
	h.sweeping = true
	time.AfterFunc(time.Second, func() {
		h.sweep()
		h.mu.Lock()
		defer h.mu.Unlock()
		h.sweeping = false
		h.sweepSoon()
	})
}

// sweep lets go of the sockets that commands have closed. A copy would keep its port taken.
func (h *heldSockets) sweep() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.list = slices.DeleteFunc(h.list, func(s *heldSocket) bool {
		var st unix.Stat_t
		closed := unix.Stat(s.place, &st) != nil || st.Ino != s.inode
		if closed {
			unix.Close(s.fd)
		}
		return closed
	})
}

func (h *heldSockets) closeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.list {
		unix.Close(s.fd)
	}
	h.list = nil
}

// take removes the copy of the socket in the call's first argument from the list, or returns nil.
func (c *call) take() *heldSocket {
	var st unix.Stat_t
	if unix.Stat(c.proc("fd/"+strconv.Itoa(c.int(0))), &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return nil
	}
	h := &c.sockets
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.list, func(s *heldSocket) bool { return s.inode == st.Ino })
	if i < 0 {
		return nil
	}
	s := h.list[i]
	h.list = slices.Delete(h.list, i, i+1)
	return s
}

// socket makes a socket. Under a Network it can reach nothing by itself.
func (c *call) socket() (err error) {
	family, kind, protocol := c.int(0), c.int(1)&0xf, c.int(2)
	ip := family != unix.AF_UNIX
	switch {
	case ip && !c.Traps.TCP && c.kernelGuardsConnect():
		return errContinue
	case !ip && kind != unix.SOCK_STREAM && kind != unix.SOCK_SEQPACKET && c.Rights.ABI < confine.ABIUnixSockets && len(c.Rights.Sockets) == 0:
		return unix.EACCES // a datagram socket can send to any name without a connect
	case ip && c.Traps.TCP && !isTCP(kind, protocol) && !isUDP(kind, protocol):
		return unix.EPROTONOSUPPORT
	}
	fd, err := unix.Socket(family, c.int(1)|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return err
	}
	if ip && c.Traps.TCP {
		// Neither can be undone without a capability. A UDP socket that cannot send still
		// serves the programs that only bind one, or ask it for the machine's addresses.
		if err = unix.BindToDevice(fd, "lo"); kind == unix.SOCK_DGRAM {
			_ = unix.Shutdown(fd, unix.SHUT_WR) // it takes effect, and reports that there is no connection
		}
	}
	var st unix.Stat_t
	if err == nil {
		err = unix.Fstat(fd, &st)
	}
	theirs := -1
	if err == nil {
		theirs, err = c.give(c.id, fd, c.int(1)&unix.SOCK_CLOEXEC != 0, false)
	}
	if err != nil {
		unix.Close(fd)
		return err
	}
	place := "/proc/" + strconv.Itoa(c.process()) + "/fd/" + strconv.Itoa(theirs)
	c.sockets.add(&heldSocket{fd: fd, inode: st.Ino, family: family, kind: kind, place: place})
	return result(theirs)
}

func isTCP(kind, protocol int) bool {
	return kind == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP)
}

func isUDP(kind, protocol int) bool {
	return kind == unix.SOCK_DGRAM && (protocol == 0 || protocol == unix.IPPROTO_UDP)
}

// kernelGuardsConnect reports whether a connect may go on, whatever its socket and address turn out to be.
func (c *call) kernelGuardsConnect() bool {
	return !c.Traps.TCP && c.Rights.ABI >= confine.ABIUnixSockets
}

// bind performs what names a Unix socket. Any other may go on: Landlock lets a command
// make no socket file, and a port is no way out.
func (c *call) bind() error {
	s := c.take()
	c.sockets.sweep()
	if s == nil {
		return errContinue
	}
	defer c.sockets.add(s)
	if s.family != unix.AF_UNIX {
		return errContinue
	}
	return c.bindUnix(s)
}

func (c *call) listen() error {
	s := c.take()
	if s == nil {
		return errContinue
	}
	defer unix.Close(s.fd)
	if s.family != unix.AF_UNIX {
		c.servers.add(s.inode)
	}
	return errContinue
}

func (c *call) connect() error {
	s := c.take()
	switch {
	case s == nil && c.kernelGuardsConnect():
		return errContinue
	case s == nil:
		return unix.EISCONN
	}
	connect, err := c.planConnect(s)
	if err != nil {
		c.sockets.add(s)
		return err
	}
	return c.answerLater(c.id, func() error {
		err := connect()
		if s.kind == unix.SOCK_DGRAM || err != nil && !errors.Is(err, unix.EINPROGRESS) {
			c.sockets.add(s) // it may be connected again
		} else {
			unix.Close(s.fd)
		}
		return err
	})
}

// planConnect checks the call's address, and returns what connects s to it, which may block.
func (c *call) planConnect(s *heldSocket) (func() error, error) {
	address, err := c.address()
	switch {
	case err != nil:
		return nil, err
	case s.family == unix.AF_UNIX:
		return c.planUnixConnect(s, address)
	case c.Traps.TCP && s.kind == unix.SOCK_STREAM:
		to, ok := address.ip()
		if !ok {
			return nil, unix.EAFNOSUPPORT
		}
		return func() error {
			if c.ownServer(to) {
				return connectTo(s.fd, s.family, to)
			}
			return c.divert(s.fd, s.family, to)
		}, nil
	}
	return func() error { return address.connect(s.fd) }, nil
}
