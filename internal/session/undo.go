package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/internal/event"
	"belay/internal/session/transcript"
	"belay/internal/undo"
)

// undoStore returns the checkout's undo history. In plan mode it first claims the checkout.
func (s *Session) undoStore() (*undo.Store, error) {
	if err := s.claim(); err != nil {
		return nil, err
	}
	if store := s.checkout.Undo(); store != nil {
		return store, nil
	}
	return nil, errReadOnly
}

// Undo takes the workspace's last turn back. force overwrites later changes to its
// files, and all includes what changed while no tool ran.
func (s *Session) Undo(force, all bool) (event.Restore, error) {
	store, err := s.undoStore()
	if err != nil {
		return event.Restore{}, err
	}
	if all {
		return store.UndoAll(force)
	}
	return store.Undo(force)
}

// Redo brings back the turn that was undone last.
func (s *Session) Redo(force bool) (event.Restore, error) {
	store, err := s.undoStore()
	if err != nil {
		return event.Restore{}, err
	}
	return store.Redo(force)
}

// Diff shows what the last turn changed.
func (s *Session) Diff() (event.Diff, error) {
	store, err := s.undoStore()
	if err != nil {
		return event.Diff{}, err
	}
	return store.Diff()
}

// Status says what of the last turn can be taken back.
func (s *Session) Status() (event.UndoStatus, error) {
	store, err := s.undoStore()
	if err != nil {
		return event.UndoStatus{}, err
	}
	return store.Status()
}

// TurnInfo describes one of the session's turns.
type TurnInfo = transcript.Turn

// Turns lists the turns that Rewind can go back to, oldest first.
func (s *Session) Turns() []TurnInfo { return s.log.Turns() }

// Rewind takes the files and the conversation back to before a turn. If the files
// cannot go back, the conversation stays too. files is nil in a read-only session.
func (s *Session) Rewind(number int) (files *event.Restore, err error) {
	if !slices.ContainsFunc(s.Turns(), func(t TurnInfo) bool { return t.Number == number }) {
		return nil, fmt.Errorf("this session has no turn %d", number)
	}
	store, err := s.undoStore()
	if err == nil {
		files = &event.Restore{}
		*files, err = store.Rewind(s.id, number)
	}
	if err != nil && !errors.Is(err, errReadOnly) {
		return nil, err
	}
	err = s.log.Append(transcript.Record{Type: transcript.TypeRewind, Number: number})
	s.model.Load().context.Recount(s.log.Messages())
	return files, err
}

// tellUndone tells the model which of its turns were undone or redone since it
// last heard.
func (s *Session) tellUndone() error {
	store, turns := s.checkout.Undo(), s.log.Turns()
	if store == nil || len(turns) == 0 {
		return nil
	}
	undone, err := store.Undone(s.id)
	if err != nil {
		return err
	}
	known := s.log.Undone()
	var now []int
	for _, t := range turns {
		i := slices.IndexFunc(undone, func(u undo.UndoneTurn) bool { return u.Number == t.Number })
		switch told := slices.Contains(known, t.Number); {
		case i >= 0 && !told:
			files := undone[i].Files
			if len(files) > 30 {
				files = append(files[:30:30], "and more")
			}
			s.inbox.note("The user ran undo: your changes for %.80q were undone. Back as they were before: %s.", t.Prompt, strings.Join(files, ", "))
		case i < 0 && told:
			s.inbox.note("The user ran redo: your changes for %.80q are in place again.", t.Prompt)
		}
		if i >= 0 {
			now = append(now, t.Number)
		}
	}
	if slices.Equal(now, known) {
		return nil
	}
	return s.log.Append(transcript.Record{Type: transcript.TypeUndone, Numbers: now})
}
