package supervisor

import (
	"errors"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/spawn"
)

const leastIPv6MTU = 1280

// addLink gives the network a link that leads nowhere. With loopback alone, Chromium tells
// pages that they are offline, and Yarn warns of it. A bridge with no ports is the one
// kind of link that needs no netlink.
func addLink() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("eth0")
	if err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCBRADDBR, uintptr(unsafe.Pointer(request))); errno != 0 { //nolint:gosec // it starts with the name
		return errno
	}
	err = errors.Join(
		request.SetInet4Addr(netip.MustParseAddr(spawn.OwnAddress).AsSlice()), unix.IoctlIfreq(fd, unix.SIOCSIFADDR, request),
		request.SetInet4Addr([]byte{255, 255, 255, 255}), unix.IoctlIfreq(fd, unix.SIOCSIFNETMASK, request),
	)
	// A link too small for IPv6 gets no such address. That would arrive a second or two from
	// now, and Chromium drops its requests when an address changes.
	request.SetUint32(leastIPv6MTU - 1)
	err = errors.Join(err, unix.IoctlIfreq(fd, unix.SIOCSIFMTU, request), addIPv6())
	request.SetUint16(unix.IFF_UP | unix.IFF_RUNNING)
	return errors.Join(err, unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request))
}

// addIPv6 gives loopback a second address, which is ready at once. With ::1 alone, resolvers
// leave IPv6 out of their answers, so a client would miss a server on that localhost.
func addIPv6() error {
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request := struct { // in6_ifreq; loopback is always link 1
		address      [16]byte
		prefix, link uint32
	}{netip.MustParseAddr("fe80::1").As16(), 64, 1}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCSIFADDR, uintptr(unsafe.Pointer(&request))); errno != 0 { //nolint:gosec // the kernel's layout
		return errno
	}
	return nil
}
