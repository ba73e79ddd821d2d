package undo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/text"
)

// nodeCost is about what a path takes in the tree file and the pack's table.
const nodeCost = 160

// A tracker keeps a workspace's tree and blobs in step with the disk, for the turns
// of one session or for one undo. It is for one goroutine at a time.
type tracker struct {
	*Store
	blobs *blobs
	tree  *node
	// sparse says that the tree holds only the paths of file tools. saved is then the whole one, if that is in memory.
	sparse bool
	saved  *node
	// unbroken says that saved is as the last turn's last scan left it, a moment ago.
	unbroken bool
	parkedAt string // the archive's stamp

	// The policy that the tree was taken under, and what follows from it.
	policy  *policy.Policy
	layout  layout
	hidden  []string
	skipped []string // belay's own directories

	// turn is the oldest turn that must not be dropped to make room.
	turn int
	// locked says that the tracker's user holds the archive's lock.
	locked bool
	// baseline is set while the snapshot that starts a turn is taken, and final during the scan that ends it.
	baseline, final bool
	// hadBroker is for the recovery of a turn that had one.
	hadBroker bool
	// loaded says that the tree came from an earlier snapshot.
	loaded bool
	// dirty says that the tree differs from its file.
	dirty bool

	pass    uint32
	retry   map[string]bool          // paths that a failed scan left unstored
	gaps    map[uint64]gapAt         // by inode, so that a rename does not uncover a secret or lose a gap
	held    int64                    // the bytes that the tree and the turn need
	fresh   []sum                    // stored content that no log or tree on disk lists yet
	edited  []string                 // the paths of running file tools, which are always stored
	known   map[identity]keptContent // what the turn has logged of that
	drafts  map[sum][]byte           // content that undo has composed
	kept    []keptContent            // content that was stored after its state was, and is not logged yet
	touched []string                 // unstored files that may have changed though their size and time have not
}

type gapAt struct {
	path string
	state
}

// openTracker returns a sparse tracker.
func (s *Store) openTracker(locked bool) (*tracker, error) {
	b, err := openBlobs(s.dir, s.archive)
	if err != nil {
		return nil, err
	}
	tr := &tracker{Store: s, blobs: b, tree: newTree(), sparse: true, locked: locked, gaps: map[uint64]gapAt{}, retry: map[string]bool{}}
	tr.usePolicy()
	return tr, nil
}

func (tr *tracker) usePolicy() {
	if p := tr.Policy(); p != tr.policy {
		temp, _ := p.Temp()
		tr.policy, tr.layout, tr.hidden, tr.skipped = p, layoutOf(p), p.Hidden(), []string{tr.DataDir, temp}
		tr.saved = nil
	}
}

// load gives a sparse tracker the whole tree that is stored at path.
func (tr *tracker) load(path string) {
	if !tr.sparse {
		return
	}
	tr.tree, tr.sparse, tr.dirty = loadTree(path), false, false
	if tr.loaded = tr.tree != nil; !tr.loaded {
		tr.tree = newTree()
	}
	tr.tree.eachPath("/", func(n *node) bool { return n.Gap == secretFile }, func(path string, n *node) { tr.noteGap(path, n.state) })
}

// stateAt returns the last known state of a path.
func (tr *tracker) stateAt(path string) state {
	if n := tr.tree.find(path); n != nil {
		return n.state
	}
	return state{}
}

func (tr *tracker) close() { tr.blobs.close() }

// park keeps a tracker for the next turn, which then need not load the tree or, with a watcher, walk it.
func (s *Store) park(tr *tracker) {
	if !tr.sparse {
		if tr.saved = tr.tree; tr.dirty || !tr.loaded {
			tr.saved = nil
		}
	}
	tr.tree, tr.sparse, tr.fresh, tr.known, tr.parkedAt = newTree(), true, nil, nil, s.archive.stamp()
	s.parked = tr
}

// unpark returns the parked tracker if nobody has changed the archive since, or else a new one.
func (s *Store) unpark() (*tracker, error) {
	if tr := s.parked; tr != nil && tr.parkedAt == s.archive.stamp() {
		s.parked = nil
		tr.usePolicy()
		return tr, nil
	}
	s.dropParked()
	return s.openTracker(false)
}

func (s *Store) dropParked() {
	if s.parked != nil {
		s.parked.close()
		s.parked = nil
	}
	if s.Watcher != nil {
		s.Watcher.Follow(nil)
	}
}

// stamp changes whenever the archive's tree or content does.
func (a archive) stamp() (stamp string) {
	for _, base := range []string{"tree", "pack", "pins", chunkLists} {
		if info, err := os.Stat(a.file(base)); err == nil {
			stamp += fmt.Sprintln(base, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp
}

func (tr *tracker) noteGap(path string, s state) {
	if s.Gap == secretFile || s.Gap == noRoom || s.Gap == tooLarge || s.Gap == regenerable && s.Kind == directory {
		tr.gaps[s.Ino] = gapAt{path, s}
	}
}

// The parts of the cap that a workspace may fill with what it found there, and
// with what has changed since. The rest keeps room for history.
func (tr *tracker) foundShare() int64   { return tr.MaxBytes / 4 * 3 }
func (tr *tracker) changedShare() int64 { return tr.MaxBytes / 10 * 9 }

func (tr *tracker) treeSize() (bytes int64) {
	tr.tree.each(func(n *node) {
		if bytes += nodeCost; n.stored() && n.Sum != (sum{}) {
			bytes += n.Size
		}
	})
	return bytes
}

// snapshot brings the store up to the workspace as it is now, durably, and watches the
// workspace from then on. With widen it takes in only the scopes that are new.
func (tr *tracker) snapshot(ctx context.Context, widen bool) error {
	tr.baseline = true
	defer func() { tr.baseline, tr.unbroken = false, false }()
	old := tr.layout.Scopes
	tr.usePolicy()
	look, walk := hints{}, true
	switch {
	case widen:
		for _, scope := range tr.layout.Scopes {
			if !safefile.WithinAny(string(scope), old) {
				look.add(string(scope), subtree)
			}
		}
		// What was covered stays so: a command that is running keeps its rights.
		tr.layout.Scopes, walk = outermost(slices.Concat(old, tr.layout.Scopes)), false
	case tr.saved != nil && tr.unbroken:
		tr.tree, tr.saved, tr.sparse = tr.saved, nil, false
		tr.held = tr.treeSize()
		return nil
	default:
		if tr.Watcher != nil {
			tr.Watcher.Follow(tr.marks)
		}
		r := tr.marks.take(tr.poll, tr.writing)
		if tr.marks.drop(r.spent); tr.saved == nil {
			tr.load(tr.archive.file("tree"))
			break
		}
		// What the watcher has missed is still caught when the broker reports a change to it.
		tr.tree, tr.saved, tr.sparse = tr.saved, nil, false
		look, walk = r.hints, r.missed || !tr.watching() || !tr.hasBroker()
	}
	if !widen && tr.treeSize() > tr.changedShare() { // the cap was lowered
		tr.tree, tr.loaded, walk = newTree(), false, true
	}
	tr.catchSecrets(ctx)
	if _, err := tr.scan(ctx, look, walk); err != nil && ctx.Err() == nil {
		return err
	}
	// What an interrupted snapshot got is kept too, so the next one goes on from there.
	err := errors.Join(tr.save(), ctx.Err())
	tr.loaded = err == nil
	return err
}

// save writes the tree. If another turn is open, its recovery needs the archive's
// tree as it is, so this turn's snapshot goes to a file of its own.
func (tr *tracker) save() error {
	if !tr.dirty || tr.sparse {
		return nil
	}
	path := tr.archive.file("tree")
	_, open := tr.archive.list()
	beside := slices.ContainsFunc(open, func(n int) bool { return n != tr.turn })
	if beside {
		if path = tr.archive.base(tr.turn); !tr.baseline {
			return nil
		}
	}
	if err := tr.blobs.sync(); err != nil {
		return err
	}
	before := measure(path)
	if err := saveTree(path, tr.tree); err != nil {
		return err
	}
	tr.dirty = beside
	return tr.charge(measure(path) - before)
}

// catchSecrets is for before a scan of what the watcher reported. Without a watcher, the sandbox has just searched.
func (s *Store) catchSecrets(ctx context.Context) {
	if s.FindSecrets != nil && s.watching() {
		_ = s.FindSecrets(ctx) // names still decide
	}
}

func (s *Store) poll() {
	if s.Watcher != nil {
		s.Watcher.Poll()
	}
}

func (tr *tracker) watch(dir string) {
	if tr.Watcher == nil || tr.locked {
		return
	}
	if err := tr.Watcher.Add(dir); err != nil && !safefile.Gone(err) {
		tr.marks.Missed()
	}
}

// uncovered lists what a command could destroy for good, in one phrase a reason.
func (tr *tracker) uncovered() []string {
	// With a broker, a file is stored when it is threatened, or else the change is refused.
	onDemand := tr.hasBroker() || tr.hadBroker
	exposed := func(n *node) bool {
		return n.Gap != covered && n.Gap != regenerable && !n.committed() && (!onDemand || !n.unkept())
	}
	paths := map[gap][]string{}
	for _, scope := range tr.layout.Scopes {
		if n := tr.tree.find(string(scope)); n != nil {
			n.eachPath(string(scope), exposed, func(path string, n *node) {
				paths[n.Gap] = append(paths[n.Gap], tr.layout.label(path, n.state))
			})
		}
	}
	var phrases []string
	for _, g := range slices.Sorted(maps.Keys(paths)) {
		phrases = append(phrases, fmt.Sprintf("%s (%s)", text.List(paths[g]), g))
	}
	return phrases
}
