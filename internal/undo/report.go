package undo

import (
	"context"
	"maps"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
	"belay/internal/sandbox/broker"
)

// Changing takes the broker's report of a change that a command is about to make. It notes
// whose the change is, and first stores what it would destroy. An error refuses the change.
func (s *Store) Changing(c broker.Change) error {
	s.enter()
	defer s.leave()
	t, err := s.turnForCommands()
	if err != nil {
		return explain(err)
	}
	return t.changing(c)
}

// turnForCommands returns the turn that takes the changes of live commands. After an undo, that is one of their own.
func (s *Store) turnForCommands() (*Turn, error) {
	t := s.recording
	if t == nil {
		t = s.current
	}
	idle := t == nil
	if idle {
		t = s.newTurn(Meta{Kind: "job"})
	}
	err := t.prepare(context.Background(), true)
	if err == nil {
		err = t.noteCommands()
	}
	if idle {
		_ = t.end() // the turn goes on recording, and reports a failure when its jobs end
	}
	return t, err
}

func (t *Turn) changing(c broker.Change) error {
	if !t.covers(c.Path) && !t.covers(c.To) {
		return nil
	}
	t.poll()
	t.catchUp(t.marks.takeFinished(true))
	from, to := lstat(c.Path), lstat(c.To)
	for _, f := range []found{from, to} {
		if err := t.catchOthers(f, c.To != ""); err != nil {
			return explain(err)
		}
	}
	if err := t.keepThreatened(c.Op, from, to); err != nil {
		return err
	}
	tree, events := from.Kind == directory && c.To != "" || to.Kind == directory && c.Op == broker.Swap, 1
	if c.Op == broker.Swap {
		events = 2
	}
	if c.Op == broker.Make {
		events = 0
	}
	if c.Op == broker.Rename {
		t.noteRef(from, to.path)
	}
	if c.To != "" {
		t.claim(to, claim{command: c.Command, tree: tree, pending: events + t.marks.takePending(c.Path)})
	}
	t.claim(from, claim{command: c.Command, tree: tree, pending: events, making: c.Op == broker.Make})
	return nil
}

// A found is a path and its present attributes.
type found struct {
	path string
	state
	ctime  int64
	linked bool
}

// lstat is for a path that the broker has just resolved. Nothing is read through it.
func lstat(path string) found {
	var st unix.Stat_t
	if path == "" || unix.Lstat(path, &st) != nil {
		return found{path: path}
	}
	return found{path, stateOf(&st), st.Ctim.Nano(), st.Nlink > 1}
}

func (t *Turn) covers(path string) bool { return safefile.WithinAny(path, t.layout.Scopes) }

// catchOthers logs what someone else has done to a path since the last scan, before a command goes over it.
func (t *Turn) catchOthers(f found, renaming bool) error {
	claimed, foreign, blind := t.marks.writers(f.path)
	if !t.covers(f.path) || claimed && !foreign && !blind && t.watching() && (!renaming || f.Kind != directory) {
		return nil
	}
	look := t.related(f.path, f.state)
	if f.Kind == directory {
		look.add(f.path, subtree)
	}
	if n := t.tree.find(f.path); len(look) == 0 && (n == nil && f.Kind == absent || n != nil && n.describes(f.state, f.ctime)) {
		return nil
	}
	look.add(f.path, itself)
	return t.scanNow(look)
}

// related returns the paths that only make sense together with this one.
func (t *Turn) related(path string, now state) hints {
	look := t.refFiles(path)
	if main := databaseOf(path); main != path || now.Kind == regular && couldBeDatabase(now) {
		for _, member := range members(main) {
			look.add(member, itself)
		}
	}
	return look
}

// scanNow logs the changes at some paths, in the middle of a command.
func (t *Turn) scanNow(look hints) error {
	changes, err := t.scan(context.Background(), look, false)
	if failed := t.record(changes, t.evidence()); err == nil {
		err = failed
	}
	return err
}

func (t *Turn) claim(f found, c claim) {
	if !t.covers(f.path) {
		return
	}
	if f.Kind == regular && f.linked {
		t.inodes[f.Ino] = true
	}
	// In a new directory too, the watcher must see whether someone else follows the command.
	t.watch(parentOf(f.path))
	c.git = t.layout.inGit(f.path) && !t.layout.transient(f.path) && objectRepo(f.path, f.Kind) == ""
	if t.marks.add(f.path, c) && t.claims != nil {
		_, _ = t.claims.Write(appendClaim(nil, f.path, c.tree)) // after a kill, the change would need --all
	}
}

// paused is called when commands have left the finished claims alone for a moment.
func (s *Store) paused() {
	s.enter()
	defer s.leave()
	if t := s.recording; t != nil && t.whole {
		t.catchUp(s.marks.takeFinished(false))
	}
}

// catchUp logs what a command has just done to git's state or by renaming a directory. A person
// may write the same files before the command ends, and the two could then no longer be told apart.
func (t *Turn) catchUp(paths []string) {
	if len(paths) == 0 {
		return
	}
	look := hints{}
	for _, path := range paths {
		maps.Copy(look, t.refFiles(path))
	}
	for _, path := range paths {
		look.add(path, subtree)
	}
	_ = t.scanNow(look) // the next scan tries again, and reports it
	t.marks.drop(paths)
}
