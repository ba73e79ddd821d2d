package sealed

import (
	"os"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
)

func command(self string) []string { return []string{self} }

// seal leaves every thread the calls that Go's runtime needs, and the standard files.
func seal() error {
	if err := unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: maxMemory, Max: maxMemory}); err != nil {
		return err
	}
	rules := []confine.Rule{
		{Syscall: unix.SYS_CLONE, If: []confine.Cond{confine.ArgHasAny(0, unix.CLONE_THREAD)}, Action: confine.Allow},
		{Syscall: unix.SYS_CLONE3, Action: confine.Errno(unix.ENOSYS)},
		{Syscall: unix.SYS_TGKILL, If: []confine.Cond{confine.ArgIs(0, uint32(os.Getpid()))}, Action: confine.Allow},
	}
	for _, call := range []uintptr{
		unix.SYS_READ, unix.SYS_WRITE, unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_FUTEX,
		unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK, unix.SYS_RESTART_SYSCALL,
		unix.SYS_NANOSLEEP, unix.SYS_CLOCK_GETTIME, unix.SYS_SCHED_YIELD, unix.SYS_GETPID, unix.SYS_GETTID, unix.SYS_GETRANDOM,
		unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT, unix.SYS_EVENTFD2, unix.SYS_SET_ROBUST_LIST, unix.SYS_RSEQ,
		unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
	} {
		rules = append(rules, confine.Rule{Syscall: call, Action: confine.Allow})
	}
	return confine.Filter{Rules: rules, Default: confine.Errno(unix.EPERM)}.InstallEverywhere()
}
