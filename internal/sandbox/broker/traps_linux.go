package broker

import (
	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
)

const writeFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// A handler answers a call. See listener.answer for what it returns.
type handler func(*call) error

// handlers returns what answers each trapped call.
func (t Traps) handlers() map[uintptr]handler {
	if t.Reader {
		return readerHandlers(Traps{Perform: true, Signals: true, Stat: t.Stat}.handlers())
	}
	h := map[uintptr]handler{}
	on := func(f handler, numbers ...uintptr) {
		for _, number := range numbers {
			h[number] = f
		}
	}
	if t.Watch {
		on((*call).watch, unix.SYS_OPENAT, unix.SYS_OPENAT2, unix.SYS_UNLINKAT, unix.SYS_RENAMEAT2, unix.SYS_TRUNCATE,
			unix.SYS_MKDIRAT, unix.SYS_SYMLINKAT, unix.SYS_LINKAT)
		on((*call).watchMode, unix.SYS_FCHMODAT2)
	}
	if t.TCP {
		on((*call).connectInNamespace, unix.SYS_CONNECT)
		on((*call).listenInNamespace, unix.SYS_LISTEN)
	}
	if !t.Perform {
		return h
	}
	on((*call).open, unix.SYS_OPENAT)
	on((*call).truncate, unix.SYS_TRUNCATE)
	on((*call).mkdir, unix.SYS_MKDIRAT)
	on((*call).mknod, unix.SYS_MKNODAT)
	on((*call).symlink, unix.SYS_SYMLINKAT)
	on((*call).link, unix.SYS_LINKAT)
	on((*call).unlink, unix.SYS_UNLINKAT)
	on((*call).rename, unix.SYS_RENAMEAT2)
	on((*call).chmod, unix.SYS_FCHMODAT2)
	on((*call).chown, unix.SYS_FCHOWNAT)
	on((*call).setTimes, append(oldTimeCalls(), unix.SYS_UTIMENSAT)...)
	on((*call).setAttribute, unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR)
	on((*call).removeAttribute, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR)
	on((*call).socket, unix.SYS_SOCKET)
	on((*call).bind, unix.SYS_BIND)
	on((*call).listen, unix.SYS_LISTEN)
	on((*call).connect, unix.SYS_CONNECT)
	if t.Stat {
		on((*call).stat, unix.SYS_NEWFSTATAT, unix.SYS_STATX)
	}
	if t.Mirror {
		on((*call).inspect, unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_READLINKAT)
	}
	if t.Inspect {
		on((*call).inspect, unix.SYS_FACCESSAT2)
	}
	if t.Signals {
		on((*call).signal, unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO, unix.SYS_FCNTL)
	}
	return h
}

// An alias is another form of a call. Each argument of the main form is one of its own, or fixed.
type alias struct {
	number, main uintptr
	args         []argument
}

type argument func(own [6]uint64) uint64

func arg(n int) argument { return func(own [6]uint64) uint64 { return own[n] } }

func fixed(value int) argument { return func([6]uint64) uint64 { return uint64(value) } }

func aliases() []alias {
	return append(oldAliases(),
		alias{unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, []argument{arg(0), arg(1), arg(2), arg(3)}},
		alias{unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2, []argument{arg(0), arg(1), arg(2)}},
		alias{unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, []argument{arg(0), arg(1), arg(2)}},
		alias{unix.SYS_FCHMOD, unix.SYS_FCHMODAT2, []argument{arg(0), fixed(0), arg(1), fixed(unix.AT_EMPTY_PATH)}},
		alias{unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, []argument{arg(0), fixed(0), arg(1), arg(2), fixed(unix.AT_EMPTY_PATH)}},
	)
}

func (a alias) rewrite(own [6]uint64) (args [6]uint64) {
	for i, from := range a.args {
		args[i] = from(own)
	}
	return args
}

// Filter returns the compiled seccomp filter that traps the calls. What another filter refuses stays refused.
func (t Traps) Filter() (string, error) {
	program, err := confine.Filter{Rules: t.rules(), Default: confine.Allow}.Bytes()
	return string(program), err
}

func (t Traps) rules() (rules []confine.Rule) {
	add := func(action confine.Action, number uintptr, conds ...confine.Cond) {
		rules = append(rules, confine.Rule{Syscall: number, If: conds, Action: action})
	}
	if t.Reader {
		rules, t.Perform, t.Signals = readerRules(), true, true
	}
	// Once the broker's listener had closed, a new one could let the trapped calls through.
	add(confine.Errno(unix.EBUSY), unix.SYS_SECCOMP, confine.ArgHasAny(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER))
	for _, open := range confine.OpenCalls() {
		// A descriptor that only names a file gives no access to it.
		add(confine.Allow, open.Number, confine.ArgHasAny(open.FlagsArg, unix.O_PATH))
		if !t.Perform {
			add(confine.Allow, open.Number, confine.ArgHasAny(open.FlagsArg, writeFlags).Not())
		}
	}
	if !t.Perform {
		add(confine.Allow, unix.SYS_FCHMOD) // what is open needs no help
	}
	if t.Perform {
		// Programs fall back from these newer forms.
		for _, number := range []uintptr{unix.SYS_OPENAT2, unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTRAT, unix.SYS_FILE_SETATTR} {
			add(confine.Errno(unix.ENOSYS), number)
		}
		const setExtendedFlags = 0x401c5820 // FS_IOC_FSSETXATTR
		for _, request := range []uint32{unix.FS_IOC_SETFLAGS, setExtendedFlags} {
			add(confine.Errno(unix.EOPNOTSUPP), unix.SYS_IOCTL, confine.ArgIs(1, request))
		}
		// A program's own Landlock rules would not bind what the broker does for it, so it must not count on them.
		add(confine.Errno(unix.EOPNOTSUPP), unix.SYS_LANDLOCK_CREATE_RULESET)
		// The broker could not read the paths of a process that hid its memory. The call seems to succeed.
		add(confine.Errno(0), unix.SYS_PRCTL, confine.ArgIs(0, unix.PR_SET_DUMPABLE))
		add(confine.Allow, unix.SYS_SOCKET, confine.ArgIs(0, unix.AF_NETLINK))
		add(confine.Allow, unix.SYS_NEWFSTATAT, confine.ArgHasAny(3, unix.AT_EMPTY_PATH))
		add(confine.Allow, unix.SYS_STATX, confine.ArgHasAny(2, unix.AT_EMPTY_PATH))
	}
	if t.Mirror && !t.Stat && !t.Inspect {
		add(confine.Allow, unix.SYS_NEWFSTATAT, confine.ArgHasAny(3, unix.AT_SYMLINK_NOFOLLOW).Not())
		add(confine.Allow, unix.SYS_STATX, confine.ArgHasAny(2, unix.AT_SYMLINK_NOFOLLOW).Not())
	}
	if t.TCP {
		// TCP Fast Open connects without a connect.
		for number, flagsArg := range map[uintptr]int{unix.SYS_SENDTO: 3, unix.SYS_SENDMSG: 2, unix.SYS_SENDMMSG: 3} {
			add(confine.Errno(unix.EOPNOTSUPP), number, confine.ArgHasAny(flagsArg, unix.MSG_FASTOPEN))
		}
	}
	if t.Signals {
		// These name the receiver in memory, or by a descriptor, where it could be swapped after the check.
		const setSocketOwner = 0x8901 // FIOSETOWN
		add(confine.Errno(unix.ENOSYS), unix.SYS_PIDFD_SEND_SIGNAL)
		add(confine.Errno(unix.EPERM), unix.SYS_FCNTL, confine.ArgIs(1, unix.F_SETOWN_EX))
		add(confine.Errno(unix.EPERM), unix.SYS_IOCTL, confine.ArgIs(1, setSocketOwner))
		add(confine.Errno(unix.EPERM), unix.SYS_IOCTL, confine.ArgIs(1, unix.SIOCSPGRP))
		add(confine.Allow, unix.SYS_FCNTL, confine.ArgIs(1, unix.F_SETOWN).Not())
	}
	handlers := t.handlers()
	for number := range handlers {
		add(confine.Notify, number)
	}
	for _, a := range aliases() {
		if handlers[a.main] != nil {
			add(confine.Notify, a.number)
		}
	}
	return rules
}
