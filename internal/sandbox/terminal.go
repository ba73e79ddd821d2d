package sandbox

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"belay/internal/sandbox/supervisor"
)

// A terminalJob makes a command and belay look like one job to the user's shell.
//
// The command needs a process group of its own: in belay's it could signal belay
// and the rest of the pipeline. So belay lends it the terminal, and stops when it
// stops. A nil terminalJob stands for having no terminal.
type terminalJob struct {
	tty         *os.File
	interactive bool // its input and output are both the terminal
	lent        bool // the terminal was last given to the command
	quit, done  chan struct{}
}

func newTerminalJob(stdio [3]*os.File) *terminalJob {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	j := &terminalJob{tty: tty, quit: make(chan struct{})}
	if stdio[0] != nil && stdio[1] != nil && term.IsTerminal(int(stdio[1].Fd())) {
		// This works only on the controlling terminal.
		_, err := unix.IoctlGetInt(int(stdio[0].Fd()), unix.TIOCGPGRP)
		j.interactive = err == nil
	}
	return j
}

// startsInFront reports whether the command takes the terminal at once. In a
// pipeline another program may need it, so there the command has to ask, by using it.
func (j *terminalJob) startsInFront() bool {
	if j == nil {
		return false
	}
	j.lent = j.interactive && j.front() == syscall.Getpgrp()
	return j.lent
}

func (j *terminalJob) front() int {
	group, _ := unix.IoctlGetInt(int(j.tty.Fd()), unix.TIOCGPGRP)
	return int(int32(group))
}

func (j *terminalJob) give(group int) {
	// From the background this would stop belay.
	withoutTTOU(func() { _ = unix.IoctlSetPointerInt(int(j.tty.Fd()), unix.TIOCSPGRP, group) })
}

func (j *terminalJob) takeBack() {
	if j.lent {
		j.give(syscall.Getpgrp())
		j.lent = false
	}
}

// follow keeps belay and p in step until close.
func (j *terminalJob) follow(p *supervisor.Process) {
	if j == nil {
		return
	}
	j.done = make(chan struct{})
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, unix.SIGWINCH)
	if !j.interactive {
		// Ctrl-Z comes to belay's group for as long as that has the terminal.
		signal.Notify(signals, unix.SIGTSTP)
	}
	go func() {
		defer close(j.done)
		defer signal.Stop(signals)
		for {
			select {
			case <-j.quit:
				return
			case sig := <-signals:
				_ = p.Signal(sig.(syscall.Signal), true)
			case sig := <-p.Stops():
				j.stopped(p, sig)
			}
		}
	}()
}

func (j *terminalJob) stopped(p *supervisor.Process, sig syscall.Signal) {
	needsTerminal := sig == unix.SIGTTIN || sig == unix.SIGTTOU
	if !needsTerminal || j.front() != syscall.Getpgrp() {
		j.takeBack()
		j.suspend()
	}
	if (needsTerminal || j.interactive) && j.front() == syscall.Getpgrp() {
		j.give(p.Group())
		j.lent = true
	}
	_ = p.Signal(unix.SIGCONT, true)
}

// suspend stops belay's process group, as the terminal would have, and returns
// once the shell has continued it.
func (j *terminalJob) suspend() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	sig := unix.SIGTSTP
	if !j.interactive {
		sig = unix.SIGTTIN // belay catches the other
	}
	// Unlike SIGSTOP, these are dropped where no shell could continue the group.
	_ = unix.Kill(0, sig)
	select {
	case <-continued:
	case <-time.After(time.Second):
	}
}

func (j *terminalJob) close() {
	if j == nil {
		return
	}
	close(j.quit)
	if j.done != nil {
		<-j.done
	}
	j.takeBack()
	j.tty.Close()
}
