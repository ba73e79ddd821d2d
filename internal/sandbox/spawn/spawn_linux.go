package spawn

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Executable returns a path that starts this very binary, even after the file on
// disk was replaced.
func Executable() (string, error) { return "/proc/self/exe", nil }

// attempts returns the ways to start a supervisor, best first. It leaves belay's
// process group, so that the terminal's signals pass it by.
func attempts(k Kind) []*syscall.SysProcAttr {
	if !k.Namespaces {
		// A stopped supervisor would not see belay go.
		return []*syscall.SysProcAttr{{Setpgid: true, Pdeathsig: syscall.SIGCONT}}
	}
	uid, gid := os.Geteuid(), os.Getegid()
	own := syscall.SysProcAttr{
		Setpgid:     true,
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		// Without these, exec would leave an ordinary user no capabilities.
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE},
	}
	if k.OwnNetwork {
		own.Cloneflags |= syscall.CLONE_NEWNET
	}
	if uid != 0 {
		return []*syscall.SysProcAttr{&own}
	}
	// Root can usually map every id, so that files show their true owners.
	all := own
	uids, _ := os.ReadFile("/proc/self/uid_map")
	gids, _ := os.ReadFile("/proc/self/gid_map")
	all.UidMappings, all.GidMappings = identityMap(uids), identityMap(gids)
	if all.UidMappings == nil || all.GidMappings == nil {
		return []*syscall.SysProcAttr{&own}
	}
	return []*syscall.SysProcAttr{&all, &own}
}

// identityMap maps each id in a process's uid_map or gid_map to itself. The kernel
// writes a range as three numbers: the first id, the first id outside, and the size.
func identityMap(text []byte) (ids []syscall.SysProcIDMap) {
	for line := range strings.Lines(string(text)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ids
}
