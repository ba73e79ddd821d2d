package supervisor

import (
	"errors"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/proctree"
	"belay/internal/sandbox/rootfs"
	"belay/internal/sandbox/spawn"
)

// The supervisor is this binary under another name. Taking over here skips the rest
// of the binary's initialisation, and makes each test binary its own supervisor. It also
// keeps the main goroutine on the main thread, which is therefore never confined.
func init() {
	if len(os.Args) == 1 && os.Args[0] == spawn.Name {
		s := &server{line: line{fd: 3}, spawners: map[int]*spawner{}, profiles: map[int]*Profile{}, trees: map[uint32]*tree{}, pauses: map[uint32][]*tree{}}
		s.spawned.L = &s.mu
		s.serve()
	}
}

type server struct {
	line    line
	options Options
	family  proctree.Family
	adopts  bool // orphans become its children

	// Holding mu also holds up the reaper, as proctree.Tree.Kill wants.
	mu          sync.Mutex
	spawned     sync.Cond
	profiles    map[int]*Profile
	spawners    map[int]*spawner // those that take new commands
	trees       map[uint32]*tree // those that may still have a process
	protections []rootfs.Protection
	version     int                // counts changes to protections
	pauses      map[uint32][]*tree // the trees that each pause holds, by its request's ID
}

type tree struct {
	proctree.Tree
	id       uint32 // of the request that started it
	pid      int    // 0 once the first process is reaped
	spawner  *spawner
	terminal bool
	pauses   int // how many hold it
	paused   []int
	left     []int // the members at the last look, once the first process is reaped
}

func (s *server) serve() {
	closeOnExec()
	go s.reap()
	for {
		var req request
		files, err := s.line.receive(&req)
		s.mu.Lock()
		if err != nil {
			s.quit(true)
		}
		r := reply{ID: req.ID}
		if err := s.handle(req, files, &r); err != nil {
			r.Error, r.Moved = err.Error(), errors.Is(err, rootfs.ErrMoved)
		}
		closeAll(files)
		// If belay is gone, the next receive says so.
		_ = s.line.send(r, r.files...)
		closeAll(r.files)
		s.mu.Unlock()
	}
}

// closeOnExec keeps from commands whatever belay's own parent left open.
func closeOnExec() {
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	unix.CloseOnExec(3)
}

func (s *server) handle(req request, files []int, r *reply) (err error) {
	if req.Protections != nil {
		s.protections = *req.Protections
		s.version++
	}
	if req.Profile != nil {
		s.profiles[req.ProfileID] = req.Profile
	}
	target := s.trees[req.Target]
	switch req.Op {
	case opHello:
		s.options, s.family, s.adopts = *req.Options, req.Family, proctree.AdoptOrphans()
		if !s.options.Namespaces {
			go s.quitOnSignal()
		}
		r.files, err = prepare(s.options)
	case opRetire:
		delete(s.profiles, req.ProfileID)
		s.retire(req.ProfileID)
	case opStart:
		err = s.start(req, files, r)
	case opSignal:
		if target == nil || target.pid == 0 {
			return os.ErrProcessDone
		} else if req.Group {
			return unix.Kill(-target.pid, req.Signal)
		}
		return unix.Kill(target.pid, req.Signal)
	case opKill:
		if target != nil {
			target.kill()
			if target.pid == 0 && !s.adopts { // no word of their end will come
				_ = s.line.send(reply{ID: target.id, Empty: true})
				s.drop(target)
			}
		}
	case opRestore:
		for _, t := range s.trees {
			err = errors.Join(err, t.spawner.restore(s.protections, s.version))
		}
	case opPause:
		s.pause(req.ID)
	case opResume:
		s.resume(req.Target)
	case opSocket:
		var fd int
		if fd, err = unix.Socket(req.Domain, req.Kind, 0); err == nil {
			r.files = []int{fd} // closed before the next fork
		}
	case opQuit:
		s.quit(false)
	}
	return err
}

// pause holds the trees that there are now. One that starts later must not wait
// for this pause: a loan holds the others until its own command has ended.
func (s *server) pause(id uint32) {
	for _, t := range s.trees {
		if !t.spawner.profile.Unmasked {
			t.pauses++
			t.paused = append(t.paused, t.Pause()...)
			s.pauses[id] = append(s.pauses[id], t)
		}
	}
}

func (s *server) resume(id uint32) {
	for _, t := range s.pauses[id] {
		if t.pauses--; t.pauses == 0 {
			proctree.Resume(t.paused)
			t.paused = nil
		}
	}
	delete(s.pauses, id)
}

func (t *tree) kill() {
	if t.pid != 0 && t.Leader == 0 {
		// This ends most of the tree at one stroke.
		_ = unix.Kill(-t.pid, unix.SIGKILL)
	}
	t.Kill()
}

func (s *server) start(req request, files []int, r *reply) error {
	if s.profiles[req.ProfileID].Single {
		defer delete(s.profiles, req.ProfileID)
		defer s.retire(req.ProfileID)
	}
	sp, stdio, err := s.spawnerFor(req, files)
	if err == nil {
		err = sp.protect(s.protections, s.version)
	}
	if err != nil {
		return err
	}
	t := &tree{Tree: proctree.Tree{Family: s.family, Number: req.Command.Number}, id: req.ID, spawner: sp, terminal: req.Command.Terminal}
	marked := t.Mark()
	child := sp.spawn(*req.Command, stdio)
	if child.err != nil {
		r.Errno, _ = child.err.(syscall.Errno) //nolint:errorlint // only a bare errno is exec's
		return child.err
	}
	if t.pid, r.PID = child.pid, child.pid; !marked {
		t.Leader = child.pid
	}
	if t.terminal && s.options.Namespaces {
		r.files = pidFiles(child.pid)
	}
	s.trees[req.ID] = t
	s.spawned.Signal()
	return nil
}

// spawnerFor returns the request's standard files and its spawner, built anew if the
// one at hand no longer fits. The spawner may still lack protections.
func (s *server) spawnerFor(req request, files []int) (sp *spawner, stdio [3]int, err error) {
	for i, sent := range req.Files {
		if stdio[i] = -1; sent && len(files) == 0 {
			return nil, stdio, errors.New("the sandbox's supervisor has run out of file descriptors")
		} else if sent {
			stdio[i], files = files[0], files[1:]
		}
	}
	if sp = s.spawners[req.ProfileID]; sp != nil && !sp.outdated() && (s.inUse(sp) || !sp.hasUnwanted(s.protections, s.version)) {
		return sp, stdio, nil
	}
	s.retire(req.ProfileID)
	var reopen []int
	if req.Command.Terminal {
		reopen = stdio[:]
	}
	if sp, err = newSpawner(s.profiles[req.ProfileID], s.options.Namespaces, reopen); err != nil {
		return nil, stdio, err
	}
	s.spawners[req.ProfileID] = sp
	if sp.listener >= 0 {
		err = s.line.send(reply{ID: req.ID, Listener: true}, sp.listener)
		unix.Close(sp.listener)
		sp.listener = -1
	}
	return sp, stdio, err
}

// retire keeps new commands out of a spawner.
func (s *server) retire(id int) {
	if sp := s.spawners[id]; sp != nil {
		delete(s.spawners, id)
		s.release(sp)
	}
}

func (s *server) inUse(sp *spawner) bool {
	for _, t := range s.trees {
		if t.spawner == sp {
			return true
		}
	}
	return false
}

// release closes sp unless a command is in it or may yet be.
func (s *server) release(sp *spawner) {
	for _, current := range s.spawners {
		if current == sp {
			return
		}
	}
	if !s.inUse(sp) {
		sp.close()
	}
}

// reap waits for every child, its own and adopted, for as long as the process lives.
func (s *server) reap() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED, nil)
		s.mu.Lock()
		if err == nil {
			s.changed(pid, status)
		}
		for childless() {
			s.spawned.Wait()
		}
		s.mu.Unlock()
	}
}

func (s *server) changed(pid int, status unix.WaitStatus) {
	var ended *tree
	for id, t := range s.trees {
		if t.pid != pid {
			continue
		}
		if !status.Stopped() {
			ended, t.pid = t, 0
		} else if t.terminal && t.pauses == 0 && proctree.Stopped(pid) {
			_ = s.line.send(reply{ID: id, Stopped: status.StopSignal()})
		}
	}
	if status.Stopped() {
		return
	}
	empty := s.adopts && childless()
	if ended != nil {
		if ended.spawner.profile.Single && !empty {
			ended.kill()
		}
		code := status.ExitStatus()
		if status.Signaled() {
			code = 128 + int(status.Signal())
		}
		_ = s.line.send(reply{ID: ended.id, Ended: true, Code: code, Empty: empty})
	}
	for id, t := range s.trees {
		if t.pid == 0 && (empty || t.deserted()) {
			if t != ended || !empty {
				_ = s.line.send(reply{ID: id, Empty: true})
			}
			s.drop(t)
		}
	}
}

// deserted reports whether no member is left. Only the reaper may ask, so that no process
// is reaped during the pass. While a known member remains, a stream of orphans costs no pass.
func (t *tree) deserted() bool {
	for len(t.left) > 0 && !t.Holds(t.left[0]) {
		t.left = t.left[1:]
	}
	if len(t.left) == 0 {
		t.left = t.Members()
	}
	return len(t.left) == 0
}

func (s *server) drop(t *tree) {
	delete(s.trees, t.id)
	s.release(t.spawner)
}

func (s *server) quitOnSignal() {
	signals := make(chan os.Signal, 1)
	for _, sig := range []os.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGHUP} {
		if !signal.Ignored(sig) { // to handle it would keep commands from inheriting that
			signal.Notify(signals, sig)
		}
	}
	<-signals
	s.mu.Lock()
	s.quit(false)
}

// quit ends every command and exits. orphaned says that belay died first.
func (s *server) quit(orphaned bool) {
	if s.options.Namespaces && os.Getpid() == 1 {
		// From PID 1 this reaches its own namespace and no further.
		_ = unix.Kill(-1, unix.SIGKILL)
	} else {
		for _, t := range s.trees {
			t.kill()
		}
	}
	if orphaned && s.options.Remove != "" {
		if s.options.Namespaces {
			unmountCaches(s.options.Remove)
		}
		_ = RemoveAll(s.options.Remove)
	}
	// os.Exit would first run a test binary's exit hooks.
	syscall.Exit(0)
}
