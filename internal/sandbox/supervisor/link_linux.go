package supervisor

import (
	"errors"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/spawn"
)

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
	request.SetUint16(unix.IFF_UP | unix.IFF_RUNNING)
	return errors.Join(err, unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request))
}
