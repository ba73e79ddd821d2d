package checkpoint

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

// A view is a workspace's tree and content, open for one turn or one command.
// It is for one goroutine at a time.
type view struct {
	*Store
	layout layout
	blobs  *blobs
	tree   *node

	// turn is the oldest turn that must not be dropped to make room.
	turn int
	// locked says that the view's user holds the shelf's lock.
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
	fresh   []sum            // content that no file of the shelf may refer to yet
	outside []string         // the writable grants that are not covered; nil until asked for
}

type gapAt struct {
	path string
	state
}

func (s *Store) openView(locked bool) (*view, error) {
	b, err := openBlobs(s.dir, s.shelf)
	if err != nil {
		return nil, err
	}
	tree := loadTree(s.shelf.file("tree"))
	v := &view{
		Store: s, layout: s.layout, blobs: b, tree: cmp.Or(tree, newTree()), known: tree != nil, locked: locked,
		gaps: map[uint64]gapAt{}, retry: map[string]bool{},
	}
	v.tree.eachPath("/", func(n *node) bool { return n.Gap == secretFile }, func(path string, n *node) { v.noteGap(path, n.state) })
	return v, nil
}

func (v *view) close() {
	v.blobs.close()
	v.stopWatching()
}

func (v *view) noteGap(path string, s state) {
	if s.Gap != covered && s.Gap != unreadable && s.Gap != tooDeep {
		v.gaps[s.Ino] = gapAt{path, s}
	}
}

// The parts of the cap that a workspace may fill with what it found there, and
// with what has changed since. The rest keeps room for history.
func (v *view) foundShare() int64   { return v.MaxBytes / 4 * 3 }
func (v *view) changedShare() int64 { return v.MaxBytes / 10 * 9 }

func (v *view) weigh() (bytes int64) {
	v.tree.each(func(n *node) {
		if bytes += nodeCost; n.stored() && n.Sum != (sum{}) {
			bytes += n.Size
		}
	})
	return bytes
}

// snapshot brings the store up to the workspace as it is now, durably, and
// watches the workspace from then on.
func (v *view) snapshot(ctx context.Context) error {
	v.baseline = true
	defer func() { v.baseline = false }()
	if v.weigh() > v.changedShare() { // the cap was lowered
		v.tree, v.known = newTree(), false
	}
	if !v.watching() {
		v.watcher = safefile.NewWatcher(v.warnOfWalking)
	}
	if _, err := v.scan(ctx, nil, true); err != nil && ctx.Err() == nil {
		return err
	}
	// What an interrupted snapshot got is kept too, so the next one goes on from there.
	return errors.Join(v.save(), ctx.Err())
}

// save writes the tree. Another open turn would be recovered from the shelf's
// tree, so beside one a snapshot goes to a file of its own.
func (v *view) save() error {
	if !v.dirty {
		return nil
	}
	path := v.shelf.file("tree")
	if _, open := v.shelf.list(); len(open) > 1 {
		if path = v.shelf.base(v.turn); !v.baseline {
			return nil
		}
	}
	if err := v.blobs.sync(); err != nil {
		return err
	}
	before := measure(path)
	if err := saveTree(path, v.tree); err != nil {
		return err
	}
	v.dirty = false
	return v.charge(measure(path) - before)
}

// refresh returns what changed since the last scan. With a watcher, it looks
// only at the paths that had events.
func (v *view) refresh(ctx context.Context) ([]change, error) {
	if !v.watching() {
		return v.scan(ctx, nil, true)
	}
	events, overflow := v.watcher.Drain()
	hints := maps.Clone(v.retry)
	for _, e := range events {
		hints[e.Path] = hints[e.Path] || e.Dir && (e.Created || e.Removed)
	}
	return v.scan(ctx, hints, overflow)
}

func (v *view) watching() bool { return v.watcher != nil && v.watcher.Active() }

func (v *view) watch(dir string) {
	if v.watcher == nil {
		return
	}
	if err := v.watcher.Add(dir); err != nil && !safefile.Gone(err) {
		v.stopWatching()
	}
}

func (v *view) warnOfWalking(cause error) {
	v.noWatch.Do(func() {
		v.Notify(fmt.Sprintf("checkpoints walk the whole tree around each command, which is slower: %v", cause))
	})
}

func (v *view) stopWatching() {
	if v.watcher != nil {
		v.watcher.Close()
	}
}

// uncovered lists what the tree holds no content for, in one phrase a reason.
func (v *view) uncovered() []string {
	paths := map[gap][]string{}
	for _, scope := range v.layout.Scopes {
		if n := v.tree.find(string(scope)); n != nil {
			n.eachPath(string(scope), func(n *node) bool { return n.Gap != covered && !n.committed() }, func(path string, n *node) {
				paths[n.Gap] = append(paths[n.Gap], v.layout.label(path, n.state))
			})
		}
	}
	var phrases []string
	for _, g := range slices.Sorted(maps.Keys(paths)) {
		phrases = append(phrases, fmt.Sprintf("%s (%s)", text.List(paths[g]), g))
	}
	return phrases
}
