// Package sandbox runs commands with no more authority than a policy gives. The
// kernel holds them to it; docs/security.md says what that promises in each tier.
//
// This package turns a policy and the guard's plan into what the supervisor
// (package supervisor) enforces. With no sandbox to be had, no command runs.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"belay/internal/guard"
	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/sandbox/supervisor"
	"belay/internal/secret"
)

// The tiers, as [Sandbox.Tier] and [Report] name them.
const (
	Full  = "full"
	Basic = "basic"
	None  = "none"
)

// ErrClosed is the error of a command that is started after Close.
var ErrClosed = errors.New("the sandbox is closed")

// Options are for [Open].
type Options struct {
	Tier     string // "auto" (the default), "full" or "basic"
	Redactor *secret.Redactor
	Notify   func(string)
	StateDir string // for the guard's files; by default beside the temporary files

	// OpenNetwork says that the policy will leave the network open. It is a hint
	// for [OpenWith], and grants nothing.
	OpenNetwork bool

	maxABI int // lets tests stand in for an older kernel
}

// A Sandbox runs one session's commands. It is safe for concurrent use.
type Sandbox struct {
	policy    *policy.Policy
	guard     *guard.Guard
	machine   machine
	temp      string
	notify    func(string)
	stop      context.CancelFunc
	watched   chan struct{} // closed when the goroutine that restores covers has ended
	live      atomic.Int32  // confined commands that may have a process left
	refreshed atomic.Uint64 // the last plan under which git refreshed its indexes
	ending    sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	runners  map[bool]*runner // by whether they have namespaces
	views    map[rights]*view
	refusals []string // the proxy's, not yet reported
	// early waits for a supervisor with namespaces and an open network that was
	// started before the policy was known. It is nil once that is taken.
	early func() (*supervisor.Supervisor, error)
}

// Open makes the session's temporary directory, guard and supervisor.
//
// A machine with no sandbox is no error here: the tier is None, and Start refuses
// whatever would need confining. An unmet tier = "full" is one, and so is a
// setting that the tier cannot enforce.
func Open(p *policy.Policy, o Options) (*Sandbox, error) {
	return OpenWith(func() (*policy.Policy, error) { return p, nil }, o)
}

// OpenWith is [Open] for a policy that is yet to be made, which it does while the
// supervisor starts. An error of newPolicy is returned as it is.
func OpenWith(newPolicy func() (*policy.Policy, error), o Options) (*Sandbox, error) {
	o.Tier = cmp.Or(o.Tier, "auto")
	if o.Tier != "auto" && o.Tier != Full && o.Tier != Basic {
		return nil, fmt.Errorf("unknown sandbox tier %q: use auto, full or basic", o.Tier)
	}
	s := &Sandbox{notify: o.Notify, runners: map[bool]*runner{}, views: map[rights]*view{}}
	if s.notify == nil {
		s.notify = func(string) {}
	}
	var err error
	if s.temp, err = makeTemp(""); err != nil {
		return nil, fmt.Errorf("make the session's temporary directory (set TMPDIR to a writable one): %w", err)
	}
	if o.OpenNetwork && o.Tier != Basic && runtime.GOOS == "linux" {
		s.launchEarly()
	}
	p, err := newPolicy()
	if s.policy = p; err == nil {
		err = s.shelterTemp()
	}
	if err == nil {
		err = s.settleTier(o)
	}
	s.dropEarly()
	if err != nil {
		_, closing := s.closeRunners()
		closing.Wait()
		s.dropGuard()
		if failed := supervisor.RemoveAll(s.temp); failed != nil {
			err = errors.Join(err, failed)
		}
		return nil, err
	}

	s.warnForeignWorkspace()

	if mounts := s.machine.mounts(); s.guard == nil || !mounts {
		s.dropGuard()
		s.openGuard(p, o, mounts)
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.watched = make(chan struct{})
	go s.keepCovered(ctx)
	return s, nil
}

func (s *Sandbox) openGuard(p *policy.Policy, o Options, mounts bool) {
	s.policy = p.WithTemp(s.temp, mounts && p.Mode() != policy.FullAccess)
	s.guard = guard.Open(s.policy, guard.Options{
		StateDir: cmp.Or(o.StateDir, s.temp),
		Redactor: o.Redactor, Notify: o.Notify, Mounted: mounts, Git: s.bareGit,
	})
}

// dropGuard ends a guard that has made no plan.
func (s *Sandbox) dropGuard() {
	if s.guard != nil {
		_ = s.guard.Close() // it has nothing to report
	}
}

// settleTier finds the best tier that the machine has and the options accept.
func (s *Sandbox) settleTier(o Options) error {
	s.machine = inspect(o, func() error {
		// The first walk runs while the supervisor starts. If that fails, the guard is replaced.
		s.openGuard(s.policy, o, true)
		_, err := s.runner(true)
		return err
	})
	m, free := s.machine, s.policy.Mode() == policy.FullAccess
	switch {
	case o.Tier == Full && m.tier != Full:
		return fmt.Errorf("[sandbox] tier = \"full\" cannot be met: %s. %s", m.lack.What, m.lack.Fix)
	case free && s.policy.Network().Mode != network.Open:
		s.notify(fmt.Sprintf("%s leaves the network open: network = %q does not bind commands", policy.FullAccess, s.policy.Network().Mode))
	case free || m.tier == None:
	case !m.mounts() && s.policy.Network().Mode == network.Allowlist:
		return errors.New("network = \"allowlist\" needs the full sandbox tier on Linux: run `belay doctor` to see how to get it, or use --network off")
	case m.lack.What != "":
		s.notify(m.lack.What + ". " + m.lack.Fix)
	}
	return nil
}

// warnForeignWorkspace explains what would otherwise be a baffling denial to root.
func (s *Sandbox) warnForeignWorkspace() {
	if os.Geteuid() != 0 || s.policy.Mode() != policy.WorkspaceWrite {
		return
	}
	var st syscall.Stat_t
	if syscall.Stat(s.policy.Dir(), &st) == nil && st.Uid != 0 && st.Mode&0o002 == 0 {
		s.notify(fmt.Sprintf("the workspace belongs to user %d, and commands run as root without root's power over other users' files: "+
			"run belay as that user, or make root the owner", st.Uid))
	}
}

// Tier returns Full, Basic or None.
func (s *Sandbox) Tier() string { return s.machine.tier }

// Policy returns the policy with the session's temporary directory.
func (s *Sandbox) Policy() *policy.Policy { return s.policy }

// Guard returns the session's guard.
func (s *Sandbox) Guard() *guard.Guard { return s.guard }

// Explain says, from a failed command's output, what the sandbox denied and which
// setting would grant it. It returns "" if nothing there points at the sandbox.
func (s *Sandbox) Explain(output string) string { return s.policy.Explain(output) }

// Close ends every command, lets the guard audit what they did, and removes the
// temporary files. It may be called more than once.
func (s *Sandbox) Close() error {
	first, closing := s.closeRunners()
	if !first {
		return nil
	}
	// The kernel takes the namespaces down meanwhile.
	defer closing.Wait()
	s.stop()
	<-s.watched
	s.ending.Wait()
	return errors.Join(s.guard.Close(), supervisor.RemoveAll(s.temp))
}

// closeRunners refuses new commands and starts to end the supervisors.
func (s *Sandbox) closeRunners() (first bool, closing *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	closing = new(sync.WaitGroup)
	for _, r := range s.runners {
		closing.Go(r.close)
	}
	first, s.closed, s.runners = !s.closed, true, nil
	return first, closing
}
