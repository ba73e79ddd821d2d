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

	order       sync.Mutex // keeps what is sent in step with profiles and protections
	profiles    map[*Profile]int
	lastProfile int
	protections *[]rootfs.Protection // not sent yet

	mu      sync.Mutex
	reaping bool // its id may now be another process's
	lastID  uint32
	waiting map[uint32]chan reply // nil once the line is down
	running map[uint32]*Process
}

// Launch starts a supervisor and waits until it is ready.
func Launch(o Options) (*Supervisor, error) {
	child, err := spawn.Start(o.Kind)
	if _, refused := err.(syscall.Errno); refused && o.Namespaces { //nolint:errorlint // only a bare errno is the fork's
		return nil, fmt.Errorf("create a user namespace: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("start the sandbox's supervisor: %w", err)
	}
	s := &Supervisor{
		child: child, family: proctree.NewFamily(), options: o, gone: make(chan struct{}),
		profiles: map[*Profile]int{}, waiting: map[uint32]chan reply{}, running: map[uint32]*Process{},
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
		if r.Listener {
			if len(files) != 1 || s.running[r.ID].broker(files[0]) != nil {
				s.mu.Unlock()
				break // no command may run without its broker
			}
		} else if answer, ok := s.waiting[r.ID]; ok {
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

// SetProtections gives the protections for the commands that start from now on.
func (s *Supervisor) SetProtections(protections []rootfs.Protection) {
	s.order.Lock()
	defer s.order.Unlock()
	s.protections = &protections
}

// Restore mounts again, under running commands, those protections that were there and
// that the host has since knocked off by replacing the file. If that fails, the
// caller must try again or end the commands.
func (s *Supervisor) Restore() error {
	s.order.Lock()
	answer, err := s.post(request{Op: opRestore, Protections: s.protections}, nil)
	if err == nil {
		s.protections = nil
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

// attach notes which standard files come with the request, and returns them.
func (req *request) attach(stdio [3]*os.File) (files []int) {
	for i, f := range stdio {
		if req.Files[i] = f != nil; f != nil {
			files = append(files, int(f.Fd()))
		}
	}
	return files
}

// Start runs c in profile. A nil file is /dev/null. The error is an *[ExecError] if
// it was the program that failed. broker is given the listener for the profile's
// traps whenever there is a new one, and must not call the Supervisor before it returns.
func (s *Supervisor) Start(profile *Profile, c Command, stdio [3]*os.File, broker func(listener int) error) (*Process, error) {
	req := request{Op: opStart, Command: &c}
	files := req.attach(stdio)
	p := &Process{supervisor: s, broker: broker, number: c.Number, done: make(chan struct{}), empty: make(chan struct{}), stops: make(chan syscall.Signal, 1)}

	s.order.Lock()
	req.Protections = s.protections
	// A profile is sent once, and then known by its id.
	if req.ProfileID = s.profiles[profile]; req.ProfileID == 0 {
		s.lastProfile++
		req.Profile, req.ProfileID = profile, s.lastProfile
	}
	answer, err := s.post(req, p, files...)
	if err == nil {
		s.protections = nil
		if !profile.Single {
			s.profiles[profile] = req.ProfileID
		}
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

// Retire says that no more commands will start in profile.
func (s *Supervisor) Retire(profile *Profile) {
	s.order.Lock()
	defer s.order.Unlock()
	if id := s.profiles[profile]; id != 0 {
		delete(s.profiles, profile)
		_, _ = s.post(request{Op: opRetire, ProfileID: id}, nil)
	}
}

// Socket makes a socket in the commands' network.
func (s *Supervisor) Socket(domain, kind int) (int, error) {
	r, err := s.call(request{Op: opSocket, Domain: domain, Kind: kind})
	if err == nil && len(r.files) == 0 {
		err = syscall.EMFILE
	}
	if err != nil {
		return -1, err
	}
	return r.files[0], nil
}

// Family is the mark that its commands share.
func (s *Supervisor) Family() proctree.Family { return s.family }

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
