package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
)

// filtered are calls that the filter must refuse whatever their arguments. With
// none, the kernel itself would answer each with another error than EPERM, or act.
var filtered = map[string]uintptr{
	"setns": unix.SYS_SETNS, "unshare": unix.SYS_UNSHARE, "mount": unix.SYS_MOUNT, "umount2": unix.SYS_UMOUNT2,
	"open_tree": unix.SYS_OPEN_TREE, "io_uring_setup": unix.SYS_IO_URING_SETUP, "keyctl": unix.SYS_KEYCTL,
	"getpid": unix.SYS_GETPID, "msgctl": unix.SYS_MSGCTL,
}

func systemProbe(name string, args []string) error {
	number := func() int { n, _ := strconv.Atoi(args[0]); return n }
	switch name {
	case "call":
		if _, _, errno := unix.Syscall6(filtered[args[0]], 0, 0, 0, 0, 0, 0); errno == unix.EPERM {
			return errno
		}
		return nil
	case "userns":
		return (&exec.Cmd{Path: "/bin/true", SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}}).Run()
	case "trace": // PID, without stopping it
		return unix.PtraceSeize(number())
	case "trace-parent": // each thread, since one of them shares the command's domain
		threads, _ := os.ReadDir("/proc/" + args[0] + "/task")
		for _, thread := range threads {
			if id, _ := strconv.Atoi(thread.Name()); unix.PtraceSeize(id) == nil {
				return nil
			}
		}
		return unix.EPERM
	case "trace-child":
		runtime.LockOSThread()
		child := exec.Command("sleep", "1000")
		if err := child.Start(); err != nil {
			return err
		}
		return errors.Join(unix.PtraceSeize(child.Process.Pid), child.Process.Kill())
	case "limit": // PID: set a limit to what it is
		var limit unix.Rlimit
		_ = unix.Prlimit(number(), unix.RLIMIT_CORE, nil, &limit)
		return unix.Prlimit(number(), unix.RLIMIT_CORE, &limit, nil)
	case "pty", "type":
		_, tty, err := pty.Open()
		if err != nil || name == "pty" {
			return err
		}
		// Setting a terminal's line discipline to the one that it has needs no
		// privilege. The filter must ignore the high bits, as the kernel does.
		var discipline int32
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, tty.Fd(), 1<<32|unix.TIOCSETD, uintptr(unsafe.Pointer(&discipline))); errno != unix.EPERM {
			return nil
		}
		// On what is no terminal, only the filter answers EPERM.
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, 1, unix.TIOCSTI, 0); errno != unix.EPERM {
			return nil
		}
		return unix.EPERM
	case "socket": // FAMILY: make one, and connect it to nothing
		if _, err := unix.Socket(number(), unix.SOCK_DGRAM, 0); errors.Is(err, unix.EACCES) {
			return err
		}
		return nil
	case "pair": // TYPE
		_, err := unix.Socketpair(unix.AF_UNIX, number(), 0)
		return err
	case "truncate":
		return unix.Truncate(args[0], 0)
	case "open-truncating":
		_, err := unix.Open(args[0], unix.O_RDONLY|unix.O_TRUNC, 0)
		return err
	case "without":
		return without(args[0], args[1:])
	case "session":
		return session(args[0], args[1])
	}
	return brokerProbe(name, args)
}

// without runs the test binary again as on a kernel that lacks a feature.
func without(feature string, args []string) error {
	runtime.LockOSThread()
	rule := confine.Rule{Syscall: unix.SYS_LANDLOCK_CREATE_RULESET, Action: confine.Errno(unix.ENOSYS)}
	switch feature {
	case "namespaces":
		rule = confine.Rule{Syscall: unix.SYS_CLONE, If: []confine.Cond{confine.ArgHasAny(0, unix.CLONE_NEWUSER)}, Action: confine.Errno(unix.EPERM)}
	case "mounts": // as under Ubuntu's AppArmor rule: the namespace is made, but gives no rights
		rule = confine.Deny(unix.SYS_MOUNT)[0]
	case "seccomp":
		rule = confine.Rule{Syscall: unix.SYS_SECCOMP, Action: confine.Errno(unix.ENOSYS)}
	}
	if err := (confine.Filter{Rules: []confine.Rule{rule}, Default: confine.Allow}).Install(); err != nil {
		return err
	}
	return fmt.Errorf("exec: %w", unix.Exec(os.Args[0], append([]string{os.Args[0], "probe"}, args...), os.Environ()))
}
