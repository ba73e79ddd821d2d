package protect

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"belay/internal/git"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// Options connect a Guard to its session.
type Options struct {
	StateDir string // for stand-ins and private copies; out of commands' reach, and the caller's to remove
	Redactor *secret.Redactor
	Notify   func(string)
	Brokered bool // Changing is told of every write by a command
	Mounted  bool // the sandbox applies the mounts of each Plan

	// Untouched, if set, reports whether no command can have made or written the file at path.
	Untouched func(path string, inode uint64) bool

	// Git runs git read-only, sandboxed and without masks. It must not call the Guard.
	// Without it, every secret counts as untracked.
	Git func(context.Context, git.Command) (git.Output, error)
}

// A Guard is safe for concurrent use.
type Guard struct {
	*scope
	ready chan struct{} // closed after the first walk
	done  chan struct{}
	ctx   context.Context // ends at Close
	stop  context.CancelFunc

	mu        sync.Mutex
	watcher   *safefile.Watcher
	unwatched []string            // granted files whose directories are not watched
	moved     bool                // a secret or a mounted file may be elsewhere now
	listings  map[string]*listing // by directory
	pending   map[string]bool     // files to examine before anything depends on them
	secrets   *secret.Tracker
	commits   *commits
	auditor   *auditor
	planner   *planner
	counter   counter

	tracing sync.Mutex      // taken before mu
	traced  map[string]bool // the tokens whose origin has been looked for
}

// Open starts the first walk and returns at once. p must have its temporary directory.
func Open(p *policy.Policy, o Options) *Guard {
	g := &Guard{scope: &scope{o: o, notified: map[string]bool{}}, ready: make(chan struct{}), done: make(chan struct{})}
	g.ctx, g.stop = context.WithCancel(context.Background())
	g.secrets = secret.NewTracker(secret.TrackerOptions{
		Kind:     func(path string) secret.Kind { return g.p.NamedKind(path) },
		Names:    func() secret.Names { return g.p.SecretNames() },
		Ignored:  g.ignored,
		Control:  func(path string) bool { return g.p.IsControl(path) },
		Searched: g.searched, Changed: g.secretChanged, Redactor: o.Redactor, Store: secret.StorePath(p.DataDir(), p.Root()),
	})
	g.auditor = newAuditor(g.scope)
	g.listings, g.pending, g.traced = map[string]*listing{}, map[string]bool{}, map[string]bool{}
	g.commits = &commits{scope: g.scope, secrets: g.secrets, head: map[string]headFile{}, compared: map[string]safefile.Stamp{}}
	g.planner = newPlanner(g.scope, g.secrets, g.commits, g.auditor)
	g.watcher = safefile.NewWatcher(func(cause error) {
		if o.Notify != nil {
			o.Notify(fmt.Sprintf("walking the whole tree around each command, which is slow: %v", cause))
		}
	})
	g.mu.Lock() // handed to run, so that nothing sees the state before the first walk
	go g.run(p)
	return g
}

func (g *Guard) run(p *policy.Policy) {
	defer close(g.done)
	g.search(p, func(string) bool { return false })
	g.Learn(g.p)
	_ = g.commits.settle(g.ctx) // it fails only once closed
	g.mu.Unlock()
	close(g.ready)
	for g.watcher.Wait(g.ctx) == nil {
		g.mu.Lock()
		g.refresh(false)
		g.mu.Unlock()
		select { // a build's events are cheaper in batches
		case <-g.ctx.Done():
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// lock waits for the first walk, takes the lock, and takes in every change made before the call.
func (g *Guard) lock(ctx context.Context) error {
	select {
	case <-g.ready:
	case <-ctx.Done():
		return ctx.Err()
	}
	if g.ctx.Err() != nil {
		return fs.ErrClosed
	}
	g.mu.Lock()
	g.refresh(false)
	g.examineUnwatched()
	g.examinePending()
	if err := g.commits.settle(ctx); err != nil {
		g.mu.Unlock()
		return err
	}
	return nil
}

// Sync waits for the first walk and takes in every change made before the call.
func (g *Guard) Sync(ctx context.Context) error {
	err := g.lock(ctx)
	if err == nil {
		g.mu.Unlock()
	}
	return err
}

// Plan returns the mounts for a command that is about to start. If it fails, the command must not run.
func (g *Guard) Plan(ctx context.Context) (Plan, error) {
	if err := g.lock(ctx); err != nil {
		return Plan{}, err
	}
	defer g.mu.Unlock()
	return g.planner.current(ctx)
}

// SetPolicy takes a policy that has gained grants, and searches them. Nothing may use p before it has returned.
func (g *Guard) SetPolicy(ctx context.Context, p *policy.Policy) error {
	if err := g.lock(ctx); err != nil {
		return err
	}
	defer g.mu.Unlock()
	old := *g.scope
	g.search(p, func(path string) bool { return old.p.Writable(path) && old.searched(path) })
	return cmp.Or(g.commits.settle(ctx), g.ctx.Err())
}

// Learn gives the redactor the values in the credential files that p's integrations let in.
func (g *Guard) Learn(p *policy.Policy) {
	for _, grant := range p.Grants() {
		if !p.Lent(grant.Path) {
			continue
		}
		paths := []string{grant.Path}
		entries, _ := os.ReadDir(grant.Path + "/.") // most are single files
		for _, e := range entries {
			paths = append(paths, filepath.Join(grant.Path, e.Name()))
		}
		for _, path := range paths {
			if p.IsSecret(path) {
				g.o.Redactor.ReadFile(path, path, p.SecretKind(path))
			}
		}
	}
}

// Begin says that a command that can write is about to start, and End that no process of it is left. Calls
// nest. What changes outside such a span is a person's work, and the audit leaves it alone.
func (g *Guard) Begin() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.auditor.live == 0 {
		g.refresh(true)
	}
	g.auditor.live++
}

// End closes the span that Begin opened, with a last audit whose notes the next Audit returns.
func (g *Guard) End() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refresh(true)
	g.auditor.live = max(0, g.auditor.live-1)
}

// Audit carries harmless git settings back, undoes what live commands did to control files, and returns what
// the model and the user have not yet been told.
func (g *Guard) Audit() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.auditor.live > 0 {
		g.refresh(true)
	}
	notes := g.auditor.notes
	g.auditor.notes = nil
	return notes
}

// Watcher returns the session's one watcher, for undo to follow.
func (g *Guard) Watcher() *safefile.Watcher { return g.watcher }

// Changed fires when running commands lack a mount: a person has made a secret, or has replaced a masked or
// protected path, which detaches its mount.
func (g *Guard) Changed() <-chan struct{} { return g.planner.changed }

// Secrets returns the sorted paths of the files hidden from commands as of the last Sync or Plan.
func (g *Guard) Secrets() (paths []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, f := range g.secrets.Files() {
		if !f.Open {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// IsSecretFile reports whether info is a secret under any name. It waits for the first walk.
func (g *Guard) IsSecretFile(info fs.FileInfo) bool {
	<-g.ready
	return g.secrets.IsSecretFile(info)
}

// Close runs a last audit if a command is still counted as live, passes the remaining notes to Notify, and stops.
func (g *Guard) Close() error {
	select {
	case <-g.ready:
		for _, note := range g.Audit() {
			if g.o.Notify != nil {
				g.o.Notify(note)
			}
		}
	default:
	}
	g.stop()
	<-g.done
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = g.commits.save() // a later session then takes more for secret
	g.secrets.Close()
	g.planner.close()
	g.watcher.Close()
	return nil
}
