package undo

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"belay/internal/event"
	"belay/internal/safefile"
	"belay/internal/text"
)

var (
	// ErrNothingToUndo means that no stored turn has changes in effect.
	ErrNothingToUndo = errors.New("nothing to undo in this workspace")
	// ErrNothingToRedo means that no turn was undone since the last one that changed anything.
	ErrNothingToRedo = errors.New("nothing to redo in this workspace")

	errNoHistory = errors.New("no turn is stored")
)

// A ConflictError says that files have changed since, and that nothing was done.
type ConflictError struct {
	Turn  int
	Redo  bool
	Paths []string
}

func (e *ConflictError) Error() string {
	since, verb, back := "turn "+strconv.Itoa(e.Turn)+" did", "undo", "redo"
	if e.Redo {
		since, verb, back = "turn "+strconv.Itoa(e.Turn)+" was undone", "redo", "undo"
	}
	return fmt.Sprintf("nothing was changed, because someone else changed these since %s: %s. "+
		"`belay %s --force` overwrites them, and `belay %s` then brings them back", since, text.List(e.Paths), verb, back)
}

// An UnsureError shows changes of which belay cannot know whose they are. Nothing was done, and the same request now goes through.
type UnsureError struct {
	Turn  int
	Paths []string
	// Idle says that no tool ran when they were made, so that undo would pass the turn over.
	Idle bool
}

func (e *UnsureError) Error() string {
	if e.Idle {
		return fmt.Sprintf("nothing was changed yet: in turn %d these changed while no tool ran, by you or by a background job: %s. "+
			"`belay undo --all` takes them back, and `belay undo` again goes on to the turn before", e.Turn, text.List(e.Paths))
	}
	return fmt.Sprintf("nothing was changed yet: belay could not see who changed these while a command of turn %d ran:\n  %s\n"+
		"If none is your own work, run the same again. Otherwise name the files to take back, as in `belay undo PATH`",
		e.Turn, text.Safe(strings.Join(e.Paths, "\n  ")))
}

// Undo takes back the newest turn that has changes in effect, or what the request names. Its paths are absolute.
// If someone else has changed one of the paths since, the error is a *ConflictError unless it says Force.
func (s *Store) Undo(r event.UndoRequest) (o Outcome, err error) {
	if resumed := s.takeResumed(false); resumed != nil && r.Turn == 0 && r.Paths == nil {
		return *resumed, nil
	}
	err = s.whenIdle(func(tr *tracker) error {
		h, passed, err := tr.toUndo(r)
		if err != nil {
			return err
		}
		if err := tr.showIdle(passed, r); err != nil {
			return err
		}
		if h == nil {
			return s.nothingToUndo(passedOver(passed, nil))
		}
		t := h.task(r.All).only(r.Paths)
		if t.empty() {
			return tr.notChanged(h, r)
		}
		if err := tr.showGuesses(h, t, r); err != nil {
			return err
		}
		tr.turn = h.number
		o, err = tr.carryOut(h, recordUndo, t, r.Force)
		o.Caveats = append(o.Caveats, passedOver(passed, o.Caveats)...)
		return err
	})
	if errors.Is(err, errNoHistory) {
		err = s.nothingToUndo(nil)
	}
	return o, err
}

// Redo takes back the last Undo.
func (s *Store) Redo(force bool) (o Outcome, err error) {
	if resumed := s.takeResumed(true); resumed != nil {
		return *resumed, nil
	}
	err = s.whenIdle(func(tr *tracker) error {
		h, err := tr.toRedo()
		if err == nil {
			tr.turn = h.number
			o, err = tr.carryOut(h, recordRedo, h.redoTask(), force)
		}
		return err
	})
	if errors.Is(err, errNoHistory) {
		err = ErrNothingToRedo
	}
	return o, err
}

// takeResumed returns the outcome of the killed undo or redo that Open has finished.
// A person who repeats the command means that same turn, not the one before it.
func (s *Store) takeResumed(redo bool) *Outcome {
	s.enter()
	defer s.leave()
	resumed := s.resumed
	if s.resumed = nil; resumed == nil || resumed.Redo != redo {
		return nil
	}
	return resumed
}

func (s *Store) nothingToUndo(notes []string) error {
	if n := s.archive.readNumber("dropped"); n > 0 {
		notes = append(notes, fmt.Sprintf("Turn %d and earlier ones were dropped to make room; limits.checkpoint_bytes sets how much is kept.", n))
	}
	if notes == nil {
		return ErrNothingToUndo
	}
	return fmt.Errorf("%w. %s", ErrNothingToUndo, text.SafeLine(strings.Join(notes, " ")))
}

// notChanged explains that a turn has nothing to undo at the request's paths, and names an earlier one that has.
func (tr *tracker) notChanged(h *history, r event.UndoRequest) error {
	if r.Paths == nil {
		return fmt.Errorf("turn %d has no changes in effect; `belay log` lists the turns", h.number)
	}
	paths := text.List(h.Layout.showAll(r.Paths))
	for earlier, err := range tr.archive.turns() {
		if err == nil && earlier.number != h.number && !earlier.task(r.All).only(r.Paths).empty() {
			return fmt.Errorf("turn %d has no change to %s in effect, but turn %d has: add --turn %[3]d to take that back", h.number, paths, earlier.number)
		}
	}
	return fmt.Errorf("no turn has a change to %s in effect; `belay log PATH` lists the stored versions of a file", paths)
}

// showGuesses stops the first undo that would overwrite or remove what may be a person's work.
func (tr *tracker) showGuesses(h *history, t task, r event.UndoRequest) error {
	var paths []string
	for _, w := range t.goals {
		kind := w.expect.Kind
		if w.guessed && kind != absent && kind != directory && !same(w.expect, w.target) && !h.Layout.incidental(w.path) && objectRepo(w.path, kind) == "" {
			paths = append(paths, w.path)
		}
	}
	if paths == nil || h.shown || r.Yes || r.Force || r.All || r.Paths != nil {
		return nil
	}
	return tr.show(h, &UnsureError{Turn: h.number, Paths: text.Fold(h.Layout.showAll(paths), h.Layout.output(paths))})
}

// showIdle stops the first undo that would pass over a turn whose background job, with no broker, may have changed files.
func (tr *tracker) showIdle(passed []*history, r event.UndoRequest) error {
	for _, h := range passed {
		if paths := h.others(byUnknown); paths != nil && !h.watched && !h.shown && !r.Yes {
			return tr.show(h, &UnsureError{h.number, paths, true})
		}
	}
	return nil
}

func (tr *tracker) show(h *history, unsure *UnsureError) error {
	log, err := openLog(tr.archive, h)
	if err != nil {
		return explain(err)
	}
	defer log.file.Close()
	return cmp.Or(explain(log.add(record{Type: recordShown})), error(unsure))
}

// withLock runs f under the archive's lock, with every turn that is not running closed. The store must be entered.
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

// whenIdle is withLock for a change to the workspace, which no running turn may overlap. Jobs wait for it at their next change.
func (s *Store) whenIdle(f func(*tracker) error) error {
	s.enter()
	defer s.leave()
	if s.current != nil {
		return errors.New("a turn is running: wait for it or interrupt it first")
	}
	if err := s.endJobs(); err != nil {
		return explain(err)
	}
	// The kernel may free a killed belay's lease a moment before it unlocks the marker.
	for start := time.Now(); s.archive.busy(0) && time.Since(start) < time.Second; {
		time.Sleep(10 * time.Millisecond)
	}
	s.dropParked() // or the tree would be in memory twice
	return s.withLock(f)
}

// turns yields the closed turns, newest first, and stops after an error. Each knows
// the content that later ones have stored until the next is yielded, and more after that.
func (a archive) turns() iter.Seq2[*history, error] {
	return func(yield func(*history, error) bool) {
		numbers, open := a.list()
		later := map[identity]keptContent{}
		for _, n := range slices.Backward(numbers) {
			if slices.Contains(open, n) {
				continue
			}
			h, err := readHistory(a, n)
			if h.later = later; !safefile.Gone(err) && (!yield(h, err) || err != nil) {
				return
			}
			maps.Copy(later, h.kept)
		}
	}
}

// toUndo returns the turn that a request means, or nil. passed are the newer ones that changed
// nothing, but for those that an earlier undo has passed over already.
func (tr *tracker) toUndo(r event.UndoRequest) (h *history, passed []*history, err error) {
	newest := 0 // of the turns that changed something
	for h, err := range tr.archive.turns() {
		switch {
		case err != nil:
			return nil, nil, err
		case r.Turn != 0 && h.number == r.Turn:
			return h, nil, nil
		case r.Turn != 0:
		case !h.undone() && !h.task(r.All).empty():
			return h, passed, nil
		case len(h.undos) == 0:
			passed = append(passed, h)
		default:
			// After an undo that left others' changes alone, --all means the rest of that same turn.
			latest := h.undos[len(h.undos)-1].latest
			if r.All && latest >= newest && (h.others(byUnknown) != nil || h.others(byShared) != nil) {
				return h, nil, nil
			}
			newest = max(newest, h.number)
			passed = slices.DeleteFunc(passed, func(later *history) bool { return later.number <= latest })
		}
	}
	if r.Turn != 0 {
		return nil, nil, noSuchTurn(r.Turn)
	}
	return nil, passed, nil
}

func noSuchTurn(number int) error {
	return fmt.Errorf("turn %d changed nothing or is not stored; `belay log` lists the turns that are", number)
}

// passedOver names turns that undo left alone, and what they did that stays, but for the caveats in said.
func passedOver(turns []*history, said []string) []string {
	said = slices.Clone(said)
	var numbers, sentences []string
	for _, h := range turns {
		numbers = append(numbers, strconv.Itoa(h.number))
		for _, caveat := range slices.Concat(h.unattributed(), h.caveats) {
			if !slices.Contains(said, caveat) {
				sentences, said = append(sentences, fmt.Sprintf("Turn %d: %s", h.number, caveat)), append(said, caveat)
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
	return append([]string{fmt.Sprintf("Passed over %s %s, which changed no file.", noun, text.List(numbers))}, sentences...)
}

// toRedo finds the turn that was undone last, unless a later one has changed things.
func (tr *tracker) toRedo() (found *history, err error) {
	newest := 0
	for h, err := range tr.archive.turns() {
		if err != nil {
			return nil, err
		}
		if len(h.undos) > 0 || !h.task(false).empty() {
			newest = h.number
			break
		}
	}
	order := -1
	for h, err := range tr.archive.moved() {
		if err != nil {
			return nil, err
		}
		if n := len(h.undos); n > 0 && h.undos[n-1].latest >= newest && h.undos[n-1].order > order {
			found, order = h, h.undos[n-1].order
		}
	}
	if found == nil {
		return nil, ErrNothingToRedo
	}
	return found, nil
}

// moved yields the turns that were ever undone, oldest first.
func (a archive) moved() iter.Seq2[*history, error] {
	return func(yield func(*history, error) bool) {
		for _, n := range slices.Compact(slices.Sorted(slices.Values(a.moves()))) {
			h, err := readHistory(a, n)
			if !safefile.Gone(err) && (!yield(h, err) || err != nil) {
				return
			}
		}
	}
}
