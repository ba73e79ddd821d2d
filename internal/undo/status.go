package undo

import (
	"context"
	"errors"
	"strings"

	"belay/internal/event"
)

// read runs f on the store's history, unless there is none.
func (s *Store) read(f func(*tracker) error) error {
	s.enter()
	defer s.leave()
	if t := s.recording; t != nil && t.ended {
		if err := t.refresh(context.Background()); err != nil {
			return explain(err)
		}
	}
	if err := s.withLock(f); !errors.Is(err, errNoHistory) {
		return err
	}
	return nil
}

// Status says what Undo and Redo would do now.
func (s *Store) Status() (status event.UndoStatus, err error) {
	status.Dropped = s.archive.readNumber("dropped")
	err = s.read(func(tr *tracker) error {
		status.Running = s.archive.busy(0)
		var last *history
		for h, err := range s.archive.turns() {
			if err != nil {
				return err
			}
			last = h
			break
		}
		if last == nil {
			return nil
		}
		status.Last, status.Bytes, status.MaxBytes = new(last.stored()), measure(s.dir), s.MaxBytes
		h, _, err := tr.toUndo(event.UndoRequest{})
		if err != nil {
			return err
		}
		if h == nil || h.number != last.number {
			status.Unchanged, status.Caveats = len(last.undos) == 0, last.unattributed()
			if status.Unchanged {
				status.Caveats = last.leftOver()
			}
		}
		if h != nil {
			tr.layout = h.Layout
			p, err := tr.plan(h.task(false), true, nil)
			if err != nil {
				return err
			}
			o := h.outcome(recordUndo, p, nil)
			if o.Caveats = append(o.Caveats, h.leftOver()...); p.open != nil {
				o.Caveats = append(o.Caveats, "Undo waits until the database "+p.open.Path+" is closed.")
			}
			if len(h.uncovered) > 0 {
				o.Caveats = append(o.Caveats, "Not covered: "+strings.Join(h.uncovered, "; ")+".")
			}
			status.Undo, status.Conflicts = &o, h.Layout.showAll(p.conflicts)
		}
		if h, err := tr.toRedo(); err == nil {
			status.Redo = new(h.stored())
		}
		return nil
	})
	return status, err
}

// Log lists the stored turns, newest first.
func (s *Store) Log() (turns []event.StoredTurn, err error) {
	err = s.read(func(*tracker) error {
		for h, err := range s.archive.turns() {
			if err != nil {
				return err
			}
			turn := h.stored()
			turn.Changes = h.summary(false)
			turns = append(turns, turn)
		}
		return nil
	})
	return turns, err
}
