package broker

import (
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/spawn"
)

// borrow copies the TCP socket in the call's first argument, or returns -1. It is for
// the full tier, where the commands' network namespace stands behind any mistake.
func (c *call) borrow() (fd, family int) {
	process, err := unix.PidfdOpen(c.process(), 0)
	if err != nil {
		return -1, 0
	}
	defer unix.Close(process)
	if fd, err = unix.PidfdGetfd(process, c.int(0), 0); err != nil {
		return -1, 0
	}
	family, _ = unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	if kind != unix.SOCK_STREAM || family != unix.AF_INET && family != unix.AF_INET6 || !c.waiting(c.id) {
		unix.Close(fd)
		return -1, 0
	}
	return fd, family
}

func (c *call) connectInNamespace() error {
	a, err := c.address()
	if err != nil {
		return errContinue
	}
	to, isIP := a.ip()
	if !isIP {
		c.missedSocket(a)
		return errContinue
	}
	fd, family := c.borrow()
	if fd < 0 {
		return errContinue
	}
	return c.answerLater(c.id, func() error {
		defer unix.Close(fd)
		if to.Addr().String() == spawn.OwnAddress || c.ownServer(to) {
			return errContinue
		}
		return c.divert(fd, family, to)
	})
}

func (c *call) listenInNamespace() error {
	fd, _ := c.borrow()
	if fd < 0 {
		return errContinue
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Listen(fd, c.int(1)) != nil || unix.Fstat(fd, &st) != nil {
		return errContinue
	}
	c.servers.add(st.Ino)
	c.publish(localAddress(fd))
	return nil
}

// divert connects the caller's socket to the Network in place of to.
func (c *call) divert(fd, family int, to netip.AddrPort) error {
	// A port where nothing listens needs nobody's leave, and programs wait on one for their server to come up.
	if to.Addr().IsLoopback() && !c.Network.Answers(to) && (c.servers.isPublished(to) || listening(os.Getpid(), to) == 0) {
		return unix.ECONNREFUSED
	}
	serve, err := c.Network.Connect(c.ctx, c.command(), to)
	if err != nil {
		return unix.ECONNREFUSED
	}
	front, err := c.listenInside(loopbackLike(to.Addr()))
	var conn net.Conn
	if err == nil {
		conn, err = meet(front, fd, family)
		front.Close()
	}
	if err != nil {
		// The Network may have dialled already, and learns from this that the command has gone.
		ended, other := net.Pipe()
		other.Close()
		conn = ended
	}
	go serve(conn)
	return err
}

// listenInside listens on a free port in the commands' network.
func (s *server) listenInside(host netip.Addr) (*net.TCPListener, error) {
	family, name := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: host.As16()})
	if host.Is4() {
		family, name = unix.AF_INET, &unix.SockaddrInet4{Addr: host.As4()}
	}
	fd, err := s.Socket(family, unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "listener")
	defer file.Close()
	if err = unix.Bind(fd, name); err == nil {
		err = unix.Listen(fd, 8)
	}
	if err != nil {
		return nil, err
	}
	ln, err := net.FileListener(file)
	if err != nil {
		return nil, err
	}
	return ln.(*net.TCPListener), nil
}

// meet connects fd to front, and returns the other end of that very connection.
func meet(front *net.TCPListener, fd, family int) (net.Conn, error) {
	if err := connectTo(fd, family, front.Addr().(*net.TCPAddr).AddrPort()); err != nil && err != unix.EINPROGRESS { //nolint:errorlint // a bare errno
		return nil, err
	}
	_ = front.SetDeadline(time.Now().Add(10 * time.Second))
	for {
		conn, err := front.AcceptTCP()
		if err != nil {
			return nil, unix.ETIMEDOUT
		}
		if peer := conn.RemoteAddr().(*net.TCPAddr).AddrPort(); netip.AddrPortFrom(peer.Addr().Unmap(), peer.Port()) == localAddress(fd) {
			return conn, nil
		}
		conn.Close()
	}
}
