package cell

import (
	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
)

// legacy allows the older spellings, which only amd64 has, of calls in lastFilter.
func legacy() []confine.Rule {
	rules := []confine.Rule{{Syscall: unix.SYS_OPEN, If: []confine.Cond{confine.ArgHasAny(1, writing).Not()}, Action: confine.Allow}}
	for _, call := range []uintptr{
		unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_POLL, unix.SYS_SELECT, unix.SYS_EPOLL_WAIT, unix.SYS_PIPE, unix.SYS_DUP2, unix.SYS_TIME,
	} {
		rules = append(rules, confine.Rule{Syscall: call, Action: confine.Allow})
	}
	return rules
}
