package spawn

import (
	"os"
	"syscall"
)

// The capabilities that a supervisor uses, as numbered in linux/capability.h.
const (
	capDACOverride    = 1
	capSetPCap        = 8
	capNetBindService = 10
	capNetAdmin       = 12
	capSysChroot      = 18
	capSysAdmin       = 21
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
		AmbientCaps: []uintptr{capSysAdmin, capSysChroot, capSetPCap, capDACOverride, capNetAdmin, capNetBindService},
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
	var numbers []int
	for i, c := range text {
		if c < '0' || c > '9' {
			continue
		}
		if len(numbers) == 0 || text[i-1] <= ' ' {
			numbers = append(numbers, 0)
		}
		last := &numbers[len(numbers)-1]
		*last = *last*10 + int(c-'0')
	}
	for ; len(numbers) >= 3; numbers = numbers[3:] {
		ids = append(ids, syscall.SysProcIDMap{ContainerID: numbers[0], HostID: numbers[0], Size: numbers[2]})
	}
	return ids
}
