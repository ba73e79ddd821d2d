package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/sandbox/broker"
	"belay/internal/sandbox/cache"
	"belay/internal/sandbox/gitop"
	"belay/internal/sandbox/limit"
	"belay/internal/sandbox/protect"
	"belay/internal/sandbox/rootfs"
	"belay/internal/sandbox/spawn"
	"belay/internal/sandbox/supervisor"
	"belay/internal/secret"
	"belay/internal/tool"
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
	Limits   limit.Limits
	CacheMB  int // the most that the commands' own caches keep between sessions; 0 is no limit
	Redactor *secret.Redactor
	Notify   func(string)
	StateDir string // for the guard's files; by default beside the temporary files
	// CachesOf, if set, shows another sandbox's caches in place of its own. The policy
	// must be read-only, and that sandbox must be closed later.
	CachesOf *Sandbox

	// These let tests stand in for an older kernel, and for the proxy.
	maxABI   int
	noBroker error
	network  broker.Network
}

// A Sandbox runs one session's commands. It is safe for concurrent use.
type Sandbox struct {
	policy    atomic.Pointer[policy.Policy]
	guard     *protect.Guard
	backend   backend
	temp      string
	notify    func(string)
	stop      context.CancelFunc
	watched   chan struct{} // closed when keepProtected has ended
	live      atomic.Int32  // confined commands that may have a process left
	refreshed atomic.Uint64 // the last plan under which git refreshed its indexes
	standIns  atomic.Bool   // a plan has had a stand-in in a writable grant
	tracked   atomic.Bool   // and one for a file that git tracks
	ending    sync.WaitGroup

	caches     *cache.Store
	cacheOwner *Sandbox // nil if the caches are its own
	cacheLimit int64
	limits     *limit.Watcher
	broker     *broker.Broker
	network    broker.Network // nil if the kernel alone decides
	observer   atomic.Pointer[func(Change) error]

	proxy        *network.Proxy // nil if the network is open or off
	hostListener net.Listener   // the proxy's, where commands share the host's network
	reachOf      atomic.Pointer[func(command string) tool.Reach]
	unseen       atomic.Uint64 // stands in for the proxy's count of what was sent
	roots        func() *roots
	writtenRoots func() ([]rootfs.Protection, error)
	credentials  []network.Credential // of [[sandbox.credentials]]
	dummies      []string             // their variables

	protected atomic.Pointer[map[string]rootfs.Kind] // by the latest plan
	gits      gitop.Operations
	hinted    sync.Map // the hints that were given

	granting sync.Mutex      // one Grant at a time
	brief    atomic.Bool     // see SetBrief
	revoked  []policy.Access // paths that were granted earlier

	mu       sync.Mutex
	closed   bool
	runners  map[spawn.Kind]*runner
	profiles map[rights]*profile
	lastID   CommandID
	launches map[CommandID]*launch // those that may have a process left
}

// Open makes the session's temporary directory, guard and supervisor.
//
// A machine with no sandbox is no error here: the tier is None, and Start refuses
// whatever would need confining. An unmet tier = "full" is one, and so is a
// setting that the tier cannot enforce.
func Open(p *policy.Policy, o Options) (_ *Sandbox, err error) {
	o.Tier = cmp.Or(o.Tier, "auto")
	if o.Tier != "auto" && o.Tier != Full && o.Tier != Basic {
		return nil, fmt.Errorf("unknown sandbox tier %q: use auto, full or basic", o.Tier)
	}
	if o.CachesOf != nil && p.Mode() != policy.ReadOnly {
		return nil, errors.New("only a read-only sandbox can use another's caches")
	}
	s := &Sandbox{
		notify: o.Notify, runners: map[spawn.Kind]*runner{}, profiles: map[rights]*profile{},
		launches: map[CommandID]*launch{}, broker: broker.New(), network: o.network, cacheOwner: o.CachesOf,
	}
	if s.notify == nil {
		s.notify = func(string) {}
	}
	s.policy.Store(p)
	if s.temp, err = makeTemp(p); err != nil {
		return nil, err
	}
	s.gits.Temp = s.temp
	s.limits = limit.New(o.Limits, s.broker.SharedMemory, p.Dir(), s.temp, p.DataDir())
	if err = s.chooseBackend(o); err == nil {
		err = s.openCaches(p)
	}
	if err != nil {
		_, closing := s.closeRunners()
		closing.Wait()
		return nil, errors.Join(err, supervisor.RemoveAll(s.temp))
	}
	s.warnForeignWorkspace()

	can := s.backend.abilities()
	s.cacheLimit = cmp.Or(int64(o.CacheMB)<<20, math.MaxInt64)
	if p.Mode() != policy.FullAccess {
		s.policy.Store(s.Policy().WithCaches(s.caches.Dir(), can.privateTemp))
	}
	s.policy.Store(s.Policy().WithTemp(s.temp, can.privateTemp && p.Mode() != policy.FullAccess))
	s.guard = protect.Open(s.Policy(), protect.Options{
		StateDir: cmp.Or(o.StateDir, s.temp),
		Redactor: o.Redactor, Notify: o.Notify, Mounted: can.standIns, Brokered: s.HasBroker(), Git: s.unmaskedGit, Untouched: s.untouched,
	})
	s.policy.Store(s.Policy().WithKinds(s.guard.KindOf))
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.watched = make(chan struct{})
	go s.keepProtected(ctx)
	return s, nil
}

// chooseBackend finds the best that the machine has and the options accept.
func (s *Sandbox) chooseBackend(o Options) error {
	if s.Policy().Network().Mode.Proxied() {
		if err := s.newProxy(); err != nil {
			return err
		}
	}
	var lack Shortfall
	s.backend, lack = detect(o, func(b backend) error {
		_, err := s.runner(b)
		return err
	})
	if o.Tier == Full && s.Tier() != Full {
		return fmt.Errorf("[sandbox] tier = \"full\" cannot be met: %s. %s", lack.What, lack.Fix)
	}
	if err := s.openNetwork(o); err != nil {
		return err
	}
	if lack.What != "" && s.Tier() != None && s.Policy().Mode() != policy.FullAccess {
		s.notify(lack.What + ". " + lack.Fix)
	}
	return nil
}

// warnForeignWorkspace explains what would otherwise be a baffling denial to root.
func (s *Sandbox) warnForeignWorkspace() {
	if os.Geteuid() != 0 || s.Policy().Mode() != policy.WorkspaceWrite {
		return
	}
	var st syscall.Stat_t
	if syscall.Stat(s.Policy().Dir(), &st) == nil && st.Uid != 0 && st.Mode&0o002 == 0 {
		s.notify(fmt.Sprintf("the workspace belongs to user %d, and commands run as root without root's power over other users' files: "+
			"run belay as that user, or make root the owner", st.Uid))
	}
}

// Tier returns Full, Basic or None.
func (s *Sandbox) Tier() string { return s.backend.tier() }

// Policy returns the policy with the session's temporary directory.
func (s *Sandbox) Policy() *policy.Policy { return s.policy.Load() }

// Guard returns the session's guard.
func (s *Sandbox) Guard() *protect.Guard { return s.guard }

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
	errs := []error{s.guard.Close()}
	closing.Wait() // no overlay may outlast the lock on its layer
	errs = append(errs, s.closeCaches())
	// What was made in a temporary directory that the user granted is theirs to keep.
	leftovers := slices.DeleteFunc(s.broker.Close(), func(path string) bool {
		return slices.ContainsFunc(s.Policy().Grants(), func(g policy.Grant) bool {
			return g.Write && safefile.Within(path, g.Path) || safefile.Within(g.Path, path)
		})
	})
	for _, path := range append(leftovers, s.temp) {
		errs = append(errs, supervisor.RemoveAll(path))
	}
	return errors.Join(errs...)
}

// closeRunners refuses new commands and starts to end the supervisors.
func (s *Sandbox) closeRunners() (first bool, closing *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	closing = new(sync.WaitGroup)
	for _, r := range s.runners {
		closing.Go(r.close)
	}
	if s.hostListener != nil {
		s.hostListener.Close()
	}
	first, s.closed, s.runners = !s.closed, true, nil
	return first, closing
}
