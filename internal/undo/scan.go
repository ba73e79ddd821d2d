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

	seen    []candidate
	jobs    []job
	indexes map[string][]*git.Index // by the directory that holds .git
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
		tracker: tr, ctx: ctx, started: time.Now().UnixNano(), share: tr.changedShare(),
		cursor: (&tempAccess{scopes: tr.layout.Scopes, modes: map[string]uint32{}}).cursor(),
	}
}

func (s *scan) close() {
	s.cursor.Close()
	s.cursor.access.restore()
}

// scan examines the paths in hints, and all below those whose value is true. With
// walk it examines every path. After an error the changes are still complete,
// but the content of some is not stored.
func (tr *tracker) scan(ctx context.Context, hints map[string]bool, walk bool) ([]change, error) {
	s := tr.newScan(ctx)
	defer s.close()
	clear(tr.retry)
	for path := range hints {
		// A write through a memory mapping may change no time, so read the file again.
		if n := tr.tree.find(path); n != nil && n.Kind == regular {
			n.stale = true
		}
	}
	// No event reports that a scope's own directory was removed and made again.
	for _, scope := range tr.layout.Scopes {
		path := string(scope)
		s.visit(tr.tree.ensure(parentOf(path)), path, walk || hints[path])
	}
	for _, path := range slices.Sorted(maps.Keys(hints)) {
		s.visitNearest(path, hints[path])
	}
	err := s.capture()

	var changes []change
	for _, seen := range s.seen {
		c := change{Path: name(seen.path), Before: seen.was}
		if seen.node != nil {
			c.After, c.ctime = seen.node.state, seen.node.ctime
		}
		if s.dirty = s.dirty || c.Before != c.After; !same(c.Before, c.After) {
			changes = append(changes, c)
		}
	}
	return changes, err
}

// visitNearest visits a hinted path, or the nearest directory above it that is known.
func (s *scan) visitNearest(path string, deep bool) {
	for ; safefile.WithinAny(parentOf(path), s.layout.Scopes); path, deep = parentOf(path), false {
		if parent := s.tree.find(parentOf(path)); parent != nil && parent.listed() {
			s.visit(parent, path, deep)
			return
		}
	}
}

func (s *scan) visit(parent *node, path string, deep bool) {
	_, base := split(path)
	n := parent.child(base)
	if n != nil && n.pass == s.pass {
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
	case now.Kind == regular && s.unchanged(path, n, now, &st):
		n.pass = s.pass
		s.noteGap(path, n.state)
		return
	}
	if n == nil {
		n = &node{base: base}
		parent.put(base, n)
	}
	was := n.state
	if now.Kind == directory {
		now.Gap = s.dirGap(path, was, now)
	}
	var names []string
	// A new directory may reuse the old one's inode, but then its event has set deep.
	if deep = now.listed() && (deep || !was.listed() || was.Ino != now.Ino); deep {
		if _, err = s.cursor.Dir(path); err == nil {
			s.watch(path)
			names, err = s.cursor.list(path)
		}
		if err != nil && !safefile.Gone(err) {
			now.Gap = unreadable
		}
	}
	if s.update(path, n, now, &st); now.Kind == directory && now.Gap != covered {
		n.children = nil // unknown from here on, which is not the same as removed
	} else if deep || now.Kind != directory {
		s.descend(path, n, names)
	}
}

// unchanged reports whether a file's attributes prove that n is still right.
func (s *scan) unchanged(path string, n *node, now state, st *unix.Stat_t) bool {
	if n.stale || n.Kind != regular || n.ctime != st.Ctim.Nano() || n.Mode != now.Mode ||
		n.Ino != now.Ino || n.Mtime != now.Mtime || n.Size != now.Size && !n.Scrubbed {
		return false
	}
	if !s.baseline {
		return true
	}
	// Between turns the settings, the index and the store may have changed.
	return n.Gap == covered && s.Policy.SecretKind(path) != secret.Always && s.blobs.has(n.state)
}

// update gives n its new attributes, and queues a file to be read.
func (s *scan) update(path string, n *node, now state, st *unix.Stat_t) {
	was := n.state
	switch now.Kind {
	case regular:
		now.Gap, now.Alias = s.fileGap(path, was, now)
		s.jobs = append(s.jobs, job{path: path, node: n, linked: st.Nlink > 1,
			found: !s.known || was.Gap == noRoom && was.identity() == now.identity()})
	case symlink:
		s.noteSecretTarget(path)
	}
	s.noteGap(path, now)
	if s.baseline && was.Gap != covered && n.ctime == st.Ctim.Nano() {
		s.seen = append(s.seen, candidate{path, was, n}) // probably still a gap, so the tree is not dirty yet
	} else if now.Kind == regular || !same(was, now) {
		if s.dirty = true; !s.baseline {
			s.seen = append(s.seen, candidate{path, was, n})
		}
	}
	n.state, n.ctime, n.pass, n.stale = now, st.Ctim.Nano(), s.pass, now.Kind == regular && racy(st.Ctim.Nano(), s.started)
}

// racy reports whether a file could still change without its times changing,
// because the file system's clock may not have ticked since.
func racy(ctime, now int64) bool {
	tick := 20 * time.Millisecond
	if ctime%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return ctime+int64(tick) > now
}

// descend makes n's children those in names, which is sorted.
func (s *scan) descend(path string, n *node, names []string) {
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
			return
		}
		s.visit(n, join(path, base), true)
	}
}

// forget notes that n and all under it are gone.
func (s *scan) forget(path string, n *node) {
	if n == nil {
		return
	}
	if s.dirty = true; !s.baseline {
		n.eachPath(path, func(*node) bool { return true }, func(path string, n *node) {
			s.seen = append(s.seen, candidate{path, n.state, nil})
		})
	}
}

// dirGap decides whether a directory is left out. Within a turn the decision
// stands, so a command cannot uncover a directory by tagging it as a cache.
func (s *scan) dirGap(path string, was, now state) gap {
	_, base := split(path)
	switch moved := s.gaps[now.Ino]; {
	case slices.Contains(s.hidden, path):
		return secretFile
	case strings.Count(path, "/") > maxDepth:
		return tooDeep
	case !s.baseline && was.Kind == directory && was.Gap != unreadable:
		return was.Gap
	case !s.baseline && moved.Kind == directory && moved.identity() == now.identity():
		return moved.Gap
	case slices.Contains(s.layout.Scopes, name(path)) || s.layout.inGit(path):
		return covered
	case base != "node_modules" && base != "target" && base != ".venv" && s.cursor.peek(path+"/CACHEDIR.TAG").Kind != regular:
		return covered
	case s.tracked(path):
		return covered
	}
	return regenerable
}

// fileGap decides, from its name and inode alone, whether a file is left out.
func (s *scan) fileGap(path string, was, now state) (g gap, alias bool) {
	switch {
	case s.Policy.SecretKind(path) == secret.Always || slices.Contains(s.hidden, path):
		return secretFile, false
	case was.Alias && was.Ino == now.Ino:
		return secretFile, true
	case now.Size > MaxFileSize && objectRepo(path, regular) == "":
		return tooLarge, false
	}
	return covered, false
}
