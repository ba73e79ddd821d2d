package undo

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"belay/internal/event"
)

// End closes the turn, makes it durable and returns what it changed. A turn in
// which no tool ran leaves no record. Later calls return the same changes.
func (t *Turn) End() (event.Changes, error) {
	t.cancel()
	_ = t.lockStarted(context.Background())
	defer t.mu.Unlock()
	if t.ended {
		return t.result, nil
	}
	t.ended, t.result = true, event.Changes{Files: []string{}, Caveats: t.caveats}
	t.store.mu.Lock()
	if t.store.current == t {
		t.store.current = nil
	}
	t.store.mu.Unlock()
	if t.tracker == nil {
		return t.result, nil
	}
	defer t.marker.Unlock()
	defer t.log.file.Close()
	defer t.tracker.close()
	if !t.used && len(t.caveats)+len(t.log.caveats) == 0 {
		t.store.archive.drop(t.log.number)
		return t.result, nil
	}
	var unstored error
	if t.used {
		unstored = t.finalScan()
	}
	err := t.tracker.closeTurn(t.log, append(t.caveatRecords(), record{Type: recordEnd, Uncovered: t.tracker.uncovered()}))
	t.result = t.log.summary()
	return t.result, explain(cmp.Or(err, unstored))
}

// finalScan walks the tree for changes that no event reported. Such a change is the turn's
// if its time falls while a tool ran.
func (t *Turn) finalScan() error {
	t.stopHeartbeat()
	ctx, acting := context.Background(), t.acting()
	watched := t.tracker.watching()
	if watched {
		changes, _ := t.tracker.refresh(ctx) // the walk tries again what failed
		_ = t.record(changes, acting.covers)
	}
	t.tracker.stopWatching()
	changes, err := t.tracker.scan(ctx, maps.Clone(t.tracker.retry), true)
	inTime := map[string]bool{}
	for _, c := range changes {
		timely := slices.ContainsFunc(t.busy, func(p period) bool { return racy(c.ctime, p.from) && c.ctime <= p.to })
		// Where letter case is ignored, only a listing shows that an old spelling is gone.
		inTime[string(c.Path)] = t.log.ranShell && (timely || watched && c.After.Kind == absent)
	}
	_ = t.record(changes, func(path string) bool { return inTime[path] || acting.covers(path) }) // closeTurn reports it
	return err
}

// closeTurn appends a turn's last records, and makes it durable if it changed
// anything. If that fails the marker stays, and the turn is recovered later.
func (tr *tracker) closeTurn(log *turnLog, records []record) error {
	changed := len(log.changes) > 0
	if changed {
		if err := tr.blobs.sync(); err != nil {
			return err
		}
	}
	if err := log.add(records...); err != nil {
		return err
	}
	if changed {
		if err := log.file.Sync(); err != nil {
			return err
		}
	}
	err := cmp.Or(tr.save(), tr.charge(measure(tr.archive.log(log.number))))
	tr.archive.unmark(log.number)
	return err
}
