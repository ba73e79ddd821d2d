package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"belay/internal/safefile"
	"belay/internal/text"
)

// nodeCost is about what a path takes in the tree file and the pack's table.
const nodeCost = 160

// A tracker keeps a workspace's tree and blobs in step with the disk, for one turn
// or one undo. It is for one goroutine at a time.
type tracker struct {
	*Store
	layout layout
	blobs  *blobs
	tree   *node

	// turn is the oldest turn that must not be dropped to make room.
	turn int
	// locked says that the tracker's user holds the archive's lock.
	locked bool
	// baseline is set while the snapshot that starts a turn is taken.
	baseline bool
	// known says that the tree came from an earlier snapshot.
	known bool
	// dirty says that the tree differs from its file.
	dirty bool

	pass    uint32
	watcher *safefile.Watcher
	retry   map[string]bool  // paths that a failed scan left unstored
	gaps    map[uint64]gapAt // by inode, so that a rename does not uncover a secret or lose a gap
	held    int64            // the bytes that the tree and the turn need
	fresh   []sum            // stored content that no log or tree on disk lists yet
	outside []string         // the writable grants that are not covered; nil until asked for
}

type gapAt struct {
	path string
	state
}

func (s *Store) openTracker(locked bool) (*tracker, error) {
	b, err := openBlobs(s.dir, s.archive)
	if err != nil {
		return nil, err
	}
	tree := loadTree(s.archive.file("tree"))
	tr := &tracker{
		Store: s, layout: s.layout, blobs: b, tree: cmp.Or(tree, newTree()), known: tree != nil, locked: locked,
		gaps: map[uint64]gapAt{}, retry: map[string]bool{},
	}
	tr.tree.eachPath("/", func(n *node) bool { return n.Gap == secretFile }, func(path string, n *node) { tr.noteGap(path, n.state) })
	return tr, nil
}

func (tr *tracker) close() {
	tr.blobs.close()
	tr.stopWatching()
}

func (tr *tracker) noteGap(path string, s state) {
	if s.Gap != covered && s.Gap != unreadable && s.Gap != tooDeep {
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

// snapshot brings the store up to the workspace as it is now, durably, and
// watches the workspace from then on.
func (tr *tracker) snapshot(ctx context.Context) error {
	tr.baseline = true
	defer func() { tr.baseline = false }()
	if tr.treeSize() > tr.changedShare() { // the cap was lowered
		tr.tree, tr.known = newTree(), false
	}
	if !tr.watching() {
		tr.watcher = safefile.NewWatcher(tr.warnOfWalking)
	}
	if _, err := tr.scan(ctx, nil, true); err != nil && ctx.Err() == nil {
		return err
	}
	// What an interrupted snapshot got is kept too, so the next one goes on from there.
	return errors.Join(tr.save(), ctx.Err())
}

// save writes the tree. If another turn is open, its recovery needs the archive's
// tree as it is, so this turn's snapshot goes to a file of its own.
func (tr *tracker) save() error {
	if !tr.dirty {
		return nil
	}
	path := tr.archive.file("tree")
	if _, open := tr.archive.list(); len(open) > 1 {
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
	tr.dirty = false
	return tr.charge(measure(path) - before)
}

// refresh returns what changed since the last scan. With a watcher, it looks
// only at the paths that had events.
func (tr *tracker) refresh(ctx context.Context) ([]change, error) {
	if !tr.watching() {
		return tr.scan(ctx, nil, true)
	}
	events, overflow := tr.watcher.Drain()
	hints := maps.Clone(tr.retry)
	for _, e := range events {
		hints[e.Path] = hints[e.Path] || e.Dir && (e.Created || e.Removed)
	}
	return tr.scan(ctx, hints, overflow)
}

func (tr *tracker) watching() bool { return tr.watcher != nil && tr.watcher.Active() }

func (tr *tracker) watch(dir string) {
	if tr.watcher == nil {
		return
	}
	if err := tr.watcher.Add(dir); err != nil && !safefile.Gone(err) {
		tr.stopWatching()
	}
}

func (tr *tracker) warnOfWalking(cause error) {
	tr.noWatch.Do(func() {
		tr.Notify(fmt.Sprintf("checkpoints walk the whole tree around each command, which is slower: %v", cause))
	})
}

func (tr *tracker) stopWatching() {
	if tr.watcher != nil {
		tr.watcher.Close()
	}
}

// uncovered lists what the tree holds no content for, in one phrase a reason.
func (tr *tracker) uncovered() []string {
	paths := map[gap][]string{}
	for _, scope := range tr.layout.Scopes {
		if n := tr.tree.find(string(scope)); n != nil {
			n.eachPath(string(scope), func(n *node) bool { return n.Gap != covered && !n.committed() }, func(path string, n *node) {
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
