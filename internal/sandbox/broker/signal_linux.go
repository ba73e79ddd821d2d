package broker

import (
	"errors"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/proctree"
)

// signal continues a signal whose receivers are all processes of the session. They are
// named in registers, which the caller cannot change any more.
func (c *call) signal() error {
	receiver := c.int(0)
	switch c.number {
	case unix.SYS_FCNTL: // F_SETOWN names who gets SIGIO
		if receiver = c.int(2); receiver == 0 {
			return errContinue
		}
	case unix.SYS_TGKILL, unix.SYS_RT_TGSIGQUEUEINFO:
		receiver = c.int(1)
	}
	if receiver == 0 {
		group, err := unix.Getpgid(c.tid)
		if err != nil {
			return err
		}
		receiver = -group
	}
	receivers := []int{receiver}
	if receiver < 0 {
		receivers = proctree.Group(-receiver)
	}
	for _, pid := range receivers {
		if threadOf(c.Supervisor, pid) || c.Family.Number(pid) == 0 && !errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			return unix.EPERM
		}
	}
	if receiver == -1 {
		return unix.EPERM
	}
	return errContinue
}
