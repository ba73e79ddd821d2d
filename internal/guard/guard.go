// Package guard keeps track of the secrets and control files inside a policy's grants. It tells the sandbox what
// to mount over them, and undoes what a command did to those that no mount can protect.
//
// One walk in the background finds them; after that the watcher keeps the cost in step with what changed.
package guard

import (
	"context"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// Options connect a Guard to its session.
type Options struct {
	StateDir string // for stand-ins and private copies; out of commands' reach, and the caller's to remove
	Redactor *secret.Redactor
	Notify   func(string)
	Mounted  bool // the sandbox applies the mounts of each Plan

	// Git runs git read-only, sandboxed and without masks, with GitEnv added. It must not call the Guard.
	// Without it, every secret counts as untracked.
	Git func(ctx context.Context, args ...string) ([]byte, error)
}

// GitEnv keeps a repository's configuration from making Options.Git start another program.
func GitEnv() []string {
	return []string{"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "GIT_OPTIONAL_LOCKS=0"}
}

// A Guard is safe for concurrent use.
type Guard struct {
	p       *policy.Policy
	o       Options
	ready   chan struct{} // closed after the first walk
	changed chan struct{}
	stop    context.CancelFunc
	done    chan struct{}
	known   atomic.Pointer[map[fileID]*inode] // a copy of inodes, for readers that must not wait

	mu        sync.Mutex
	ctx       context.Context // ends at Close
	watcher   *safefile.Watcher
	roots     []string
	skipped   []string
	unwatched []string
	moved     bool // a secret or a mounted file may be elsewhere now
	live      int
	notes     []string
	notified  map[string]bool

	treeChanges, gitChanges uint64
	disregarded             map[string]bool

	secrets  map[string]*secretName
	inodes   map[fileID]*inode
	opaque   map[string]bool // directories that could not be searched
	memory   memory
	controls []*control
	repos    map[fileID]*repo
	gitFiles map[string]node
	copies   map[string]*privateConfig
	commits  map[string]commit

	plan     Plan
	stale    bool                // plan must be made anew
	mounted  map[string]*covered // what was at each path when a plan last covered it
	excludes string
}

// Open starts the first walk and returns at once. p must have its temporary directory.
func Open(p *policy.Policy, o Options) *Guard {
	g := &Guard{
		p: p, o: o, stale: true,
		ready: make(chan struct{}), done: make(chan struct{}), changed: make(chan struct{}, 1),
		notified: map[string]bool{}, secrets: map[string]*secretName{}, inodes: map[fileID]*inode{}, opaque: map[string]bool{},
		repos: map[fileID]*repo{}, gitFiles: map[string]node{}, copies: map[string]*privateConfig{},
		commits: map[string]commit{}, mounted: map[string]*covered{},
	}
	g.ctx, g.stop = context.WithCancel(context.Background())
	g.mu.Lock() // handed to run, so that nothing sees the state before the first walk
	go g.run()
	return g
}

func (g *Guard) run() {
	defer close(g.done)
	g.start()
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

func (g *Guard) wait(ctx context.Context) error {
	select {
	case <-g.ready:
		if g.ctx.Err() != nil {
			return fs.ErrClosed
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Sync waits for the first walk and takes in every change made before the call.
func (g *Guard) Sync(ctx context.Context) error {
	if err := g.wait(ctx); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refresh(false)
	g.examineUnwatched()
	return nil
}

// Begin says that a command that can write is about to start, and End that no process of it is left. Calls
// nest. What changes outside such a span is a person's work, and the audit leaves it alone.
func (g *Guard) Begin() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.live == 0 {
		g.refresh(true)
	}
	g.live++
}

// End closes the span that Begin opened, with a last audit whose notes the next Audit returns.
func (g *Guard) End() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refresh(true)
	g.live = max(0, g.live-1)
}

// Audit carries harmless git settings back, undoes what live commands did to control files, and returns what
// the model and the user have not yet been told.
func (g *Guard) Audit() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.live > 0 {
		g.refresh(true)
	}
	notes := g.notes
	g.notes = nil
	return notes
}

// Changed fires when a masked or protected path was replaced on the host, which detaches its mount in running
// commands. The next Plan has a new Version.
func (g *Guard) Changed() <-chan struct{} { return g.changed }

// Secrets returns the sorted paths of the secret files found as of the last Sync or Plan.
func (g *Guard) Secrets() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Sorted(maps.Keys(g.secrets))
}

// IsSecretFile reports whether info is a secret under any name. It waits for the first walk.
func (g *Guard) IsSecretFile(info fs.FileInfo) bool {
	<-g.ready
	known := g.known.Load()
	return known != nil && (*known)[idOf(info)] != nil
}

// Changes returns counters that have grown if anything changed in the searched trees, or in a git directory.
// Without a watcher they grow on every call.
func (g *Guard) Changes() (tree, git uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.watcher.Active() {
		g.treeChanges++
		g.gitChanges++
	} else {
		g.refresh(false)
	}
	return g.treeChanges, g.gitChanges
}

// Close runs a last audit if a command is still counted as live, tells the user what is untold, and stops.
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
	for _, in := range g.inodes {
		in.close()
	}
	for _, c := range g.mounted {
		c.held.Close()
	}
	g.watcher.Close()
	return nil
}

// enforcing reports whether a change may be a confined command's.
func (g *Guard) enforcing() bool { return g.live > 0 && g.p.Mode() == policy.WorkspaceWrite }

func (g *Guard) note(text string) {
	const maxNotes = 20
	text = "sandbox: " + text
	if len(g.notes) == maxNotes {
		text = "sandbox: more control files were put back or taken out"
	}
	if len(g.notes) <= maxNotes && !slices.Contains(g.notes, text) {
		g.notes = append(g.notes, text)
	}
}

func (g *Guard) notifyOnce(text string) {
	if g.o.Notify != nil && !g.notified[text] {
		g.notified[text] = true
		g.o.Notify(text)
	}
}
