package undo

import (
	"errors"

	"belay/internal/event"
)

// read runs f on the store's history, unless there is none.
func (s *Store) read(f func(*tracker) error) error {
	if err := s.withLock(f); !errors.Is(err, errNoHistory) {
		return err
	}
	return nil
}

// Status says what Undo and Redo would do now.
func (s *Store) Status() (status event.UndoStatus, err error) {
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
		h, goals, err := tr.toUndo(false)
		if err != nil && !errors.Is(err, ErrNothingToUndo) {
			return err
		}
		if (h == nil || h.number != last.number) && !last.undone {
			status.Unchanged, status.Caveats = true, last.outcome(recordUndo, plan{}, nil).Caveats
		}
		if h != nil {
			tr.layout = h.Layout
			p, err := tr.plan(goals, true, nil)
			if err != nil {
				return err
			}
			h.ranShell = true // status names what is not covered after any turn
			status.Undo, status.Conflicts = new(h.outcome(recordUndo, p, nil)), h.Layout.showAll(p.conflicts)
		}
		if h, _, err := tr.toRedo(); err == nil {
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
			turn.Changes = h.summary()
			turns = append(turns, turn)
		}
		return nil
	})
	return turns, err
}
