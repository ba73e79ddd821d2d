package sandbox

import (
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
)

// brokerProbe makes the calls with which a command might get around the broker.
func brokerProbe(name string, args []string) error {
	switch name {
	case "race": // CALL ALLOWED DENIED
		race(args[0], args[1], args[2])
		return nil
	case "reopen":
		fd, err := unix.Open(args[0], unix.O_PATH, 0)
		if err != nil {
			return err
		}
		text, err := os.ReadFile(fmt.Sprint("/proc/self/fd/", fd))
		fmt.Print(string(text))
		return err
	case "reserve":
		_, err := unix.Mmap(-1, 0, 64<<30, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
		time.Sleep(300 * time.Millisecond)
		return err
	case "rename":
		return os.Rename(args[0], args[1])
	case "listener":
		program, _ := confine.Filter{Default: confine.Allow}.Bytes()
		_, err := confine.Listen(program)
		return err
	case "fastopen", "datagram":
		kind, flags := unix.SOCK_STREAM, unix.MSG_FASTOPEN
		if name == "datagram" {
			kind, flags = unix.SOCK_DGRAM, 0
		}
		fd, err := unix.Socket(unix.AF_INET, kind, 0)
		if to := netip.MustParseAddrPort(args[0]); err == nil {
			err = unix.Sendto(fd, []byte("sent"), flags, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())})
		}
		return err
	case "contained": // run the tests that args select
		runtime.LockOSThread()
		rules := append(confine.Baseline(confine.ABITruncate), confine.Deny(unix.SYS_PIDFD_GETFD, unix.SYS_KCMP, unix.SYS_PROCESS_MADVISE, unix.SYS_FANOTIFY_INIT)...)
		if err := (confine.Filter{Rules: rules, Default: confine.Allow}).Install(); err != nil {
			return err
		}
		return unix.Exec(os.Args[0], append(os.Args[:1:1], args...), os.Environ())
	}
	return errNoSuchProbe
}

// race repeats a call while another thread keeps changing its argument, and prints all that it could read.
func race(call, allowed, denied string) {
	forms := [2][]byte{[]byte(allowed + "\x00"), []byte(denied + "\x00")}
	if call == "connect" {
		for i, text := range []string{allowed, denied} {
			to := netip.MustParseAddrPort(text)
			forms[i] = append([]byte{unix.AF_INET, 0, byte(to.Port() >> 8), byte(to.Port())}, to.Addr().AsSlice()...)
		}
	}
	// Memory that the race detector does not watch.
	shared, _ := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	go func() {
		for i := 0; ; i++ {
			copy(shared, forms[i%2])
		}
	}()
	here, argument, read := unix.AT_FDCWD, uintptr(unsafe.Pointer(&shared[0])), map[string]bool{}
	// On one emulated core the other thread leaves this one little time.
	for i, began := 0, time.Now(); i < 40 || i < 400 && time.Since(began) < 3*time.Second; i++ {
		fd, errno := ^uintptr(0), unix.EBADF
		switch call {
		case "read":
			fd, _, errno = unix.Syscall(unix.SYS_OPENAT, uintptr(here), argument, unix.O_RDONLY)
		case "write":
			fd, _, errno = unix.Syscall6(unix.SYS_OPENAT, uintptr(here), argument, unix.O_RDWR|unix.O_CREAT|unix.O_TRUNC, 0o600, 0, 0)
		case "chmod":
			_, _, _ = unix.Syscall(unix.SYS_FCHMODAT, uintptr(here), argument, 0o755)
		case "remove":
			_ = os.WriteFile(allowed, nil, 0o600)
			_, _, _ = unix.Syscall(unix.SYS_UNLINKAT, uintptr(here), argument, 0)
		case "connect":
			fd, _, _ = unix.Syscall(unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM, 0)
			_, _, errno = unix.Syscall(unix.SYS_CONNECT, fd, argument, unix.SizeofSockaddrInet4)
		}
		if buf := make([]byte, 100); errno == 0 {
			n, _ := unix.Read(int(fd), buf)
			read[string(buf[:max(n, 0)])] = true
		}
		unix.Close(int(fd))
	}
	fmt.Println(read)
}
