package supervisor

import (
	"runtime"
	"slices"
	"syscall"

	"belay/internal/sandbox/proctree"
)

// A Process is a command that has started.
type Process struct {
	supervisor *Supervisor
	broker     func(listener int) error
	id         uint32
	number     uint32
	pid        int
	stops      chan syscall.Signal
	empty      chan struct{}

	done chan struct{} // closed once code and err are set
	code int
	err  error
}

func (p *Process) update(r reply, err error) {
	if r.Stopped != 0 {
		select {
		case p.stops <- r.Stopped:
		default:
		}
	}
	// Empty goes first: whoever wakes on done may ask at once.
	if r.Empty {
		close(p.empty)
	}
	if r.Ended && !closed(p.done) {
		p.code, p.err = r.Code, err
		close(p.done)
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Wait returns the first process's exit status, or 128 plus the signal that ended it.
func (p *Process) Wait() (int, error) {
	<-p.done
	return p.code, p.err
}

// Empty is closed once no process of the command is known to be left. On macOS
// that can be as late as Kill, or the end of the next command.
func (p *Process) Empty() <-chan struct{} { return p.empty }

// Group is the command's process group as belay sees it. It needs Command.Terminal.
func (p *Process) Group() int { return p.pid }

// Stops tells of each signal that stops the first process. It needs Command.Terminal.
func (p *Process) Stops() <-chan syscall.Signal { return p.stops }

// Members returns belay's ids for the command's processes.
func (p *Process) Members() []int {
	tree := proctree.Tree{Family: p.supervisor.family, Number: p.number}
	if runtime.GOOS != "linux" {
		tree.Leader = p.pid
	}
	return slices.DeleteFunc(tree.Members(), func(pid int) bool { return pid == p.supervisor.PID() })
}

// Signal sends sig to the first process, or to its whole group.
func (p *Process) Signal(sig syscall.Signal, group bool) error {
	_, err := p.supervisor.call(request{Op: opSignal, Target: p.id, Signal: sig, Group: group})
	return err
}

// Kill ends the command's whole tree.
func (p *Process) Kill() {
	if !closed(p.empty) {
		// An error means that the supervisor is gone, and the tree with it.
		_, _ = p.supervisor.call(request{Op: opKill, Target: p.id})
	}
}
