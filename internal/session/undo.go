package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"belay/internal/checkpoint"
	"belay/internal/effect"
	"belay/internal/event"
	"belay/internal/lease"
	"belay/internal/policy"
	"belay/internal/transcript"
)

// claim takes the checkout's lease and opens its checkpoints, unless that is
// done already or the policy can change nothing.
func (s *Session) claim() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store != nil || s.cfg.Policy == string(policy.ReadOnly) {
		return nil
	}
	if s.cfg.Lease && s.lease == nil {
		if s.lease, err = lease.Acquire(s.cfg.DataDir, s.cfg.Root); err != nil {
			return err
		}
	}
	notes, err := s.workspace.Recover()
	if err != nil {
		return err
	}
	for _, note := range notes {
		s.notice(note)
	}
	s.store, err = checkpoint.Open(checkpoint.Options{
		DataDir: s.cfg.DataDir, Policy: s.sandbox.Policy(), MaxBytes: s.cfg.Limits.CheckpointBytes, Notify: s.notice,
		Redactor: s.redactor, IsSecretFile: s.sandbox.Guard().IsSecretFile,
	})
	return err
}

func (s *Session) release() (err error) {
	if s.store != nil {
		err = s.store.Close()
	}
	if s.lease != nil {
		s.lease.Release()
	}
	return err
}

// claimed returns the checkpoints, or nil while the session can change nothing.
func (s *Session) claimed() *checkpoint.Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store
}

// checkpoints are one turn's. They begin once its first request is out, or when
// plan mode ends in it, and always before a tool acts.
type checkpoints struct {
	s    *Session
	meta checkpoint.Meta

	mu   sync.Mutex
	turn *checkpoint.Turn
}

func (s *Session) checkpoints(number int, prompt string) *checkpoints {
	c := &checkpoints{s: s, meta: checkpoint.Meta{Kind: "prompt", Session: s.id, Number: number}}
	if s.opts.Person == nil {
		c.meta.Kind = "run"
	}
	if !s.opts.NoSession {
		c.meta.Prompt = s.redactor.String(prompt)
	}
	return c
}

// ahead starts the snapshot before a tool needs it.
func (c *checkpoints) ahead() {
	if !c.s.plan.Load() {
		c.begin()
	}
}

func (c *checkpoints) begin() *checkpoint.Turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if store := c.s.claimed(); c.turn == nil && store != nil {
		c.turn = store.Begin(c.meta)
	}
	return c.turn
}

func (c *checkpoints) Before(ctx context.Context, paths []string) error {
	if turn := c.begin(); turn != nil {
		return turn.Before(ctx, paths)
	}
	return errReadOnly
}

func (c *checkpoints) After(paths []string) { c.begin().After(paths) }

func (c *checkpoints) Untracked(tool string, e effect.Effect) {
	p := c.s.sandbox.Policy()
	switch {
	case e.Remote != "":
		c.begin().Caveat("Not fully reversible: undo cannot take back this remote effect: " + c.s.redactor.String(e.Remote) + ".")
	case e.Command == "":
		c.begin().Caveat(tool + " ran outside the sandbox: its effects beyond the workspace are not tracked.")
	case p.Mode() == policy.FullAccess:
		c.begin().Caveat("Commands ran with no sandbox: their effects beyond the workspace are not tracked.")
	}
}

func (c *checkpoints) end() (*event.Changes, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turn == nil {
		return nil, nil
	}
	changes, err := c.turn.End()
	return &changes, err
}

var errReadOnly = errors.New("this session is read-only, and keeps no checkpoints")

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
