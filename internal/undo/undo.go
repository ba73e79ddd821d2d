package undo

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"belay/internal/safefile"
	"belay/internal/text"
)

var (
	// ErrNothingToUndo means that no stored turn has changes in effect.
	ErrNothingToUndo = errors.New("nothing to undo in this workspace")
	// ErrNothingToRedo means that no turn was undone since the last one that changed anything.
	ErrNothingToRedo = errors.New("nothing to redo in this workspace")
)

// A ConflictError says that files have changed since, and that nothing was done.
type ConflictError struct {
	Turn  int
	Redo  bool
	Paths []string
}

func (e *ConflictError) Error() string {
	since, verb, back := "turn "+strconv.Itoa(e.Turn), "undo", "redo"
	if e.Redo {
		since, verb, back = since+" was undone", "redo", "undo"
	}
	return fmt.Sprintf("nothing was changed, because someone else changed these since %s: %s. "+
		"`belay %s --force` overwrites them, and `belay %s` then brings them back", since, text.List(e.Paths), verb, back)
}

// Undo takes back the newest turn that has changes in effect. If someone else has
// changed one of its paths since, the error is a *ConflictError unless force is set.
func (s *Store) Undo(force bool) (Outcome, error) { return s.move(recordUndo, force, false) }

// UndoAll is Undo, together with what changed during the turn while no tool ran,
// and the git state that it shares with other worktrees.
func (s *Store) UndoAll(force bool) (Outcome, error) { return s.move(recordUndo, force, true) }

// Redo takes back the last Undo.
func (s *Store) Redo(force bool) (Outcome, error) { return s.move(recordRedo, force, false) }

func (s *Store) move(direction recordType, force, all bool) (o Outcome, err error) {
	s.mu.Lock()
	resumed := s.resumed
	s.resumed = nil
	s.mu.Unlock()
	// Open has finished a killed undo. A person who repeats the command means that
	// same turn, not the one before it.
	if resumed != nil && resumed.Redo == (direction == recordRedo) {
		return *resumed, nil
	}
	err = s.whenIdle(func(tr *tracker) error {
		find := tr.toRedo
		if direction == recordUndo {
			find = func() (*history, []goal, error) { return tr.toUndo(all) }
		}
		h, goals, err := find()
		var passed []string
		if direction == recordUndo {
			passed = passedOver(tr.unchanged(all))
		}
		if errors.Is(err, ErrNothingToUndo) && passed != nil {
			return fmt.Errorf("%w. %s", err, text.SafeLine(strings.Join(passed, " ")))
		} else if err != nil {
			return err
		}
		tr.turn = h.number
		if o, err = tr.carryOut(h, direction, goals, force); err == nil {
			o.Caveats = append(o.Caveats, passed...)
		}
		return err
	})
	if errors.Is(err, errNoHistory) {
		err = map[recordType]error{recordUndo: ErrNothingToUndo, recordRedo: ErrNothingToRedo}[direction]
	}
	return o, err
}

var errNoHistory = errors.New("no turn is stored")

// withLock runs f under the archive's lock, with every turn that is not running closed.
func (s *Store) withLock(f func(*tracker) error) error {
	if turns, _ := s.archive.list(); len(turns) == 0 {
		return errNoHistory
	}
	lock, err := s.archive.lock()
	if err != nil {
		return explain(err)
	}
	defer lock.Unlock()
	if err := s.recoverTurns(); err != nil {
		return explain(err)
	}
	tr, err := s.openTracker(true)
	if err != nil {
		return explain(err)
	}
	defer tr.close()
	return f(tr)
}

// whenIdle is withLock for a change to the workspace, which no running turn may overlap.
func (s *Store) whenIdle(f func(*tracker) error) error {
	s.mu.Lock()
	running := s.current != nil
	s.mu.Unlock()
	if running {
		return errors.New("a turn is running: wait for it or interrupt it first")
	}
	// The kernel may free a killed belay's lease a moment before it unlocks the marker.
	for start := time.Now(); s.archive.busy(0) && time.Since(start) < time.Second; {
		time.Sleep(10 * time.Millisecond)
	}
	return s.withLock(f)
}

// turns yields the closed turns, newest first, and stops after an error.
func (a archive) turns() iter.Seq2[*history, error] {
	return func(yield func(*history, error) bool) {
		numbers, open := a.list()
		for _, n := range slices.Backward(numbers) {
			if slices.Contains(open, n) {
				continue
			}
			h, err := readHistory(a, n)
			if !safefile.Gone(err) && (!yield(h, err) || err != nil) {
				return
			}
		}
	}
}

func (tr *tracker) toUndo(all bool) (*history, []goal, error) {
	for h, err := range tr.archive.turns() {
		if err != nil {
			return nil, nil, err
		}
		if goals := h.goals(all); !h.undone && len(goals) > 0 {
			return h, goals, nil
		}
	}
	return nil, nil, ErrNothingToUndo
}

// unchanged returns the turns that toUndo passes over because they changed
// nothing, but for those that an earlier undo has passed over already.
func (tr *tracker) unchanged(all bool) (turns []*history) {
	for h, err := range tr.archive.turns() {
		switch {
		case err != nil, !h.undone && len(h.goals(all)) > 0:
			return turns
		case h.undone:
			turns = slices.DeleteFunc(turns, func(later *history) bool { return later.number <= h.latest })
		default:
			turns = append(turns, h)
		}
	}
	return turns
}

// passedOver names turns that undo left alone, and what they did that stays.
func passedOver(turns []*history) []string {
	var numbers, sentences []string
	for _, h := range turns {
		numbers = append(numbers, strconv.Itoa(h.number))
		for _, caveat := range slices.Concat(h.unattributed(nil), h.caveats) {
			if caveat != networkCaveat {
				sentences = append(sentences, fmt.Sprintf("Turn %d: %s", h.number, caveat))
			}
		}
	}
	if numbers == nil {
		return nil
	}
	if more := len(sentences) - text.MaxListed; more > 0 {
		sentences = append(sentences[:text.MaxListed], fmt.Sprintf("There are %d more such effects.", more))
	}
	noun := "turn"
	if len(numbers) > 1 {
		noun = "turns"
	}
	return append([]string{fmt.Sprintf("Passed over %s %s, which changed no file that undo covers.", noun, text.List(numbers))}, sentences...)
}

// toRedo finds the turn that was undone last, unless a later one has changed things.
func (tr *tracker) toRedo() (*history, []goal, error) {
	var found *history
	newest := 0
	for h, err := range tr.archive.turns() {
		if err != nil {
			return nil, nil, err
		}
		if !h.undone && len(h.goals(false)) == 0 {
			continue
		}
		if newest = max(newest, h.number); !h.undone || h.latest < newest {
			break
		}
		found = h
	}
	if found == nil {
		return nil, nil, ErrNothingToRedo
	}
	return found, found.redoGoals(), nil
}
