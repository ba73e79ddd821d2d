package confine

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// DropPrivileges empties the calling thread's capability sets and sets
// no_new_privs, so that neither being root nor a setuid program brings any back.
func DropPrivileges() error {
	if err := noNewPrivileges(); err != nil {
		return err
	}
	// EINVAL marks the last capability. EPERM means that the thread may not edit
	// the bounding set, which no_new_privs makes moot.
	for c := uintptr(0); ; c++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) {
			break
		}
		if err != nil {
			return fmt.Errorf("drop capability %d: %w", c, err)
		}
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return nil
}

func noNewPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	return nil
}

func onMainThread() bool { return unix.Gettid() == unix.Getpid() }
