package supervisor

import (
	"slices"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
	"belay/internal/sandbox/rootfs"
)

// filter returns the seccomp filter for the commands of the spawner whose thread calls it.
func filter(profile *Profile, namespaces bool, stdio []int) confine.Filter {
	abi := profile.ABI
	// An old Landlock does not govern truncation. The broker does, and so do read-only
	// mounts, but for a standard file that was opened outside them.
	if profile.Brokered || namespaces && !slices.ContainsFunc(stdio, readOnlyFile) {
		abi = max(abi, confine.ABITruncate)
	}
	rules := confine.Baseline(abi)
	deny := func(call uintptr, conds ...confine.Cond) {
		rules = append(rules, confine.Rule{Syscall: call, If: conds, Action: confine.Errno(unix.EPERM)})
	}

	// A process may read any limit, but keeps its tree's mark and sets only its own.
	rules = append(rules, confine.Rule{Syscall: unix.SYS_PRLIMIT64, If: confine.ArgIsNull(2), Action: confine.Allow})
	deny(unix.SYS_PRLIMIT64, confine.ArgIs(1, unix.RLIMIT_LOCKS))
	deny(unix.SYS_PRLIMIT64, confine.ArgIs(0, 0).Not())
	deny(unix.SYS_SETRLIMIT, confine.ArgIs(0, unix.RLIMIT_LOCKS))

	// Killing the supervisor gains nothing, since every command then ends. This
	// keeps a careless pkill from doing it.
	for _, id := range []int{unix.Getpid(), unix.Gettid()} {
		for _, call := range []uintptr{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO, unix.SYS_PIDFD_OPEN} {
			deny(call, confine.ArgIs(0, uint32(id)))
		}
	}
	if !namespaces && profile.ABI < confine.ABIScopes {
		const everyone = ^uint32(0)
		deny(unix.SYS_KILL, confine.ArgIs(0, everyone))
	}

	// No namespace holds vsock and its like, so only these families are offered.
	families := []uint32{unix.AF_NETLINK}
	if !profile.Offline {
		families = append(families, unix.AF_INET, unix.AF_INET6)
	}
	// With neither a root of its own nor a Landlock that governs them, a Unix
	// socket could reach any server on the host.
	lent := slices.ContainsFunc(profile.Root.Grants, func(g rootfs.Grant) bool { return g.Socket })
	anyUnix := namespaces || profile.ABI >= confine.ABIUnixSockets || lent
	if anyUnix || profile.Brokered {
		families = append(families, unix.AF_UNIX)
	}
	if !anyUnix {
		rules = append(rules, confine.ConnectedPairsOnly())
	}
	return confine.Filter{Rules: append(rules, confine.SocketFamilies(families...)), Default: confine.Allow}
}

func readOnlyFile(fd int) bool {
	var st unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	return err == nil && flags&unix.O_ACCMODE == unix.O_RDONLY && unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFREG
}
