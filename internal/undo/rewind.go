package undo

import (
	"cmp"
	"errors"
	"slices"

	"belay/internal/event"
)

// Rewind undoes a session's turns from the given number on, newest first, or only the request's
// paths in them. If any of them is in conflict, it changes nothing.
func (s *Store) Rewind(session string, number int, r event.UndoRequest) (total Outcome, err error) {
	err = s.whenIdle(func(tr *tracker) error {
		var turns, unchanged []*history
		var unsure error
		assume := map[string]state{}
		for h, err := range tr.archive.turns() {
			if err != nil {
				return err
			}
			if h.Session != session || h.Number < number || h.undone() {
				continue
			}
			t := h.task(false).only(r.Paths)
			if t.empty() {
				unchanged = append(unchanged, h)
				continue
			}
			tr.layout = h.Layout
			p, err := tr.plan(t, true, assume)
			if err := cmp.Or(explain(err), h.refusal(recordUndo, p, r.Force)); err != nil {
				return err
			}
			for _, s := range p.steps {
				assume[string(s.Path)] = s.To
			}
			turns, unsure = append(turns, h), errors.Join(unsure, tr.showGuesses(h, t, r))
		}
		if unsure != nil {
			return unsure
		}
		for _, h := range turns {
			tr.turn = turns[len(turns)-1].number
			o, err := tr.carryOut(h, recordUndo, h.task(false).only(r.Paths), r.Force)
			if err != nil {
				return err
			}
			mergeOutcome(&total, o)
		}
		if r.Paths == nil {
			total.Caveats = append(total.Caveats, passedOver(unchanged, total.Caveats)...)
		}
		return nil
	})
	if errors.Is(err, errNoHistory) {
		err = nil
	}
	return total, err
}

// An UndoneTurn is a turn whose changes are no longer in effect, or not all.
type UndoneTurn struct {
	// Number is the turn's number in its session.
	Number int
	Files  []string
	Part   bool
}

// Undone returns a session's undone turns, oldest first.
func (s *Store) Undone(session string) (undone []UndoneTurn, err error) {
	for h, err := range s.archive.moved() {
		if err != nil {
			return nil, err
		}
		if h.Session != session || len(h.undos) == 0 {
			continue
		}
		var files []string
		for _, m := range h.undos {
			files = append(files, h.Layout.describe(m.steps).Files()...)
		}
		slices.Sort(files)
		undone = append(undone, UndoneTurn{h.Number, slices.Compact(files), !h.undone()})
	}
	return undone, nil
}
