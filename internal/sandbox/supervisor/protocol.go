// Package supervisor runs the process that starts a session's commands, and is
// belay's handle on it.
//
// The supervisor is belay's own binary under another name. It adopts every
// process that a command leaves behind, and ends them all when belay goes, even by
// SIGKILL. In the full tier it is PID 1 of new user, mount, PID and IPC namespaces.
//
// Commands that have the same rights share a profile, and so a spawner: a thread
// that was confined once and forks each of them. So a command costs little more than a fork, and can
// reach the server that an earlier one started, while commands with other rights
// are in another Landlock domain and mount namespace.
package supervisor

import (
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/proctree"
	"belay/internal/sandbox/rootfs"
	"belay/internal/sandbox/spawn"
)

// Options are a supervisor's, for its whole life.
type Options struct {
	spawn.Kind
	Listen []string // with OwnNetwork: TCP addresses in that network for belay to serve
	Online bool     // with OwnNetwork: programs are to believe that there is a way out
	Remove string   // a directory to remove if belay dies
}

// A Profile is the rights of the commands that run in it. It must not change once used.
type Profile struct {
	Unconfined bool
	Root       rootfs.Spec         // without namespaces only Grants applies
	ABI        int                 // the Landlock ABI to use
	Offline    bool                // without namespaces: no IP sockets
	ReadOnly   bool                // the targets of redirects are read-only too
	Unmasked   bool                // it gets no protections, and is never paused
	Lent       []string            // it gets no masks at these paths
	Single     bool                // serves one command, whose tree ends with its first process
	StandIns   []rootfs.Protection // with namespaces: masks of its own
	Traps      string              // a compiled seccomp filter, whose listener goes to belay
	Brokered   bool                // the broker performs what opens or changes a file, or connects a socket
}

// A Command is one program to start.
type Command struct {
	Number    uint32 // its mark, by which the broker knows it; not 0
	Argv, Env []string
	Dir       string
	// Terminal keeps the command in belay's session, in a process group of its
	// own, and lets it open its standard files again by name. The profile must be Single.
	Terminal   bool
	Foreground bool // with Terminal: its group takes the terminal, which is its stdin
}

// An ExecError reports that the sandbox was ready but the program could not be run.
type ExecError struct {
	Name string
	Err  syscall.Errno
}

func (e *ExecError) Error() string {
	if e.Code() == 127 {
		return e.Name + ": command not found in the sandbox"
	}
	return e.Name + ": " + e.Err.Error()
}

func (e *ExecError) Unwrap() error { return e.Err }

// Code is the status that a shell would give: 127 for not found, else 126.
func (e *ExecError) Code() int {
	if e.Err == syscall.ENOENT {
		return 127
	}
	return 126
}

type operation int

const (
	opHello operation = iota
	opRetire
	opStart
	opSignal
	opKill
	opRestore
	opPause
	opResume
	opSocket
	opQuit
)

type request struct {
	Op           operation
	ID           uint32
	Target       uint32 // the ID that started the command, or the pause
	Options      *Options
	Family       proctree.Family
	Command      *Command
	Files        [3]bool // which standard files come with the request
	ProfileID    int
	Profile      *Profile             // on the first use of ProfileID
	Protections  *[]rootfs.Protection // when they changed
	Signal       syscall.Signal
	Group        bool
	Domain, Kind int // of a socket
}

// A reply answers the request with its ID. A start is answered again each time
// that the command stops, when it ends, and when the rest of its tree has.
type reply struct {
	ID       uint32
	Error    string
	Errno    syscall.Errno // from exec
	Moved    bool          // Error is rootfs.ErrMoved
	PID      int
	Stopped  syscall.Signal
	Ended    bool
	Code     int
	Listener bool // the file is a new spawner's listener, and the answer is still to come
	Empty    bool // no process of the tree is left

	files []int
}

const (
	maxFrame = 64 << 20
	maxFiles = 64
)

// A line carries length-prefixed messages, and descriptors beside it. Only one
// goroutine may receive.
type line struct {
	fd      int
	sending sync.Mutex
}

func (l *line) send(message any, files ...int) error {
	frame := encode(make([]byte, 4, 512), reflect.ValueOf(message))
	if len(frame) > maxFrame {
		return fmt.Errorf("the command and its environment exceed %d MiB", maxFrame>>20)
	}
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	var rights []byte
	if len(files) > 0 {
		rights = unix.UnixRights(files...)
	}
	l.sending.Lock()
	defer l.sending.Unlock()
	for len(frame) > 0 {
		n, err := unix.SendmsgN(l.fd, frame, rights, nil, 0)
		if err == unix.EINTR {
			continue
		} else if err != nil {
			return err
		}
		frame, rights = frame[n:], nil
	}
	return nil
}

func (l *line) receive(message any) (files []int, err error) {
	var size [4]byte
	if files, err = l.fill(size[:], make([]byte, unix.CmsgSpace(4*maxFiles))); err != nil {
		return nil, err
	}
	body := make([]byte, min(binary.BigEndian.Uint32(size[:]), maxFrame))
	if _, err = l.fill(body, nil); err == nil {
		_, err = decode(body, reflect.ValueOf(message).Elem())
	}
	if err != nil {
		closeAll(files)
		return nil, err
	}
	return files, nil
}

func (l *line) fill(buf, control []byte) (files []int, err error) {
	for len(buf) > 0 {
		n, controlLen, _, _, err := unix.Recvmsg(l.fd, buf, control, receiveFlags)
		if err == unix.EINTR {
			continue
		} else if err != nil {
			return nil, err
		} else if n == 0 {
			return nil, io.EOF
		}
		messages, _ := unix.ParseSocketControlMessage(control[:controlLen])
		for i := range messages {
			fds, _ := unix.ParseUnixRights(&messages[i])
			for _, fd := range fds {
				unix.CloseOnExec(fd)
			}
			files = append(files, fds...)
		}
		buf = buf[n:]
	}
	return files, nil
}

func closeAll(files []int) {
	for _, fd := range files {
		unix.Close(fd)
	}
}
