package session

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"belay/internal/config"
	"belay/internal/gate/ledger"
	"belay/internal/llm"
	"belay/internal/safefile"
	"belay/internal/session/transcript"
)

// Stored describes a stored session.
type Stored = transcript.Stored

// List returns the stored sessions of the working directory, newest first.
func List(cfg *config.Config) ([]Stored, error) { return transcript.Store(cfg.DataDir).List(cfg.Dir) }

// Others returns the other stored sessions of this directory, newest first.
func (s *Session) Others() ([]Stored, error) {
	all, err := List(s.cfg)
	return slices.DeleteFunc(all, func(other Stored) bool { return other.ID == s.id }), err
}

func (s *Session) openTranscript(context.Context) error {
	store := transcript.Store(s.cfg.DataDir)
	from, err := s.source(store)
	if errors.Is(err, transcript.ErrNotFound) {
		return &InputError{err}
	} else if err != nil {
		return err
	}
	id := from
	if from == "" || s.opts.Fork != "" {
		id = transcript.NewID()
	}
	if err := s.reserve(id); err != nil {
		return err
	}
	if id != from {
		s.log = store.Create(id, s.cfg.Dir)
	} else if s.log, err = store.Resume(id); err != nil {
		return &InputError{err}
	}
	s.id, s.log.Redactor = s.log.ID(), s.redactor
	s.onClose(s.log.Close)
	if s.opts.NoSession {
		s.log.Detach()
	}
	if s.opts.Fork != "" {
		if err := s.log.CopyFrom(store, from); err != nil {
			return err
		}
	}
	if s.log.Planning() && !s.opts.Plan && !s.opts.Build {
		s.plan.Store(true)
		s.notice("this session is still in plan mode; /mode build or --mode build leaves it")
	}
	if s.log.Skipped > 0 {
		s.warn(fmt.Sprintf("left out %d damaged line(s) of session %s", s.log.Skipped, from))
	}
	if dir := s.log.Dir(); dir != "" && dir != s.cfg.Dir {
		s.notice("this session began in " + dir)
		s.inbox.note("The working directory is now %s.", s.cfg.Dir)
	}
	return nil
}

// reserve takes a lease on the session's log. A second belay that resumed it would
// close this one's running calls as interrupted, and mix the two conversations.
func (s *Session) reserve(id string) error {
	if s.opts.NoSession {
		return nil
	}
	held, err := safefile.AcquireLease(s.cfg.DataDir, filepath.Join("/session", id)) // only a key: there is no such file
	if other, ok := errors.AsType[*safefile.HeldError](err); ok {
		return fmt.Errorf("another belay (pid %d) holds the lease on session %s: wait for it or end it, or go on from a copy with --fork %[2]s", other.PID, id)
	} else if err != nil {
		return err
	}
	s.onClose(func() error {
		held.Release()
		return nil
	})
	return nil
}

// source returns the stored session that the options name, if any.
func (s *Session) source(store transcript.Store) (string, error) {
	switch o := s.opts; {
	case o.Continue:
		return store.Latest(s.cfg.Dir)
	case o.Resume != "" || o.Fork != "":
		return store.Find(o.Resume + o.Fork)
	}
	return "", nil
}

// closeUnfinished gives a result to each call that a dead belay left without
// one. No call is run again, and no approval is asked for again.
func (s *Session) closeUnfinished() error {
	calls, waiting := s.log.Unfinished()
	for _, id := range waiting {
		if err := s.log.Append(transcript.Record{Type: transcript.TypeApproval, ID: id, State: transcript.Interrupted}); err != nil {
			return err
		}
	}
	for _, call := range calls {
		res := transcript.InterruptedResult(call.ID)
		switch text, failed, state := s.gate.Ledger.Result(s.id, call.ID); state {
		case ledger.Done:
			res = llm.ToolResult{ID: call.ID, Text: text, Failed: failed}
		case ledger.Unknown:
			res.Text = "This call was interrupted, and its outcome is unknown: it may or may not have happened. " +
				"Check before you go on. The same call again needs a person."
		}
		if err := s.log.Answer(res); err != nil {
			return err
		}
	}
	for _, e := range s.gate.Ledger.Unknown() {
		s.warn("the outcome of an earlier effect is unknown: " + e.What)
		s.inbox.note("The outcome of this earlier effect is unknown, so do not repeat it unchecked: %s", e.What)
	}
	return nil
}
