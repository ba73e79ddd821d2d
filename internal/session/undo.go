package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/internal/checkpoint"
	"belay/internal/transcript"
)

// withStore runs f on the checkpoints, taking the lease first in plan mode.
func (s *Session) withStore(f func(*checkpoint.Store) (string, error)) (string, error) {
	if err := s.claim(); err != nil {
		return "", err
	}
	store := s.claimed()
	if store == nil {
		return "", errReadOnly
	}
	text, err := f(store)
	return s.redactor.String(text), err
}

func outcome(o checkpoint.Outcome, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return o.String(), nil
}

// Undo takes the workspace's last turn back.
func (s *Session) Undo(force bool) (string, error) {
	return s.withStore(func(store *checkpoint.Store) (string, error) { return outcome(store.Undo(force)) })
}

// Redo brings back the turn that was undone last.
func (s *Session) Redo(force bool) (string, error) {
	return s.withStore(func(store *checkpoint.Store) (string, error) { return outcome(store.Redo(force)) })
}

// Diff shows what the last turn changed.
func (s *Session) Diff() (string, error) { return s.withStore((*checkpoint.Store).Diff) }

// Status says what of the last turn can be taken back.
func (s *Session) Status() (string, error) { return s.withStore((*checkpoint.Store).Status) }

// TurnInfo describes one of the session's turns.
type TurnInfo = transcript.Turn

// Turns lists the turns that Rewind can go back to, oldest first.
func (s *Session) Turns() []TurnInfo { return s.log.Turns() }

// Rewind takes the files and the conversation back to before a turn. If the
// files cannot go back, the conversation stays too.
func (s *Session) Rewind(number int) (string, error) {
	if !slices.ContainsFunc(s.Turns(), func(t TurnInfo) bool { return t.Number == number }) {
		return "", fmt.Errorf("this session has no turn %d", number)
	}
	text, err := s.withStore(func(store *checkpoint.Store) (string, error) { return outcome(store.Rewind(s.id, number)) })
	if err != nil && !errors.Is(err, errReadOnly) {
		return "", err
	}
	err = s.log.Append(transcript.Record{Type: transcript.TypeRewind, Number: number})
	s.model.Load().context.Recount(s.log.Messages())
	return text, err
}

// tellUndone tells the model which of its turns were undone or redone since it
// last heard.
func (s *Session) tellUndone() error {
	store, turns := s.claimed(), s.log.Turns()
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
		i := slices.IndexFunc(undone, func(u checkpoint.UndoneTurn) bool { return u.Number == t.Number })
		switch told := slices.Contains(known, t.Number); {
		case i >= 0 && !told:
			files := undone[i].Files
			if len(files) > 30 {
				files = append(files[:30:30], "and more")
			}
			s.tell("The user ran undo: your changes for %.80q were undone. Back as they were before: %s.", t.Prompt, strings.Join(files, ", "))
		case i < 0 && told:
			s.tell("The user ran redo: your changes for %.80q are in place again.", t.Prompt)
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
