package undo

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"belay/internal/event"
	"belay/internal/safefile"
	"belay/internal/text"
)

var errEnded = errors.New("the turn has ended")

// A Turn records what tools change, from Begin to End. It is safe for concurrent use.
type Turn struct {
	store  *Store
	meta   Meta
	ctx    context.Context
	cancel context.CancelFunc

	mu sync.Mutex
	// started is closed when the snapshot has been tried. Until then its
	// goroutine alone uses the fields from err on.
	started chan struct{}
	caveats []string
	used    bool // a tool has been let run
	ended   bool
	result  event.Changes

	err           error
	tracker       *tracker
	log           *turnLog
	marker        *safefile.Lock
	branches      branches
	running       [][]string // the paths of each running tool
	busy          []period
	unsynced      bool // others' changes are logged, but not yet durable
	stopHeartbeat func()
}

// A period is a time during which some tool ran, in Unix nanoseconds.
type period struct{ from, to int64 }

// Begin starts a turn. Its snapshot is taken in the background; what goes wrong
// there is reported by Before. The caller must End the turn.
func (s *Store) Begin(meta Meta) *Turn {
	meta.Prompt = text.Head(meta.Prompt, 1000)
	t := &Turn{store: s, meta: meta}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.start()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current, s.resumed = t, nil
	return t
}

func (t *Turn) start() {
	started := make(chan struct{})
	t.started = started
	go func() {
		defer close(started)
		t.err = t.prepare()
	}()
}

func (t *Turn) prepare() error {
	if t.tracker == nil {
		if err := t.open(); err != nil {
			return err
		}
	}
	if err := t.tracker.snapshot(t.ctx); err != nil {
		return err
	}
	t.branches.noteCurrent()
	return cmp.Or(t.log.add(t.actingRecord()), t.log.file.Sync())
}

// open gives the turn its number, its marker and its log.
func (t *Turn) open() (err error) {
	s := t.store
	lock, err := s.archive.lock()
	if err != nil {
		return err
	}
	defer lock.Unlock()
	if err := s.recoverTurns(); err != nil {
		return err
	}
	turns, _ := s.archive.list()
	number := 1
	for i, n := range turns {
		if number = n + 1; i <= len(turns)-maxTurns && !s.archive.running(n) {
			s.archive.drop(n)
		}
	}
	if t.marker, err = safefile.LockFile(s.archive.marker(number)); err != nil {
		return err
	}
	if t.log, err = openLog(s.archive, &history{number: number}); err == nil {
		err = t.log.add(record{Type: recordTurn, Header: &header{logVersion, time.Now().UTC(), t.meta, s.layout}})
		if err == nil {
			t.tracker, err = s.openTracker(false)
		}
		if err != nil {
			t.log.file.Close()
		}
	}
	if err != nil {
		s.archive.drop(number)
		t.marker.Unlock()
		return err
	}
	t.tracker.turn, t.branches.tracker = number, t.tracker
	return nil
}

// lockStarted waits for the snapshot, and returns with t.mu held unless ctx ends.
func (t *Turn) lockStarted(ctx context.Context) error {
	for t.mu.Lock(); !t.isStarted(); t.mu.Lock() {
		started := t.started
		t.mu.Unlock()
		select {
		case <-started:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (t *Turn) isStarted() bool {
	select {
	case <-t.started:
		return true
	default:
		return false
	}
}

// Before is called before a tool acts on the given absolute paths, or with nil
// on anything. After an error the tool must not run; otherwise After must follow
// with the same paths. Calls may nest and overlap.
func (t *Turn) Before(ctx context.Context, paths []string) error {
	if err := t.lockStarted(ctx); err != nil {
		return err
	}
	if t.err != nil && !t.ended { // the cause may have been mended
		t.start()
		t.mu.Unlock()
		if err := t.lockStarted(ctx); err != nil {
			return err
		}
	}
	defer t.mu.Unlock()
	if t.ended {
		return errEnded
	}
	if t.err != nil {
		return explain(t.err)
	}
	// Undo will restore what others have changed so far, so that must be durable.
	changes, err := t.tracker.refresh(ctx)
	if err = cmp.Or(t.record(changes, t.acting().covers), err); err == nil && t.unsynced {
		err = cmp.Or(t.tracker.blobs.sync(), t.log.file.Sync())
		t.unsynced = err != nil
	}
	if err != nil {
		return explain(err)
	}
	t.caveats = append(t.caveats, t.tracker.caveatsFor(paths)...)
	t.running = append(t.running, paths)
	if err := t.log.add(append(t.caveatRecords(), t.actingRecord())...); err != nil {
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

// After is called when the tool of a Before has finished. What goes wrong here
// is reported by the next Before, or by End.
func (t *Turn) After(paths []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended || !t.used {
		return
	}
	i := slices.IndexFunc(t.running, func(p []string) bool { return slices.Equal(p, paths) })
	if i < 0 {
		return
	}
	changes, _ := t.tracker.refresh(context.Background())
	_ = t.record(changes, t.acting().covers)
	if t.running = slices.Delete(t.running, i, i+1); len(t.running) == 0 {
		t.busy[len(t.busy)-1].to = time.Now().UnixNano()
		t.stopHeartbeat()
	}
	_ = t.log.add(t.actingRecord())
}

func (t *Turn) acting() (a acting) {
	for _, paths := range t.running {
		a.Anything = a.Anything || paths == nil
		for _, path := range paths {
			a.Paths = append(a.Paths, name(path))
		}
	}
	return a
}

func (t *Turn) actingRecord() record {
	a := t.acting()
	return record{Type: recordActing, Acting: &a, Branches: t.branches.own}
}

// record logs changes, as the turn's own where byTurn says so.
func (t *Turn) record(changes []change, byTurn func(path string) bool) error {
	for i, c := range changes {
		if !byTurn(string(c.Path)) {
			changes[i].By = t.log.otherAuthor()
		}
	}
	changes = t.branches.attribute(changes)
	t.unsynced = t.unsynced || slices.ContainsFunc(changes, func(c change) bool {
		return c.By == byUnknown || c.By == byOutsider && !t.log.Layout.inGit(string(c.Path))
	})
	return t.log.add(changeRecords(changes)...)
}

func (h *history) otherAuthor() author {
	if h.ranShell {
		return byUnknown
	}
	return byOutsider
}

// Caveat adds a sentence on something that undo cannot take back. Repeats are dropped.
func (t *Turn) Caveat(sentence string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return
	}
	if t.caveats = append(t.caveats, sentence); t.isStarted() && t.tracker != nil {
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
