package broker

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
)

// A Broker holds what all the listeners of one session share. It is safe for concurrent use.
type Broker struct {
	ctx  context.Context // ends at Close
	stop context.CancelFunc

	protected atomic.Pointer[protected]
	changes   sync.Mutex // held from the check of a change to its end
	linked    sync.Map   // the births of the files whose hard links commands made
	temp      ownTemp
	sockets   heldSockets
	servers   servers
	unixNames unixNames
	activity  activity
}

// New returns a Broker with no listener.
func New() *Broker {
	b := &Broker{
		temp:      ownTemp{made: map[string]fileID{}},
		servers:   servers{inodes: map[uint64]bool{}, published: map[netip.AddrPort]bool{}},
		unixNames: unixNames{files: map[fileID]int{}, abstract: map[abstractName]uint64{}},
	}
	b.ctx, b.stop = context.WithCancel(context.Background())
	b.protected.Store(&protected{})
	return b
}

// Close is for when every command has ended. It returns what they made in the host's
// temporary directories, for the caller to remove.
func (b *Broker) Close() (leftovers []string) {
	b.stop()
	b.sockets.closeAll()
	b.unixNames.close()
	return b.temp.paths()
}

// A server answers the calls on one listener, one at a time.
type server struct {
	*Broker
	Options
	*listener
	descriptors int // belay's /proc/self/fd
	rootDir     int
	umask       uint32          // belay's own
	commands    map[uint32]bool // those that have called
	writer      *worker         // with Perform: it can change nothing outside the grants
	observer    *worker         // with Perform, as root: it keeps belay's capabilities
}

// Serve answers the calls on a listener until no process has its filter, and then closes it.
func (b *Broker) Serve(fd int, o Options) error {
	s := &server{Broker: b, Options: o, listener: newListener(fd), descriptors: -1, rootDir: -1, commands: map[uint32]bool{}}
	receiver := confine.NewThread()
	if err := s.prepare(receiver); err != nil {
		receiver.Close()
		s.close()
		return fmt.Errorf("start the broker: %w", err)
	}
	go func() {
		defer s.close()
		defer receiver.Close()
		receiver.Do(s.run)
	}()
	return nil
}

func (s *server) prepare(receiver *confine.Thread) (err error) {
	if s.descriptors, err = unix.Open("/proc/self/fd", pathOnly, 0); err != nil || !s.Traps.Perform && !s.Traps.Reader {
		return err
	}
	s.umask = uint32(status(os.Getpid(), "Umask", 8))
	// Root's commands have no capabilities, so neither may what acts for them. Landlock
	// cannot bind this thread too: it would then be refused the callers' memory.
	if receiver.Do(func() { err = confine.DropPrivileges() }); err != nil || s.Traps.Reader {
		return err
	}
	if s.writer, err = newWorker(); err != nil {
		return err
	}
	if observe := s.Changing; os.Geteuid() == 0 {
		if s.observer, err = newWorker(); err != nil {
			return err
		}
		s.Changing = func(change Change) error { return s.observer.do(func() error { return observe(change) }) }
	}
	return s.writer.do(s.Rights.confineWriter)
}

func (s *server) run() {
	handlers, byNumber := s.Traps.handlers(), map[uintptr]alias{}
	for _, a := range aliases() {
		byNumber[a.number] = a
	}
	for {
		n, ok := s.next()
		if !ok {
			return
		}
		c := &call{server: s, id: n.id, tid: int(n.tid), number: uintptr(n.number), args: n.args}
		if a, ok := byNumber[c.number]; ok {
			c.number, c.args = a.main, a.rewrite(c.args)
		}
		if !s.Traps.Watch || c.number == unix.SYS_CONNECT || c.number == unix.SYS_LISTEN {
			s.answer(c.id, handlers[c.number](c))
			continue
		}
		s.activity.begin()
		s.answer(c.id, handlers[c.number](c))
		s.activity.end(c.tid)
	}
}

func (s *server) close() {
	s.listener.close()
	s.writer.close()
	s.observer.close()
	for _, fd := range []int{s.descriptors, s.rootDir} {
		if fd >= 0 {
			unix.Close(fd)
		}
	}
}

// sibling reports whether a process has the caller's own rights, so that the caller may look into it.
func (c *call) sibling(pid int) bool {
	c.commands[c.command()] = true
	number := c.Family.Number(pid)
	return number != 0 && c.commands[number] && !threadOf(c.Supervisor, pid)
}

func threadOf(process, tid int) bool {
	return unix.Access(fmt.Sprintf("/proc/%d/task/%d", process, tid), unix.F_OK) == nil
}

// hand answers an open with fd, and closes it. The goroutine must be locked to its thread.
func (c *call) hand(fd, flags int) error {
	// While belay has a file open for writing, the caller cannot run it. So then it answers after the close.
	atOnce := flags&unix.O_ACCMODE == unix.O_RDONLY
	theirs, err := c.give(c.id, fd, flags&unix.O_CLOEXEC != 0, atOnce)
	if unix.Close(fd); err != nil {
		return err
	} else if atOnce {
		return errAnswered
	}
	return result(theirs)
}

// Probe returns why this machine cannot have a broker, or nil. owner says that belay will
// own the commands' user namespace.
func Probe(owner bool) error {
	// Yama lets a process read its descendants up to 1, and at 2 only with a capability.
	text, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if scope, _ := strconv.Atoi(strings.TrimSpace(string(text))); scope > 2 || scope == 2 && !owner {
		return fmt.Errorf("kernel.yama.ptrace_scope is %d", scope)
	}
	return confine.OnThread(func() error {
		program, err := confine.Filter{Default: confine.Allow}.Bytes()
		if err != nil {
			return err
		}
		fd, err := confine.Listen(program)
		if errors.Is(err, unix.EBUSY) {
			return errors.New("another program already listens to belay's system calls")
		} else if err != nil {
			return fmt.Errorf("it takes Linux 5.19: %w", err)
		}
		unix.Close(fd)
		// An empty read does nothing, unless an outer filter refuses the call.
		if _, err := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0); err != nil {
			return fmt.Errorf("process_vm_readv: %w", err)
		}
		return nil
	})
}
