package undo

import (
	"cmp"
	"context"
	"slices"

	"belay/internal/event"
	"belay/internal/safefile"
)

// End closes the turn, makes it durable and returns what it changed. A turn in which no tool
// ran leaves no record. Later calls return the same changes. If commands are still live, what
// they change is added to the turn until they end, another turn changes something, or it is undone.
func (t *Turn) End() (event.Changes, error) {
	t.cancel()
	t.store.enter()
	defer t.store.leave()
	err := t.end()
	return t.result, explain(err)
}

func (t *Turn) end() (err error) {
	if t.ended {
		return nil
	}
	s := t.store
	t.cancel()
	if t.result = (event.Changes{Files: []string{}, Caveats: t.caveats}); s.current == t {
		s.current = nil
	}
	if t.recorder == nil {
		t.ended = true
		return nil
	}
	t.stopHeartbeat()
	if t.noteSent(); t.used {
		err = t.finalScan()
	}
	t.ended = true
	if t.claims != nil {
		t.claims.Close()
		t.claims = nil
	}
	if !t.used && len(t.log.caveats) == 0 {
		s.archive.drop(t.log.number)
		return t.release()
	}
	err = cmp.Or(t.closeTurn(t.log, append(slices.Concat(t.caveatRecords(), t.objectsRecords()), record{Type: recordEnd, Uncovered: t.uncovered()})), err)
	t.result = t.log.summary(true)
	if s.archive.noteCheckout(s.root); t.whole && s.writing(0) {
		// With lease = false another belay may hold it, which serves as well.
		jobs, _ := safefile.TryLock(s.archive.file(jobsLock), 0)
		t.marker.Unlock()
		t.marker = jobs
		return err
	}
	return cmp.Or(err, t.release())
}

// release ends the recording, and keeps the tracker for the next turn.
func (t *Turn) release() (err error) {
	if t.log.unsaved {
		err = cmp.Or(t.blobs.sync(), t.log.file.Sync(), t.save())
	}
	t.log.file.Close()
	t.store.recording = nil
	t.store.park(t.tracker)
	t.marker.Unlock()
	return err
}

// Settle ends the recording of a turn's jobs, if none is left. It reports whether the store is then idle.
func (s *Store) Settle() (idle bool, err error) {
	s.enter()
	defer s.leave()
	if s.current != nil || s.Commands != nil && s.Commands.Writing(0) {
		return false, nil
	}
	return true, explain(s.endJobs())
}

// endJobs adds to the last turn what its jobs have done since it ended.
func (s *Store) endJobs() error {
	t := s.recording
	if t == nil || !t.ended {
		return nil
	}
	t.noteSent()
	return cmp.Or(t.finalScan(), t.log.add(t.caveatRecords()...), t.release())
}

// finalScan stores the large files whose versions in between were not worth storing. If a command
// ran, it also walks the tree, for the changes that neither the watcher nor the broker saw.
func (t *Turn) finalScan() error {
	ctx, watching := context.Background(), t.watching()
	if !t.whole || !t.log.ranShell {
		return t.refresh(ctx)
	}
	if watching || t.hasBroker() {
		_ = t.takeIn(ctx, nil, false) // the walk tries again what failed
	}
	look := hints{}
	for _, c := range t.log.changes {
		if c.After.Gap == deferred && c.After.Size >= looseSize {
			look.add(string(c.Path), itself)
		}
	}
	for path := range t.retry {
		look.add(path, itself)
	}
	t.final = true
	changes, err := t.scan(ctx, look, true)
	t.final = false
	e := t.evidence()
	running := e.running
	e.running = func(c change) bool {
		timely := slices.ContainsFunc(t.busy, func(p period) bool { return safefile.Racy(c.ctime, p.from) && c.ctime <= p.to })
		// Where letter case is ignored, only a listing shows that an old spelling is gone.
		return running(c) || timely || watching && c.After.Kind == absent
	}
	return cmp.Or(err, t.record(changes, e))
}

// closeTurn appends a turn's last records, and makes it durable if it changed
// anything. If that fails the marker stays, and the turn is recovered later.
func (tr *tracker) closeTurn(log *turnLog, records []record) error {
	if log.unsaved {
		if err := tr.blobs.sync(); err != nil {
			return err
		}
	}
	if err := log.add(records...); err != nil {
		return err
	}
	if log.unsaved {
		if err := log.file.Sync(); err != nil {
			return err
		}
	}
	log.unsaved = false
	err := cmp.Or(tr.save(), tr.charge(measure(tr.archive.log(log.number))))
	tr.archive.unmark(log.number)
	return err
}
