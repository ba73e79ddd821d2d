package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/sandbox/supervisor"
	"belay/internal/secret"
	"belay/internal/tool"
)

// A Command is a program to run in the sandbox.
type Command struct {
	Argv []string // a name without a slash is looked up in the sandbox, on the command's PATH
	Dir  string   // default: the policy's directory
	Env  []string // added to the policy's environment

	// nil is /dev/null. Without Terminal, only a pipe or a file inside the grants
	// can be opened again as /dev/stdout.
	Stdin, Stdout, Stderr *os.File

	ReadOnly bool // under the read-only policy, whatever the session's
	Confined bool // under workspace-write if the session has full access
	Reader   *Reader
	// Lend lets integrations in, out of the reach of other commands. The whole
	// tree ends with its first process, so that the loan does too.
	Lend []string
	// Reach is what it may do on the network beyond the session's rules.
	Reach tool.Reach
	// Apart keeps other commands from signalling it and from reading its memory and
	// environment. Its whole tree ends with its first process.
	Apart bool
	// Remotes are the names and URLs with which a person has let it change existing git remotes.
	Remotes []string
	// Check, if set, can refuse the start. For a loan it is called once the other commands stand still.
	Check func() error
	// Terminal says that the standard files are the user's own. The command then
	// shares belay's terminal as a job that can be stopped and resumed, and its
	// whole tree ends with its first process. Any other command has no terminal.
	Terminal bool

	local    bool // it needs no network and no cache
	unmasked bool // it sees the secrets themselves
	silent   bool // it leaves the notes for the next command
}

// An ExecError reports that the program was not found or cannot be run. Its Code
// is 127 or 126, as in a shell.
type ExecError = supervisor.ExecError

// Exit is how a command ended.
type Exit struct {
	Code        int      // 128 plus the signal, if one ended it
	Notes       []string // what the audit took back and the proxy refused, for the model and the user
	Denied      []Denial // the first paths that the broker saw refused; most programs also try some that they do not need
	Overstepped bool     // a Reader tried to do more than read
	Truncated   bool     // Output dropped what came after its limit

	policy  *policy.Policy // that it ran under
	line    string
	leftOut bool // a Reader went without a file, which explains the errors in its output
}

// A Process is a command that has started.
type Process struct {
	id      CommandID
	process *supervisor.Process
	traffic *network.Command

	done chan struct{} // closed once exit and err are set
	exit Exit
	err  error
}

// Start runs c. ctx bounds only the start. The caller closes its own files.
func (s *Sandbox) Start(ctx context.Context, c Command) (*Process, error) {
	if len(c.Argv) == 0 || c.Argv[0] == "" {
		return nil, errors.New("there is no command to run")
	}
	if slices.ContainsFunc(slices.Concat(c.Argv, c.Env), func(text string) bool { return strings.ContainsRune(text, 0) }) {
		return nil, errors.New("a command and its environment cannot hold a NUL byte")
	}
	if c.Reader != nil && !s.HasBroker() {
		return nil, errors.New("only a broker can keep a command to reading")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p, err := s.profileFor(c)
	if err != nil {
		return nil, err
	}
	r, err := s.runner(p.backend)
	if err != nil {
		return nil, err
	}
	if len(c.Lend) > 0 {
		s.guard.Learn(p.policy)
	}
	l := launch{Sandbox: s, command: c, runner: r, profile: p, guarded: !p.unconfined && !c.unmasked}
	l.audited = l.guarded && !p.readOnly
	if c.Reader != nil {
		l.reading = &reading{overstepped: make(chan struct{}, 1)}
	}
	l.credential = p.policy.HoldsCredential() || slices.ContainsFunc(c.Env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return secret.IsVariable(name, value)
	})
	return l.start(ctx)
}

// Wait returns when the first process has ended. What it started lives on until
// Kill or Close. There is an error only if the sandbox itself ended first.
func (p *Process) Wait() (Exit, error) {
	<-p.done
	return p.exit, p.err
}

// Notes takes what the proxy has refused the command so far. Wait returns the rest.
func (p *Process) Notes() []string { return networkNotes(p.traffic) }

// Held returns how long the command's requests have waited for a person.
func (p *Process) Held() time.Duration {
	if p.traffic == nil {
		return 0
	}
	return p.traffic.Held()
}

// ID returns the number by which the broker reports the command.
func (p *Process) ID() CommandID { return p.id }

// Empty is closed once no process of the command is known to be left.
func (p *Process) Empty() <-chan struct{} { return p.process.Empty() }

// Kill ends the command and all that it started, in whatever session.
func (p *Process) Kill() { p.process.Kill() }

// Signal sends sig to the command's first process and its process group.
func (p *Process) Signal(sig os.Signal) error {
	number, ok := sig.(syscall.Signal)
	if !ok {
		return fmt.Errorf("cannot send %v", sig)
	}
	return p.process.Signal(number, true)
}
