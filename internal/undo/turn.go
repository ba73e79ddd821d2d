package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"belay/internal/event"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/text"
)

var errEnded = errors.New("the turn has ended")

// A Turn records what tools change, from Begin to End. It is safe for concurrent use.
type Turn struct {
	store  *Store
	meta   Meta
	ctx    context.Context // ends with the turn
	cancel context.CancelFunc

	caveats []string // those that the log does not have yet
	used    bool     // a tool has been let run
	ended   bool
	result  event.Changes

	// The rest is set once a tool needs the turn.
	*recorder
	marker *safefile.Lock // once the turn has ended, the archive's lock for jobs
	claims *os.File       // the marker, which lists the claims that no scan has seen the end of
	// whole says that the snapshot is taken. Until then, only the paths of file tools are looked at.
	whole         bool
	running       [][]string // the paths of each running tool
	unconfined    bool       // one of them runs where the broker does not see it
	hadJobs       bool       // at the last scan
	busy          []period
	stopHeartbeat func()
	sent          *uint64 // Commands.Sent before the first command
	cached        int64   // the bytes of regenerable files that were kept
}

// A period is a time during which some tool ran, in Unix nanoseconds.
type period struct{ from, to int64 }

// Begin starts a turn, which costs nothing until a tool is about to change something. The caller must End it.
func (s *Store) Begin(meta Meta) *Turn {
	s.enter()
	defer s.leave()
	s.current, s.resumed = s.newTurn(meta), nil
	return s.current
}

func (s *Store) newTurn(meta Meta) *Turn {
	meta.Prompt = text.Head(meta.Prompt, 1000)
	t := &Turn{store: s, meta: meta, stopHeartbeat: func() {}}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

// Prepare takes the snapshot that a command will need, and reports whether undo can
// then bring back all that a command could destroy. Before reports what goes wrong.
func (t *Turn) Prepare(ctx context.Context) (safe bool) {
	if t.store.enterUnless(ctx) != nil {
		return false
	}
	defer t.store.leave()
	if t.ended || t.prepare(ctx, true) != nil {
		return false
	}
	waived := t.Waived()
	exposed := func(path string, n *node) {
		switch {
		case n.Gap == secretFile: // any sandbox keeps commands from it
			safe = safe && t.policy.Mode() != policy.FullAccess
		case n.unkept():
			safe = safe && t.hasBroker() && !safefile.WithinAny(path, waived)
		}
	}
	safe = true
	for _, scope := range t.layout.Scopes {
		if n := t.tree.find(string(scope)); n != nil && (!t.hasBroker() || waived != nil) {
			n.eachPath(string(scope), func(n *node) bool { return !n.restorable() && n.Gap != regenerable }, exposed)
		}
	}
	return safe
}

// prepare opens the turn's log and, with whole, brings the snapshot up to all that the policy lets commands write.
func (t *Turn) prepare(ctx context.Context, whole bool) error {
	if t.recorder == nil {
		if err := t.open(); err != nil {
			return err
		}
	}
	if t.whole && t.policy == t.Policy() || !t.whole && !whole && !t.writing(0) {
		return nil
	}
	if !t.ended {
		var stop context.CancelFunc
		ctx, stop = context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(t.ctx, stop)()
	}
	return t.snapshot(ctx)
}

// open gives the turn its number, its marker and its log.
func (t *Turn) open() (err error) {
	s, last := t.store, t.store.recording
	if last != nil {
		_ = last.refresh(context.Background()) // the next scan tries again
		if err := last.release(); err != nil {
			return err
		}
	}
	lock, err := s.archive.lock()
	if err != nil {
		return err
	}
	defer lock.Unlock()
	if err := s.recoverTurns(); err != nil {
		return err
	}
	number := s.archive.number(t.meta.Number)
	if turns, _ := s.archive.list(); len(turns) == 0 {
		_ = os.WriteFile(s.archive.file("moves"), nil, 0o600) // without it, more logs are read
	} else if len(turns) >= maxTurns {
		s.dropTurns(s.archive, slices.DeleteFunc(turns[:len(turns)-maxTurns*9/10], s.archive.running), fmt.Sprintf("a checkout keeps %d turns", maxTurns))
	}
	s.archive.noteCheckout(s.root)
	if t.marker, err = safefile.LockFile(s.archive.marker(number)); err != nil {
		return err
	}
	log, err := openLog(s.archive, newHistory(number))
	var tr *tracker
	if err == nil {
		if tr, err = s.unpark(); err == nil {
			if err = log.add(record{Type: recordTurn, Header: &header{logVersion, time.Now().UTC(), t.meta, tr.layout}}); err != nil {
				tr.close()
			}
		}
		if err != nil {
			log.file.Close()
		}
	}
	if err != nil {
		s.archive.drop(number)
		t.marker.Unlock()
		return err
	}
	t.recorder, s.recording = newRecorder(tr, log, s.marks), t
	t.claims, _ = os.OpenFile(t.marker.Path(), os.O_WRONLY|os.O_APPEND, 0) // without it, a killed command's changes need --all
	// What the last turn's jobs do from now on is this turn's, so no snapshot may swallow it.
	tr.unbroken = last != nil && tr.saved != nil
	return nil
}

// snapshot records the workspace as it is now, or the part that a new grant has added.
func (t *Turn) snapshot(ctx context.Context) error {
	if t.whole {
		if err := t.refreshAll(ctx); err != nil {
			return err
		}
	}
	jobs, edits := t.unbroken, t.editsUnderWay()
	failed := t.tracker.snapshot(ctx, t.whole)
	// What a file tool has done meanwhile must not pass for the turn's starting point.
	for i, c := range edits {
		edits[i].After = t.stateAt(string(c.Path))
	}
	edits = slices.DeleteFunc(edits, func(c change) bool { return same(c.Before, c.After) })
	if err := cmp.Or(failed, t.record(edits, t.evidence())); err != nil {
		return err
	}
	t.tree.each(func(n *node) {
		if n.unkept() {
			t.unkept[n.identity()] = n.Gap
		}
	})
	t.branches.noteCurrent()
	err := cmp.Or(t.logKept(false), t.log.add(record{Type: recordSnapshot, Layout: &t.layout, Watched: t.hasBroker()}, t.actingRecord()), t.log.file.Sync())
	if t.whole = err == nil; err == nil && jobs {
		return t.noteCommands()
	}
	return err
}

// editsUnderWay returns the paths of the running file tools and the directories above them, with their last known states.
func (t *Turn) editsUnderWay() (edits []change) {
	for _, path := range slices.Concat(t.running...) {
		for ; t.covers(path); path = parentOf(path) {
			if !slices.ContainsFunc(edits, func(c change) bool { return string(c.Path) == path }) {
				edits = append(edits, change{Path: name(path), Before: t.stateAt(path)})
			}
		}
	}
	return edits
}

// noteCommands logs that commands have run in the turn, though no tool may have started them.
func (t *Turn) noteCommands() error {
	t.used, t.hadJobs = true, true
	if t.log.ranShell {
		return nil
	}
	return t.log.add(record{Type: recordActing, Acting: &acting{Anything: true, Watched: true}}, t.actingRecord())
}

// Before is called before a tool acts on the given absolute paths, or with nil
// on anything. After an error the tool must not run; otherwise After must follow
// with the same paths. Calls may nest and overlap.
func (t *Turn) Before(ctx context.Context, paths []string) error {
	if err := t.store.enterUnless(ctx); err != nil {
		return err
	}
	defer t.store.leave()
	return t.before(ctx, paths)
}

func (t *Turn) before(ctx context.Context, paths []string) error {
	if t.ended {
		return errEnded
	}
	hadSnapshot := t.whole
	err := t.prepare(ctx, paths == nil)
	switch {
	case err != nil:
	case !t.whole:
		err = t.lookAt(ctx, paths)
	case hadSnapshot || paths != nil:
		err = t.refresh(ctx, paths...)
	}
	if err != nil {
		return explain(err)
	}
	var files []found
	for _, path := range paths {
		files = append(files, lstat(path))
	}
	if err := t.keep(files, nil); err != nil {
		return err
	}
	if paths == nil && t.Commands != nil && t.sent == nil {
		t.sent = new(t.Commands.Sent())
		t.noteSent()
	}
	// Undo will restore what others have changed so far, so that must be durable.
	t.caveats = append(t.caveats, t.caveatsFor(paths)...)
	t.running = append(t.running, paths)
	if err = t.log.add(append(t.caveatRecords(), t.actingRecord())...); err == nil && t.unsynced {
		err = cmp.Or(t.blobs.sync(), t.log.file.Sync())
		t.unsynced = err != nil
	}
	if err != nil {
		t.running = t.running[:len(t.running)-1]
		_ = t.log.add(t.actingRecord()) // written once the failed record has been
		return explain(err)
	}
	if t.used = true; len(t.running) == 1 {
		t.busy = append(t.busy, period{from: time.Now().UnixNano()})
		t.stopHeartbeat = startHeartbeat(t.marker.Path())
	}
	return nil
}

// lookAt stores and logs the present state of a file tool's paths, in place of a snapshot.
func (t *Turn) lookAt(ctx context.Context, paths []string) error {
	t.usePolicy()
	if err := t.refresh(ctx); err != nil { // what other file tools have done so far
		return err
	}
	if _, err := t.scanPaths(ctx, paths); err != nil {
		return err
	}
	var seen []change
	for _, path := range paths {
		for ; t.covers(path); path = parentOf(path) {
			c := change{Path: name(path), After: t.stateAt(path)}
			if seen = append(seen, c); c.After.unkept() {
				t.unkept[c.After.identity()] = c.After.Gap
			} else if s := c.After; s.stored() && !s.Scrubbed { // an earlier turn may have logged it without its content
				t.kept = append(t.kept, keptContent{Ino: s.Ino, Size: s.Size, Mtime: s.Mtime, Sum: s.Sum})
			}
		}
	}
	slices.Reverse(seen)
	t.unsynced = true
	return cmp.Or(t.log.add(record{Type: recordSeen, Changes: seen, Layout: &t.layout}), t.logKept(false))
}

// Unconfined says that a tool for which Before has been called runs where the broker does not see it.
func (t *Turn) Unconfined() {
	t.store.enter()
	defer t.store.leave()
	if !t.ended && t.whole && len(t.running) > 0 && !t.unconfined {
		if t.hasBroker() {
			_ = t.refreshAll(context.Background()) // the next scan tries again
		}
		t.unconfined = true
		_ = t.log.add(t.actingRecord()) // stays queued
	}
}

// After is called when the tool of a Before has finished. What goes wrong here
// is reported by the next Before, or by End.
func (t *Turn) After(paths []string) {
	t.store.enter()
	defer t.store.leave()
	t.after(paths)
}

func (t *Turn) after(paths []string) {
	i := slices.IndexFunc(t.running, func(p []string) bool { return slices.Equal(p, paths) })
	if t.ended || i < 0 {
		return
	}
	_ = t.refresh(context.Background())
	if t.running = slices.Delete(t.running, i, i+1); len(t.running) == 0 {
		t.busy[len(t.busy)-1].to, t.unconfined = time.Now().UnixNano(), false
		t.stopHeartbeat()
	}
	t.noteSent()
	_ = t.log.add(append(t.caveatRecords(), t.actingRecord())...)
}

func (t *Turn) noteSent() {
	if t.sent != nil && t.Commands.Sent() != *t.sent {
		t.caveats = append(t.caveats, NetworkCaveat)
	}
}

// refresh logs what has changed since the last scan, at the given paths too. With
// a watcher or a broker, it looks only at the paths that they reported.
func (t *Turn) refresh(ctx context.Context, paths ...string) error {
	return t.takeIn(ctx, paths, !t.hasBroker() || t.unconfined)
}

// refreshAll is refresh for when the broker's word is not enough.
func (t *Turn) refreshAll(ctx context.Context) error { return t.takeIn(ctx, nil, true) }

func (t *Turn) takeIn(ctx context.Context, paths []string, all bool) error {
	edited := slices.Concat(t.running...)
	if !t.whole {
		changes, err := t.scanPaths(ctx, edited)
		return cmp.Or(t.record(changes, t.evidence()), err)
	}
	jobs := t.writing(0)
	r := t.marks.take(t.poll, t.writing)
	for _, path := range slices.Concat(paths, edited) {
		r.hints.add(path, itself)
	}
	for path := range t.retry {
		r.hints.add(path, itself)
	}
	walk := r.missed
	if !t.watching() {
		walk = all
	}
	t.edited = edited
	t.catchSecrets(ctx)
	changes, err := t.scan(ctx, r.hints, walk)
	err = cmp.Or(t.record(changes, t.evidence()), err)
	t.edited, t.hadJobs = nil, jobs
	if t.marks.drop(r.spent); len(r.spent) > 0 && t.claims != nil && t.claims.Truncate(0) == nil {
		_, _ = t.claims.Write(t.marks.encode()) // after a kill, those changes would need --all
	}
	return err
}

// evidence is for changes made since the last scan.
func (t *Turn) evidence() evidence {
	a := t.acting()
	// Between turns, a new mode is more likely the person's than a job's.
	running := a.Anything || t.hadJobs && !t.ended
	return evidence{edited: a.edits, running: func(change) bool { return running }, watched: a.Watched}
}

func (t *Turn) acting() acting {
	a := acting{Watched: t.hasBroker() && !t.unconfined}
	for _, paths := range t.running {
		a.Anything = a.Anything || paths == nil
		for _, path := range paths {
			a.Paths = append(a.Paths, name(path))
		}
	}
	return a
}

func (t *Turn) actingRecord() record {
	return record{Type: recordActing, Acting: new(t.acting()), Branches: t.branches.own}
}

// Caveat adds a sentence on something that undo cannot take back. Repeats are dropped.
func (t *Turn) Caveat(sentence string) {
	t.store.enter()
	defer t.store.leave()
	if t.ended {
		return
	}
	if t.caveats = append(t.caveats, sentence); t.recorder != nil || t.open() == nil {
		_ = t.log.add(t.caveatRecords()...) // stays queued
	}
}

// caveatRecords takes the caveats that the log does not have yet.
func (t *Turn) caveatRecords() (records []record) {
	for i, sentence := range t.caveats {
		if !slices.Contains(t.log.caveats, sentence) && !slices.Contains(t.caveats[:i], sentence) {
			records = append(records, record{Type: recordCaveat, Caveat: sentence})
		}
	}
	t.caveats = nil
	return records
}
