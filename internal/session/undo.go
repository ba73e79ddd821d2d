package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/internal/event"
	"belay/internal/policy"
	"belay/internal/session/transcript"
	"belay/internal/undo"
)

// history returns the checkout's undo history, to read.
func (s *Session) history() (*undo.Store, error) {
	if s.cfg.Policy == string(policy.ReadOnly) {
		return nil, errReadOnly
	}
	return s.checkout.History()
}

// reading runs f on the undo history.
func reading[T any](s *Session, f func(*undo.Store) (T, error)) (result T, err error) {
	store, err := s.history()
	if err != nil {
		return result, err
	}
	return f(store)
}

// changing is reading for an f that changes files, and so needs the lease, in plan mode too.
func changing[T any](s *Session, f func(*undo.Store) (T, error)) (result T, err error) {
	defer s.need()()
	if err := s.claim(); err != nil {
		return result, err
	}
	return reading(s, f)
}

// Undo takes back the workspace's last turn, or what the request names. Its paths are as the user types them.
func (s *Session) Undo(r event.UndoRequest) (event.Restore, error) {
	return changing(s, func(store *undo.Store) (event.Restore, error) {
		if r.Paths = store.Locate(r.Paths...); r.Session {
			return store.Rewind(s.id, 0, r)
		}
		return store.Undo(r)
	})
}

// Redo reverses the last Undo.
func (s *Session) Redo(force bool) (event.Restore, error) {
	return changing(s, func(store *undo.Store) (event.Restore, error) { return store.Redo(force) })
}

// Diff shows what the last turn changed, or what the request names. Its paths are as the user types them.
func (s *Session) Diff(r event.DiffRequest) (event.Diff, error) {
	return reading(s, func(store *undo.Store) (event.Diff, error) {
		if r.Paths = store.Locate(r.Paths...); r.Session {
			return store.DiffSession(s.id, r.Paths)
		}
		return store.Diff(r)
	})
}

// Status says what of the last turn can be taken back.
func (s *Session) Status() (event.UndoStatus, error) { return reading(s, (*undo.Store).Status) }

// Log lists the checkout's stored turns, newest first.
func (s *Session) Log() ([]event.StoredTurn, error) { return reading(s, (*undo.Store).Log) }

// Versions lists the stored versions of a file, newest first.
func (s *Session) Versions(path string) ([]event.Version, error) {
	return reading(s, func(store *undo.Store) ([]event.Version, error) { return store.Versions(store.Locate(path)[0]) })
}

// RestoreVersion gives a file one of its stored versions, and tells the model so.
func (s *Session) RestoreVersion(id string) (event.Version, error) {
	v, err := changing(s, func(store *undo.Store) (event.Version, error) { return store.Restore(id) })
	if err == nil {
		s.inbox.note("The user restored an earlier version of %s.", v.Path)
	}
	return v, err
}

// Waive lets commands destroy what undo cannot keep under a path, or with revoke no longer. It
// returns the paths that are waived, and with "" does only that.
func (s *Session) Waive(path string, revoke bool) ([]string, error) {
	return reading(s, func(store *undo.Store) (paths []string, err error) {
		if path != "" {
			err = store.Waive(store.Locate(path)[0], revoke)
		}
		return store.Waived(), err
	})
}

// TurnInfo describes one of the session's turns.
type TurnInfo = transcript.Turn

// Turns lists the turns that Rewind can go back to, oldest first.
func (s *Session) Turns() []TurnInfo { return s.log.Turns() }

// Rewind takes the files and the conversation back to before a turn. If the files
// cannot go back, the conversation stays too. files is nil in a read-only session.
func (s *Session) Rewind(number int, force bool) (files *event.Restore, err error) {
	if !slices.ContainsFunc(s.Turns(), func(t TurnInfo) bool { return t.Number == number }) {
		return nil, fmt.Errorf("this session has no turn %d", number)
	}
	restored, err := changing(s, func(store *undo.Store) (event.Restore, error) {
		return store.Rewind(s.id, number, event.UndoRequest{Force: force})
	})
	if err == nil {
		files = &restored
	} else if !errors.Is(err, errReadOnly) {
		return nil, err
	}
	err = s.log.Append(transcript.Record{Type: transcript.TypeRewind, Number: number})
	s.model.Load().context.Recount(s.log.Messages())
	return files, err
}

// tellUndone tells the model which of its turns were undone or redone since it
// last heard.
func (s *Session) tellUndone() error {
	turns := s.log.Turns()
	if s.cfg.Policy == string(policy.ReadOnly) || len(turns) == 0 {
		return nil
	}
	undone, err := reading(s, func(store *undo.Store) ([]undo.UndoneTurn, error) { return store.Undone(s.id) })
	if err != nil {
		return err
	}
	known := s.log.Undone()
	var now []int
	for _, t := range turns {
		i := slices.IndexFunc(undone, func(u undo.UndoneTurn) bool { return u.Number == t.Number })
		switch told := slices.Contains(known, t.Number); {
		case i >= 0 && (!told || s.undoneFiles[t.Number] != 0 && s.undoneFiles[t.Number] != len(undone[i].Files)):
			files := undone[i].Files
			if len(files) > 30 {
				files = append(files[:30:30], "and more")
			}
			which := "your changes"
			if undone[i].Part {
				which = "some of your changes"
			}
			s.inbox.note("The user ran undo: %s for %.80q were undone. Back as they were before: %s.", which, t.Prompt, strings.Join(files, ", "))
		case i < 0 && told:
			s.inbox.note("The user ran redo: your changes for %.80q are in place again.", t.Prompt)
		}
		if i >= 0 {
			now, s.undoneFiles[t.Number] = append(now, t.Number), len(undone[i].Files)
		}
	}
	if slices.Equal(now, known) {
		return nil
	}
	return s.log.Append(transcript.Record{Type: transcript.TypeUndone, Numbers: now})
}
