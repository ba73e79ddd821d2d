package session

import (
	"context"
	"errors"
	"sync"

	"belay/internal/checkpoint"
	"belay/internal/event"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/tool"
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
		if s.lease, err = safefile.AcquireLease(s.cfg.DataDir, s.cfg.Root); err != nil {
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

func (c *checkpoints) Untracked(tool string, e tool.Effect) {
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
