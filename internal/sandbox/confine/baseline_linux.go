package confine

import "golang.org/x/sys/unix"

// Deny returns rules that make each of the calls fail with EPERM.
func Deny(calls ...uintptr) []Rule {
	rules := make([]Rule, len(calls))
	for i, call := range calls {
		rules[i] = Rule{Syscall: call, Action: Errno(unix.EPERM)}
	}
	return rules
}

// Baseline returns the rules that every confined process needs beside a Landlock
// ruleset of the given ABI: they close the doors that Landlock does not govern.
func Baseline(abi int) []Rule {
	rules := Deny(
		// Mounts and namespaces could uncover a masked file.
		unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT,
		unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_MOVE_MOUNT, unix.SYS_MOUNT_SETATTR,
		unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK,
		unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_OPEN_BY_HANDLE_AT,
		// io_uring acts without making the calls that this filter sees.
		unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
		// The user's keyrings hold tickets and passwords.
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
		// These watch the machine, or are the usual way into a kernel bug.
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
	)
	const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
	denied, absent := Errno(unix.EPERM), Errno(unix.ENOSYS)
	rules = append(rules,
		Rule{unix.SYS_CLONE, []Cond{ArgHasAny(0, namespaces)}, denied},
		// clone3 keeps its flags in memory, out of a filter's sight. On ENOSYS
		// the C library falls back to clone.
		Rule{unix.SYS_CLONE3, nil, absent},
		// Typing into the terminal would run a command in the user's shell.
		Rule{unix.SYS_IOCTL, []Cond{ArgIs(1, unix.TIOCSTI)}, denied},
		Rule{unix.SYS_IOCTL, []Cond{ArgIs(1, unix.TIOCLINUX)}, denied},
		Rule{unix.SYS_IOCTL, []Cond{ArgIs(1, unix.TIOCSETD)}, denied},
	)
	if abi < ABITruncate {
		// Opening for writing is governed. These empty a file without doing so.
		for _, open := range OpenCalls() {
			for _, mode := range []uint32{unix.O_RDONLY, unix.O_ACCMODE} {
				truncates := ArgMasked(open.FlagsArg, unix.O_ACCMODE|unix.O_TRUNC, mode|unix.O_TRUNC)
				rules = append(rules, Rule{open.Number, []Cond{truncates}, denied})
			}
		}
		rules = append(rules, Rule{unix.SYS_TRUNCATE, nil, denied}, Rule{unix.SYS_OPENAT2, nil, absent})
	}
	return rules
}

// SocketFamilies returns a rule under which socket fails with EACCES for every
// address family but those given.
func SocketFamilies(families ...uint32) Rule {
	rule := Rule{Syscall: unix.SYS_SOCKET, Action: Errno(unix.EACCES)}
	for _, family := range families {
		rule.If = append(rule.If, ArgIs(0, family).Not())
	}
	return rule
}

// ConnectedPairsOnly returns a rule that refuses datagram socket pairs, which,
// unlike the other kinds, can send to any socket that has a name.
func ConnectedPairsOnly() Rule {
	const typeMask = 0xf
	return Rule{unix.SYS_SOCKETPAIR, []Cond{
		ArgMasked(1, typeMask, unix.SOCK_STREAM).Not(),
		ArgMasked(1, typeMask, unix.SOCK_SEQPACKET).Not(),
	}, Errno(unix.EACCES)}
}

// An OpenCall is a call that opens a file by its path, and has its flags in a register.
type OpenCall struct {
	Number   uintptr
	FlagsArg int
}
