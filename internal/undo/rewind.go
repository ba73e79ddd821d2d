package undo

import (
	"encoding/json"
	"errors"
	"io"

	"belay/internal/safefile"
)

// Rewind undoes a session's turns from the given number on, newest first. If any
// of them is in conflict, it changes nothing.
func (s *Store) Rewind(session string, number int) (total Outcome, err error) {
	err = s.whenIdle(func(tr *tracker) error {
		var turns, unchanged []*history
		assume := map[string]state{}
		for h, err := range tr.archive.turns() {
			if err != nil {
				return err
			}
			goals := h.goals(false)
			if h.Session != session || h.Number < number || h.undone {
				continue
			}
			if len(goals) == 0 {
				unchanged = append(unchanged, h)
				continue
			}
			tr.layout = h.Layout
			p, err := tr.plan(goals, true, assume)
			if err != nil {
				return explain(err)
			}
			if len(p.conflicts) > 0 {
				return &ConflictError{Turn: h.number, Paths: h.Layout.showAll(p.conflicts)}
			}
			for _, s := range p.steps {
				assume[string(s.Path)] = s.To
			}
			turns = append(turns, h)
		}
		for _, h := range turns {
			tr.turn = turns[len(turns)-1].number
			o, err := tr.carryOut(h, recordUndo, h.goals(false), false)
			if err != nil {
				return err
			}
			mergeOutcome(&total, o)
		}
		total.Caveats = append(total.Caveats, passedOver(unchanged)...)
		return nil
	})
	if errors.Is(err, errNoHistory) {
		err = nil
	}
	return total, err
}

// An UndoneTurn is a turn whose changes are no longer in effect.
type UndoneTurn struct {
	// Number is the turn's number within its session.
	Number int
	Files  []string
}

// Undone returns a session's undone turns, oldest first.
func (s *Store) Undone(session string) (undone []UndoneTurn, err error) {
	numbers, _ := s.archive.list()
	for _, n := range numbers {
		if !s.archive.belongs(n, session) {
			continue
		}
		h, err := readHistory(s.archive, n)
		if err != nil && !safefile.Gone(err) {
			return nil, err
		}
		if h.undone {
			undone = append(undone, UndoneTurn{h.Number, h.outcome(recordUndo, plan{steps: h.last}, nil).Files()})
		}
	}
	return undone, nil
}

// belongs reads no more of a log than its header.
func (a archive) belongs(turn int, session string) bool {
	var r record
	_, _ = safefile.ReadJournal(a.log(turn), func(line []byte) error { // the error is the one that stops the read
		return errors.Join(json.Unmarshal(line, &r), io.EOF)
	})
	return r.Header != nil && r.Header.Session == session
}
