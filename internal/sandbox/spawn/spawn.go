// Package spawn starts the supervisor's process, which then waits for its orders.
package spawn

import (
	"os"
	"syscall"
)

// Name is the argv[0] under which the binary is a supervisor.
const Name = "belay-supervisor"

// OwnAddress is what a supervisor's own network has beside loopback. RFC 7600 sets it aside as a dummy.
const OwnAddress = "192.0.0.8"

// A Kind says which namespaces a supervisor has to itself.
type Kind struct {
	Namespaces bool // user, mount, PID and IPC
	OwnNetwork bool // with Namespaces: a network with no way out
}

// A Child is a supervisor that has been told nothing. It exits when Line closes.
// Its owner closes Line and waits for it.
type Child struct {
	PID  int
	Line int // a blocking stream socket, which is the child's descriptor 3
}

// Wait reaps the child, and reports whether it exited with status 0.
func (c Child) Wait() bool {
	var status syscall.WaitStatus
	for {
		if _, err := syscall.Wait4(c.PID, &status, 0, nil); err != syscall.EINTR {
			return err == nil && status.Exited() && status.ExitStatus() == 0
		}
	}
}

// Start returns a new supervisor. If the kernel refuses to make the process, the
// error is a bare errno.
func Start(k Kind) (c Child, err error) {
	self, err := Executable()
	if err != nil {
		return c, err
	}
	null, err := syscall.Open(os.DevNull, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return c, &os.PathError{Op: "open", Path: os.DevNull, Err: err}
	}
	defer syscall.Close(null)
	ends, err := Socketpair()
	if err != nil {
		return c, err
	}
	defer syscall.Close(ends[1])
	attr := syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{"GOMAXPROCS=2", "GODEBUG=containermaxprocs=0"}, // it need not look for its cgroup
		Files: []uintptr{uintptr(null), uintptr(null), uintptr(null), uintptr(ends[1])},
	}
	for _, attr.Sys = range attempts(k) {
		// os.StartProcess would first fork a child to try out pidfds.
		if c.PID, err = syscall.ForkExec(self, []string{Name}, &attr); err == nil {
			c.Line = ends[0]
			return c, nil
		}
	}
	syscall.Close(ends[0])
	return Child{}, err
}

// Socketpair returns two connected stream sockets that no child inherits.
func Socketpair() ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return ends, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return ends, nil
}
