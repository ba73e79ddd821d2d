package supervisor

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/rootfs"
)

const receiveFlags = unix.MSG_CMSG_CLOEXEC

// prepare sets the supervisor up and returns the listeners that o asks for.
func prepare(o Options) (listeners []int, err error) {
	// A spawner's thread shares a Landlock domain with its commands and memory with
	// the supervisor. This is what keeps them from tracing it.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("protect the supervisor's memory: %w", err)
	}
	if !o.Namespaces {
		return nil, nil
	}
	if os.Getpid() != 1 {
		return nil, errors.New("the supervisor is not in a PID namespace of its own")
	}
	if err := rootfs.Prepare(); err != nil || !o.OwnNetwork {
		return nil, err
	}
	if err := RaiseLoopback(); err != nil {
		return nil, fmt.Errorf("bring up a private loopback: %w", err)
	}
	if o.Online {
		_ = addLink() // on a kernel with no bridges, connections work all the same
	}
	for _, address := range o.Listen {
		fd, err := listen(address)
		if err != nil {
			return listeners, fmt.Errorf("listen on %s in the sandbox: %w", address, err)
		}
		listeners = append(listeners, fd)
	}
	return listeners, nil
}

// RaiseLoopback brings up the loopback interface, which is down in a new network namespace.
func RaiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

func listen(address string) (int, error) {
	at, err := netip.ParseAddrPort(address)
	if err != nil {
		return -1, err
	}
	family, name := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())})
	if at.Addr().Is4() {
		family, name = unix.AF_INET, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	if err = unix.Bind(fd, name); err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		unix.Close(fd)
	}
	return fd, err
}

// dieWithParent covers the first process of a command if belay and the
// supervisor are killed together.
func dieWithParent(sys *syscall.SysProcAttr) { sys.Pdeathsig = unix.SIGKILL }

// childless reports that the process has no child, running or dead.
func childless() bool {
	var info unix.Siginfo
	return errors.Is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD)
}

// pidFiles returns a descriptor by which belay can learn its own name for pid.
func pidFiles(pid int) []int {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil
	}
	return []int{fd}
}

// hostPID returns belay's id for the process that r reports, or 0.
func hostPID(r reply, namespaces bool) int {
	if !namespaces {
		return r.PID
	}
	if len(r.files) == 0 {
		return 0
	}
	info, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(r.files[0]))
	_, rest, _ := strings.Cut(string(info), "\nPid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	pid, _ := strconv.Atoi(number)
	return max(pid, 0)
}
