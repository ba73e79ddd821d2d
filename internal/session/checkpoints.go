package session

import (
	"context"
	"errors"
	"sync"

	"belay/internal/event"
	"belay/internal/policy"
	"belay/internal/tool"
	"belay/internal/undo"
)

// claim takes the checkout's lease and opens undo, unless the policy is read-only.
func (s *Session) claim() error {
	s.hold.mu.Lock()
	defer s.hold.mu.Unlock()
	if s.cfg.Policy == string(policy.ReadOnly) || s.opts.TakeTurns && !s.hold.on {
		return nil
	}
	return s.checkout.Claim()
}

// checkpoints record one turn for undo. Recording begins once the turn's first
// request is out or plan mode ends, and always before a tool acts.
type checkpoints struct {
	s    *Session
	meta undo.Meta

	mu   sync.Mutex
	turn *undo.Turn
}

func (s *Session) checkpoints(number int, prompt string) *checkpoints {
	c := &checkpoints{s: s, meta: undo.Meta{Kind: "prompt", Session: s.id, Number: number}}
	if s.opts.Person == nil {
		c.meta.Kind = "run"
	}
	if !s.opts.NoSession {
		c.meta.Prompt = s.redactor.String(prompt)
	}
	return c
}

// beginEarly starts the snapshot before a tool needs it.
func (c *checkpoints) beginEarly() {
	if !c.s.plan.Load() {
		c.begin()
	}
}

func (c *checkpoints) begin() *undo.Turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if store := c.s.checkout.Undo(); c.turn == nil && store != nil {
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

func (c *checkpoints) Untracked(name string, e tool.Effect) {
	p := c.s.checkout.Policy()
	switch {
	case e.Remote != "":
		c.begin().Caveat("Not fully reversible: undo cannot take back this remote effect: " + c.s.redactor.String(e.Remote) + ".")
	case e.Command == "":
		c.begin().Caveat(name + " ran outside the sandbox: its effects beyond the workspace are not tracked.")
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
