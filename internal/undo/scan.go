package undo

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"belay/internal/git"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// A scan compares the disk with the tree once. It first brings the tree's names and
// attributes up to date, then reads the files that may have changed.
type scan struct {
	*tracker
	ctx     context.Context
	cursor  cursor
	started int64
	// dry reads and hashes, but stores nothing.
	dry bool
	// share is the most that tracker.held may grow to.
	share int64

	// onDemand says that the broker will report a change in time to copy the file.
	onDemand bool
	// planned, if set, takes the place of deferral's rules.
	planned func(was, now state) gap

	seen    []candidate
	places  map[string]gap
	jobs    []job
	indexes map[string][]*git.Index // by the directory that holds .git
	opened  []*safefile.File        // the files of those
}

// A candidate is a path that may have changed. Its node is nil if it is gone.
type candidate struct {
	path string
	was  state
	node *node
}

func (tr *tracker) newScan(ctx context.Context) *scan {
	tr.pass++
	return &scan{
		tracker: tr, ctx: ctx, started: time.Now().UnixNano(), share: tr.changedShare(), onDemand: tr.hasBroker() || tr.hadBroker,
		cursor: (&tempAccess{scopes: tr.layout.Scopes, modes: map[string]uint32{}}).cursor(),
	}
}

func (s *scan) close() {
	for _, f := range s.opened {
		f.Close()
	}
	s.cursor.Close()
	s.cursor.access.restore()
}

// scan examines the paths in look, and with walk every path. After an error the
// changes are still complete, but the content of some is not stored.
func (tr *tracker) scan(ctx context.Context, look hints, walk bool) ([]change, error) {
	s := tr.newScan(ctx)
	defer s.close()
	clear(tr.retry)
	for path := range look {
		// A write through a memory mapping may change no time, so read the file again.
		if n := tr.tree.find(path); n != nil && n.Kind == regular {
			n.stale = true
		}
	}
	if walk {
		s.survey(look)
	}
	// No event reports that a scope's own directory was removed and made again.
	for _, scope := range tr.layout.Scopes {
		path := string(scope)
		s.visit(tr.tree.ensure(parentOf(path)), path, look[path])
	}
	for _, path := range slices.Sorted(maps.Keys(look)) {
		s.visitNearest(path, look[path])
	}
	return s.finish()
}

// scanPaths is scan for a sparse tree. It examines the given paths and the directories above them.
func (tr *tracker) scanPaths(ctx context.Context, paths []string) ([]change, error) {
	look := hints{}
	for _, path := range paths {
		for ; safefile.WithinAny(path, tr.layout.Scopes); path = parentOf(path) {
			look.add(path, itself)
		}
	}
	if len(look) == 0 {
		return nil, nil
	}
	return tr.scan(ctx, look, false)
}

// finish reads the files that may have changed, and returns the changes.
func (s *scan) finish() (changes []change, err error) {
	err = s.capture()
	for _, seen := range s.seen {
		c := change{Path: name(seen.path), Before: seen.was}
		if seen.node != nil {
			c.After, c.ctime = seen.node.state, seen.node.ctime
		}
		if c.Before.unkept() && c.After.stored() && c.Before.identity() == c.After.identity() {
			s.kept = append(s.kept, keptContent{Ino: c.After.Ino, Size: c.After.Size, Mtime: c.After.Mtime, Sum: c.After.Sum})
		}
		if s.dirty = s.dirty || c.Before != c.After; !same(c.Before, c.After) {
			changes = append(changes, c)
		}
	}
	return changes, err
}

// visitNearest visits a hinted path, or the nearest directory above it that is known.
func (s *scan) visitNearest(path string, d depth) {
	for ; safefile.WithinAny(parentOf(path), s.layout.Scopes); path, d = parentOf(path), itself {
		if parent := s.tree.find(parentOf(path)); parent != nil && parent.listed() {
			s.visit(parent, path, d)
			return
		}
	}
}

func (s *scan) visit(parent *node, path string, d depth) {
	_, base := split(path)
	n := parent.child(base)
	if n != nil && n.pass == s.pass || slices.Contains(s.skipped, path) && !slices.Contains(s.layout.Scopes, name(path)) {
		return
	}
	var st unix.Stat_t
	now, err := s.cursor.stat(path, &st)
	switch {
	case safefile.Gone(err):
		s.forget(path, n)
		parent.put(base, nil)
		return
	case err != nil && n != nil:
		return
	case err != nil:
		now = state{Kind: special, Gap: unreadable}
	case n == nil:
	case now.Kind == regular && n.describes(now, st.Ctim.Nano()) && (!s.baseline || s.stillRight(path, n)):
		n.pass = s.pass
		s.noteGap(path, n.state)
		return
	}
	if n == nil {
		n = &node{base: strings.Clone(base)} // or it would hold on to the whole path
		parent.put(base, n)
	}
	was := n.state
	if now.Kind == directory {
		now.Gap = s.dirGap(path, was, now)
	}
	// A new directory may reuse the old one's inode, but then its event or the survey has asked for more.
	if !was.listed() || was.Ino != now.Ino {
		d = subtree
	}
	var names []string
	listing := now.listed() && d != itself && !s.sparse
	if listing {
		if _, err = s.cursor.Dir(path); err == nil {
			s.watch(path)
			names, err = s.cursor.list(path)
		}
		if err != nil && !safefile.Gone(err) {
			now.Gap = unreadable
		}
	}
	unlisted := !listing && now.listed() && !n.describes(now, st.Ctim.Nano())
	s.update(path, n, now, &st)
	n.stale = n.stale || unlisted
	if now.Kind == directory && now.Gap != covered {
		n.children = nil // unknown from here on, which is not the same as removed
	} else if listing || now.Kind != directory {
		s.descend(path, n, names, d)
	}
}

// stillRight reports whether a snapshot may keep a node whose attributes are the same.
// Between turns the settings, the index and the store may have changed.
func (s *scan) stillRight(path string, n *node) bool {
	switch {
	case s.policy.SecretKind(path) == secret.Always:
		return false
	case n.Kind != regular:
		return n.Gap == covered
	}
	return n.Gap == covered && s.blobs.has(n.state) || n.Gap == regenerable || n.Gap == deferred && s.onDemand
}

// update gives n its new attributes, and queues a file to be read.
func (s *scan) update(path string, n *node, now state, st *unix.Stat_t) {
	was, ctime := n.state, st.Ctim.Nano()
	switch now.Kind {
	case regular:
		now.Gap, now.Alias = s.fileGap(path, was, now)
		if now.Gap == covered || now.Gap == secretFile || st.Nlink > 1 || s.gaps[now.Ino].Kind == regular {
			s.queue(path, job{node: n, linked: st.Nlink > 1, first: s.baseline && !was.stored(),
				found: !s.loaded || was.unkept() && was.identity() == now.identity()})
		}
		if was.Gap == deferred && n.ctime != 0 && n.ctime != ctime && same(was, now) && st.Nlink == 1 && !s.baseline {
			s.touched = append(s.touched, path)
		}
	case symlink:
		s.noteSecretTarget(path)
	}
	s.noteGap(path, now)
	if s.baseline && was.Kind != absent && n.ctime == ctime && now.Kind != directory {
		s.seen = append(s.seen, candidate{path: path, was: was, node: n}) // probably the same, so the tree is not dirty yet
	} else if now.Kind == regular || !same(was, now) || was.Gap != now.Gap {
		if s.dirty = s.dirty || n.ctime != ctime || now.Kind != regular; !s.baseline {
			s.seen = append(s.seen, candidate{path, was, n})
		}
	}
	n.state, n.ctime, n.pass, n.stale = now, ctime, s.pass, (now.Kind == regular || now.listed()) && safefile.Racy(ctime, s.started)
}

// descend makes n's children those in names, which is sorted. Short of a subtree, it visits only the new ones.
func (s *scan) descend(path string, n *node, names []string, d depth) {
	n.children = slices.DeleteFunc(n.children, func(child *node) bool {
		_, there := slices.BinarySearch(names, child.base)
		if !there {
			s.forget(join(path, child.base), child)
		}
		return !there
	})
	n.children = slices.Grow(n.children, max(0, len(names)-len(n.children)))
	for _, base := range names {
		if s.baseline && s.ctx.Err() != nil {
			n.stale = true
			return
		}
		if d == subtree || n.child(base) == nil {
			s.visit(n, join(path, base), subtree)
		}
	}
	delete(s.places, path) // a walk asks about it no more
}

// forget notes that n and all under it are gone.
func (s *scan) forget(path string, n *node) {
	if n == nil {
		return
	}
	if s.dirty = true; !s.baseline {
		n.eachPath(path, func(*node) bool { return true }, func(path string, n *node) {
			s.seen = append(s.seen, candidate{path: path, was: n.state})
		})
	}
}

// dirGap decides whether a directory is left out. Within a turn the decision
// stands, so a command cannot uncover a hidden directory by renaming it.
func (s *scan) dirGap(path string, was, now state) gap {
	switch moved := s.gaps[now.Ino]; {
	case slices.Contains(s.hidden, path):
		return secretFile
	case strings.Count(path, "/") > maxDepth:
		return tooDeep
	case !s.baseline && was.Kind == directory && was.Gap != unreadable:
		return was.Gap
	case !s.baseline && moved.Kind == directory && moved.identity() == now.identity():
		return moved.Gap
	}
	return covered
}

// fileGap decides, without reading it, whether a file is left out.
func (s *scan) fileGap(path string, was, now state) (g gap, alias bool) {
	kind := s.policy.SecretKind(path)
	switch {
	case s.planned != nil && kind == secret.Always && was.stored() && was.identity() == now.identity():
		return covered, false // the session that stored it knew it to be no secret
	case kind == secret.Always && s.IsFixture != nil && s.IsFixture(path):
		return covered, false
	case kind == secret.Always || slices.Contains(s.hidden, path):
		return secretFile, false
	case was.Alias && was.Ino == now.Ino:
		return secretFile, true
	}
	return s.deferral(path, was, now, kind), false
}
