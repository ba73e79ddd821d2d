package broker

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An address is a copy of the struct sockaddr that a call names.
type address []byte

func (c *call) address() (address, error) {
	size := c.int(2)
	if size < 2 || size > unix.SizeofSockaddrAny+16 {
		return nil, unix.EINVAL
	}
	a := make(address, size)
	return a, c.read(c.args[1], a)
}

func (a address) family() int { return int(binary.NativeEndian.Uint16(a)) }

// ip returns an IP address as the kernel would route it: no address at all means this machine.
func (a address) ip() (netip.AddrPort, bool) {
	var host netip.Addr
	switch {
	case a.family() == unix.AF_INET && len(a) >= unix.SizeofSockaddrInet4:
		host = netip.AddrFrom4([4]byte(a[4:8]))
	case a.family() == unix.AF_INET6 && len(a) >= 24:
		host = netip.AddrFrom16([16]byte(a[8:24])).Unmap()
	default:
		return netip.AddrPort{}, false
	}
	if host.IsUnspecified() {
		host = loopbackLike(host)
	}
	return netip.AddrPortFrom(host, binary.BigEndian.Uint16(a[2:])), true
}

func loopbackLike(host netip.Addr) netip.Addr {
	if host.Is4() {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}

func (a address) call(number uintptr, fd int) error {
	if _, _, errno := unix.Syscall(number, uintptr(fd), uintptr(unsafe.Pointer(&a[0])), uintptr(len(a))); errno != 0 {
		return errno
	}
	return nil
}

func (a address) connect(fd int) error { return a.call(unix.SYS_CONNECT, fd) }

// connectTo connects a socket of the given family, which may be IPv6 for an IPv4 address.
func connectTo(fd, family int, to netip.AddrPort) error {
	var name unix.Sockaddr = &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
	if family == unix.AF_INET && to.Addr().Is4() {
		name = &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	for {
		if err := unix.Connect(fd, name); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// localAddress returns what a socket is bound to.
func localAddress(fd int) netip.AddrPort {
	switch name, _ := unix.Getsockname(fd); name := name.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(name.Addr), uint16(name.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(name.Addr).Unmap(), uint16(name.Port))
	}
	return netip.AddrPort{}
}
