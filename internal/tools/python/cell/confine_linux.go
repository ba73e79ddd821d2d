package cell

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
)

// startConfined starts the worker from a thread that can read the runtime and
// nothing else. The thread stays until the worker ends, so that the worker dies
// with belay and no sooner.
func (w *worker) startConfined(in *Interpreter) error {
	ruleset, err := runtimeOnly(in)
	if err != nil {
		return err
	}
	defer ruleset.Close()
	first := confine.Filter{Rules: append(confine.Baseline(confine.ABI()), confine.SocketFamilies(unix.AF_UNIX)), Default: confine.Allow}
	w.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	w.kill = func() { _ = w.cmd.Process.Kill() } // fails only if it has ended
	started := make(chan error, 2)
	go func() {
		started <- confine.OnThread(func() error {
			for _, step := range []func() error{confine.DropPrivileges, ruleset.Restrict, first.Install, w.cmd.Start} {
				if err := step(); err != nil {
					return err
				}
			}
			started <- nil
			w.wait()
			return nil
		})
	}()
	return <-started
}

func runtimeOnly(in *Interpreter) (*confine.Ruleset, error) {
	ruleset, err := confine.NewRuleset(confine.ABI(), confine.AbstractSockets|confine.Signals)
	if err != nil {
		return nil, err
	}
	for access, paths := range map[confine.Access][]string{
		confine.Read:                   append(slices.Clone(in.Paths), "/etc/ld.so.cache"),
		confine.Read | confine.Execute: append(slices.Clone(in.Loaders), in.Executable),
	} {
		for _, path := range paths {
			if err := ruleset.Allow(path, access); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, errors.Join(err, ruleset.Close())
			}
		}
	}
	return ruleset, nil
}

// computing lists the calls that touch only the worker's own memory, threads and
// descriptors, or read what Landlock allows.
var computing = []uintptr{
	unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64, unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_LSEEK, unix.SYS_CLOSE,
	unix.SYS_DUP, unix.SYS_DUP3, unix.SYS_PIPE2, unix.SYS_EVENTFD2, unix.SYS_SENDTO, unix.SYS_RECVFROM, unix.SYS_GETSOCKNAME,
	unix.SYS_FSTAT, unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_GETDENTS64, unix.SYS_GETCWD,
	unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_BRK,
	unix.SYS_FUTEX, unix.SYS_SET_ROBUST_LIST, unix.SYS_RSEQ, unix.SYS_SCHED_YIELD, unix.SYS_SCHED_GETAFFINITY,
	unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK, unix.SYS_RESTART_SYSCALL,
	unix.SYS_CLOCK_GETTIME, unix.SYS_CLOCK_GETRES, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_NANOSLEEP, unix.SYS_GETTIMEOFDAY,
	unix.SYS_PPOLL, unix.SYS_PSELECT6, unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT,
	unix.SYS_GETPID, unix.SYS_GETTID, unix.SYS_GETUID, unix.SYS_GETEUID, unix.SYS_GETGID, unix.SYS_GETEGID,
	unix.SYS_GETRANDOM, unix.SYS_GETRUSAGE, unix.SYS_UNAME, unix.SYS_SYSINFO, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
}

// writing holds the flags of an open that could change a file.
const writing = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// lastFilter is what the worker installs once it has started. Whatever is not
// listed fails: exec, fork, sockets, signals to others, and every change to a
// file, including those that Landlock does not govern, such as chmod.
func lastFilter(pid int) ([]byte, error) {
	when := func(call uintptr, conds ...confine.Cond) confine.Rule {
		return confine.Rule{Syscall: call, If: conds, Action: confine.Allow}
	}
	rules := []confine.Rule{
		when(unix.SYS_OPENAT, confine.ArgHasAny(2, writing).Not()),
		when(unix.SYS_CLONE, confine.ArgHasAny(0, unix.CLONE_THREAD)),
		// Its flags are in memory, out of a filter's sight. On ENOSYS libc falls back to clone.
		{Syscall: unix.SYS_CLONE3, Action: confine.Errno(unix.ENOSYS)},
		when(unix.SYS_SOCKETPAIR, confine.ArgIs(0, unix.AF_UNIX), confine.ArgMasked(1, 0xf, unix.SOCK_STREAM)),
		when(unix.SYS_KILL, confine.ArgIs(0, uint32(pid))),
		when(unix.SYS_TGKILL, confine.ArgIs(0, uint32(pid))),
		when(unix.SYS_PRLIMIT64, append(confine.ArgIsNull(2), confine.ArgIs(0, 0))...),
	}
	for _, command := range []uint32{unix.F_GETFD, unix.F_SETFD, unix.F_GETFL, unix.F_SETFL, unix.F_DUPFD_CLOEXEC} {
		rules = append(rules, when(unix.SYS_FCNTL, confine.ArgIs(1, command)))
	}
	const fionbio, fioclex = 0x5421, 0x5451
	rules = append(rules,
		when(unix.SYS_IOCTL, confine.ArgIs(1, fionbio)), when(unix.SYS_IOCTL, confine.ArgIs(1, fioclex)),
		confine.Rule{Syscall: unix.SYS_IOCTL, Action: confine.Errno(unix.ENOTTY)},
	)
	for _, call := range computing {
		rules = append(rules, when(call))
	}
	return confine.Filter{Rules: append(rules, legacy()...), Default: confine.Errno(unix.EPERM)}.Bytes()
}
