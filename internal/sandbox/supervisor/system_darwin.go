package supervisor

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/rootfs"
)

// On macOS the supervisor only starts and ends commands. Seatbelt confines them,
// by sandbox-exec at the front of their arguments.

const receiveFlags = 0

func prepare(o Options) ([]int, error) {
	if o.Namespaces {
		return nil, errors.ErrUnsupported
	}
	return nil, nil
}

func listenForCalls(string) (int, error) { return -1, errors.ErrUnsupported }

func dieWithParent(*syscall.SysProcAttr) {}

// childless reports that the process has no child, running or dead.
func childless() bool {
	list, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	self := int32(os.Getpid())
	for i := range list {
		if list[i].Eproc.Ppid == self {
			return false
		}
	}
	return err == nil
}

func pidFiles(int) []int { return nil }

func hostPID(r reply, _ bool) int { return r.PID }

type confinement struct{}

func (*confinement) close() {}

func (*confinement) outdated() bool { return false }

func (*spawner) confine(bool, []int) error { return errors.ErrUnsupported }

func (*spawner) protect([]rootfs.Protection, int) error { return nil }

func (*spawner) restore([]rootfs.Protection, int) error { return nil }

func (*spawner) hasUnwanted([]rootfs.Protection, int) bool { return false }

func mountCaches(*Profile) {}

func unmountCaches(string) {}
