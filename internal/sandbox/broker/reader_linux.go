package broker

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
	"belay/internal/sandbox/rootfs"
)

// readerHandlers answers the calls of commands that may only read. Whatever would reach
// beyond such a command is refused and reported.
func readerHandlers(performed map[uintptr]handler) map[uintptr]handler {
	h := map[uintptr]handler{}
	for _, number := range slices.AppendSeq([]uintptr{
		unix.SYS_SOCKETPAIR, unix.SYS_FLOCK,
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
		unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
		unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR,
	}, maps.Keys(performed)) {
		h[number] = (*call).overstep
	}
	for _, number := range []uintptr{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL} {
		h[number] = (*call).signalSelf
	}
	h[unix.SYS_OPENAT], h[unix.SYS_CONNECT] = (*call).openAsReader, (*call).connectAsReader
	for _, number := range []uintptr{unix.SYS_NEWFSTATAT, unix.SYS_STATX} {
		if performed[number] != nil {
			h[number] = performed[number]
		}
	}
	return h
}

// readerRules let a reader make stream sockets on this machine, which reach nothing until they connect.
func readerRules() []confine.Rule {
	const typeMask = 0xf
	local := []confine.Cond{confine.ArgIs(0, unix.AF_UNIX), confine.ArgMasked(1, typeMask, unix.SOCK_STREAM)}
	return []confine.Rule{
		{Syscall: unix.SYS_SOCKET, If: local, Action: confine.Allow},
		{Syscall: unix.SYS_SOCKETPAIR, If: local, Action: confine.Allow},
		{Syscall: unix.SYS_SOCKET, Action: confine.Notify},
	}
}

func (c *call) overstep() error {
	c.Overstepped(c.command())
	return unix.EPERM
}

// own reports whether the caller's process has this id in the caller's own namespace.
func (c *call) own(pid int) bool { return pid == status(c.tid, "NStgid", 10) }

func (c *call) signalSelf() error {
	if c.own(c.int(0)) {
		return errContinue
	}
	return c.overstep()
}

// connectAsReader tells the C library that no daemon caches names, so that it reads the files itself.
func (c *call) connectAsReader() error {
	a, err := c.address()
	if err != nil || len(a) < 2 {
		return c.overstep()
	}
	name, _ := a.unixName()
	for _, dir := range []string{"/run/nscd/", "/run/systemd/userdb/", "/lib/sss/pipes/"} {
		if strings.HasPrefix(strings.TrimPrefix(name, "/var"), dir) {
			return unix.ENOENT
		}
	}
	return c.overstep()
}

// openAsReader opens the file itself, since a path could change after it was checked.
func (c *call) openAsReader() error {
	const memoryDevices, currentTerminal = 1, 5 << 8
	flags := c.int(2)
	t, err := c.lookUp(c.int(0), c.args[1], lookUpFlags(flags))
	if err != nil {
		return err
	}
	defer t.close()
	p, above, protected := c.protection(&t)
	pid, inProcess := processOf(t.path)
	switch {
	case t.is(unix.S_IFCHR) && t.stat.Rdev == currentTerminal:
		return unix.ENXIO // every shell tries it
	case t.is(unix.S_IFIFO) && t.anonymous():
		return c.openSlowly(&t, flags)
	case t.is(unix.S_IFCHR) && unix.Major(t.stat.Rdev) == memoryDevices && (flags&writeFlags == 0 || t.path == os.DevNull):
	case flags&writeFlags != 0 && t.name == "index.lock":
		return unix.EROFS // git refreshes its index if it can
	case flags&writeFlags != 0:
		return c.overstep()
	case !t.exists(), protected && above && p.Kind == rootfs.Mask:
		return unix.ENOENT
	case t.is(unix.S_IFLNK):
		return unix.ELOOP
	case c.Traps.Perform && !c.readable(&t):
		return c.deny(&t, false, unix.EACCES)
	case c.Hides(c.command(), t.path):
		return unix.EACCES
	case protected && !above && p.Source != "":
		return c.handOpened(p.Source, flags)
	case !t.is(unix.S_IFREG) && !t.is(unix.S_IFDIR), inProcess && !c.own(pid):
		return c.overstep()
	case !strings.HasPrefix(t.path, "/proc/"):
		if info, err := os.Stat(t.handle()); err != nil || !c.MayRead(c.command(), t.path, info) {
			return c.overstep()
		}
	}
	fd, err := unix.Openat(c.descriptors, strconv.Itoa(t.file), reopenFlags(flags), 0)
	if err != nil {
		return err
	}
	return c.hand(fd, flags)
}
