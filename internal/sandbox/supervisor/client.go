package supervisor

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/proctree"
	"belay/internal/sandbox/rootfs"
	"belay/internal/sandbox/spawn"
)

// ErrGone reports that the supervisor has ended, and every command with it.
var ErrGone = errors.New("the sandbox's supervisor ended, and its commands with it")

// patience is how long the supervisor may take over a request before it is killed.
const patience = 30 * time.Second

// A Supervisor is belay's handle on the process. It is safe for concurrent use.
type Supervisor struct {
	// Listeners are the sockets that Options.Listen asked for. The caller closes them.
	Listeners []*os.File

	child   spawn.Child
	family  proctree.Family
	options Options
	line    line
	gone    chan struct{} // closed once no process of the session is left

	order    sync.Mutex // keeps what is sent in step with views and covers
	views    map[*View]int
	lastView int
	covers   *[]rootfs.Cover // not sent yet

	mu      sync.Mutex
	reaping bool // its id may now be another process's
	lastID  uint32
	waiting map[uint32]chan reply // nil once the line is down
	running map[uint32]*Process
}

// Launch starts a supervisor and waits until it is ready.
func Launch(o Options) (*Supervisor, error) {
	child, err := spawn.Start(spawn.Kind{Namespaces: o.Namespaces, OwnNetwork: o.OwnNetwork})
	if _, refused := err.(syscall.Errno); refused && o.Namespaces { //nolint:errorlint // only a bare errno is the fork's
		return nil, fmt.Errorf("create a user namespace: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("start the sandbox's supervisor: %w", err)
	}
	s := &Supervisor{
		child: child, family: proctree.NewFamily(), options: o, gone: make(chan struct{}),
		views: map[*View]int{}, waiting: map[uint32]chan reply{}, running: map[uint32]*Process{},
	}
	// A blocking read wakes sooner than one through the runtime's poller.
	s.line.fd = child.Line
	go s.listen()

	r, err := s.call(request{Op: opHello, Options: &o, Family: s.family})
	if err != nil {
		s.Close()
		return nil, err
	}
	for _, fd := range r.files {
		s.Listeners = append(s.Listeners, os.NewFile(uintptr(fd), "listener"))
	}
	return s, nil
}

// listen hands out replies until the supervisor goes, then cleans up after it.
func (s *Supervisor) listen() {
	for {
		var r reply
		files, err := s.line.receive(&r)
		if err != nil {
			break
		}
		r.files = files
		s.mu.Lock()
		if answer, ok := s.waiting[r.ID]; ok {
			delete(s.waiting, r.ID)
			answer <- r
		} else if p, ok := s.running[r.ID]; ok {
			if p.update(r, nil); r.Empty {
				delete(s.running, r.ID)
			}
		}
		s.mu.Unlock()
	}

	s.signal(syscall.SIGKILL) // in case only the line broke
	s.mu.Lock()
	s.reaping = true
	s.mu.Unlock()
	// When PID 1 has ended, the kernel has emptied its namespace.
	if clean := s.child.Wait(); !clean && !s.options.Namespaces {
		proctree.Tree{Family: s.family}.Kill()
	}
	s.line.sending.Lock()
	s.mu.Lock()
	defer s.mu.Unlock()
	unix.Close(s.line.fd)
	s.line.fd = -1
	s.line.sending.Unlock()
	// Gone goes first: whoever wakes from Wait may start the next command at once,
	// and must not be handed this supervisor for it.
	close(s.gone)
	for _, p := range s.running {
		p.update(reply{Ended: true, Empty: true, Code: 128 + int(syscall.SIGKILL)}, ErrGone)
	}
	s.waiting, s.running = nil, nil
}

func (s *Supervisor) signal(sig syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.reaping {
		_ = syscall.Kill(s.child.PID, sig)
	}
}

// post sends a request. For a start, p is told of what follows the answer.
func (s *Supervisor) post(req request, p *Process, files ...int) (chan reply, error) {
	answer := make(chan reply, 1)
	s.mu.Lock()
	if s.waiting == nil {
		s.mu.Unlock()
		return nil, ErrGone
	}
	s.lastID++
	req.ID = s.lastID
	s.waiting[req.ID] = answer
	if p != nil {
		p.id, s.running[req.ID] = req.ID, p
	}
	s.mu.Unlock()
	err := s.line.send(req, files...)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		<-s.gone
		return nil, ErrGone
	}
	return answer, err
}

func (s *Supervisor) await(answer chan reply) (reply, error) {
	hung := time.AfterFunc(patience, func() { s.signal(syscall.SIGKILL) })
	defer hung.Stop()
	var r reply
	select {
	case r = <-answer:
	case <-s.gone:
		select {
		case r = <-answer:
		default:
			return r, ErrGone
		}
	}
	if r.Moved {
		return r, rootfs.ErrMoved
	} else if r.Error != "" {
		return r, errors.New(r.Error)
	}
	return r, nil
}

func (s *Supervisor) call(req request) (reply, error) {
	answer, err := s.post(req, nil)
	if err != nil {
		return reply{}, err
	}
	return s.await(answer)
}

// SetCovers gives the covers for the commands that start from now on.
func (s *Supervisor) SetCovers(covers []rootfs.Cover) {
	s.order.Lock()
	defer s.order.Unlock()
	s.covers = &covers
}

// Restore mounts again, under running commands, those covers that were there and
// that the host has since knocked off by replacing the file. If that fails, the
// caller must try again or end the commands.
func (s *Supervisor) Restore() error {
	s.order.Lock()
	answer, err := s.post(request{Op: opCover, Covers: s.covers}, nil)
	if err == nil {
		s.covers = nil
	}
	s.order.Unlock()
	if err == nil {
		_, err = s.await(answer)
	}
	return err
}

// Pause stops every running command until resume is called. Pauses may overlap,
// and each holds only the commands that had started before it.
func (s *Supervisor) Pause() (resume func()) {
	paused, _ := s.call(request{Op: opPause})
	return func() { _, _ = s.call(request{Op: opResume, Target: paused.ID}) }
}

// Prepare has a view that is new built in the background, for the Start that
// follows with the same files. A failure is left for that Start to meet. Call done
// after it, or in its place.
func (s *Supervisor) Prepare(view *View, stdio [3]*os.File, terminal bool) (done func()) {
	s.order.Lock()
	defer s.order.Unlock()
	if s.views[view] == 0 {
		req := request{Op: opPrepare, Command: &Command{Terminal: terminal}}
		files := req.attach(stdio)
		_, _ = s.postInView(req, view, nil, files)
	}
	return func() {
		s.order.Lock()
		defer s.order.Unlock()
		if id := s.views[view]; id != 0 && view.Single {
			delete(s.views, view)
			_, _ = s.post(request{Op: opDiscard, ViewID: id}, nil)
		}
	}
}

// postInView sends req with the view's id, and with the view itself on its first
// use. The caller holds s.order.
func (s *Supervisor) postInView(req request, view *View, p *Process, files []int) (chan reply, error) {
	if req.ViewID = s.views[view]; req.ViewID == 0 {
		s.lastView++
		req.View, req.ViewID = view, s.lastView
	}
	answer, err := s.post(req, p, files...)
	if err == nil {
		s.views[view] = req.ViewID
		if view.Single && req.Op == opStart {
			delete(s.views, view)
		}
	}
	return answer, err
}

// attach notes which standard files come with the request, and returns them.
func (req *request) attach(stdio [3]*os.File) (files []int) {
	for i, f := range stdio {
		if req.Files[i] = f != nil; f != nil {
			files = append(files, int(f.Fd()))
		}
	}
	return files
}

// Start runs c in view. A nil file is /dev/null. The error is an *[ExecError] if
// it was the program that failed.
func (s *Supervisor) Start(view *View, c Command, stdio [3]*os.File) (*Process, error) {
	req := request{Op: opStart, Command: &c}
	files := req.attach(stdio)
	p := &Process{supervisor: s, done: make(chan struct{}), empty: make(chan struct{}), stops: make(chan syscall.Signal, 1)}

	s.order.Lock()
	req.Covers = s.covers
	answer, err := s.postInView(req, view, p, files)
	if err == nil {
		s.covers = nil
	}
	s.order.Unlock()

	var r reply
	if err == nil {
		r, err = s.await(answer)
	}
	if r.Errno != 0 {
		err = &ExecError{Name: c.Argv[0], Err: r.Errno}
	}
	if err != nil {
		s.mu.Lock()
		delete(s.running, p.id)
		s.mu.Unlock()
		return nil, err
	}
	p.pid = hostPID(r, s.options.Namespaces)
	closeAll(r.files)
	return p, nil
}

// PID is the supervisor's process id.
func (s *Supervisor) PID() int { return s.child.PID }

// Gone is closed once the supervisor and all of its commands have ended.
func (s *Supervisor) Gone() <-chan struct{} { return s.gone }

// Close ends every command and the supervisor, and waits for that.
func (s *Supervisor) Close() {
	if !s.options.Namespaces {
		s.signal(syscall.SIGCONT)
	}
	if answer, err := s.post(request{Op: opQuit}, nil); err == nil {
		_, _ = s.await(answer)
	}
	<-s.gone
}
