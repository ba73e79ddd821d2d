package session

import (
	"context"
	"errors"
	"slices"
	"sync"

	"belay/internal/event"
	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/tool"
	"belay/internal/undo"
)

// checkpoints record one turn for undo, from when a tool first needs that.
type checkpoints struct {
	s    *Session
	meta undo.Meta

	mu   sync.Mutex
	turn *undo.Turn
	// standing are the caveats that hold for every turn like this one, and so are said once.
	standing []string
	ended    bool
}

// beginTurn logs the start of a turn, under a number that the checkout's undo history uses too.
func (s *Session) beginTurn(prompt string) (*checkpoints, error) {
	number := s.log.NextTurn()
	if store, err := s.history(); err == nil {
		number = store.Reserve(number)
	}
	c := &checkpoints{s: s, meta: undo.Meta{Kind: "prompt", Session: s.id, Number: number}}
	if s.opts.Person == nil {
		c.meta.Kind = "run"
	}
	if !s.opts.NoSession {
		c.meta.Prompt = s.redactor.String(prompt)
	}
	if p := s.checkout.Policy(); p.Mode() == policy.FullAccess || p.Network().Mode == network.Open {
		c.standing = []string{undo.NetworkCaveat}
	}
	if err := s.log.Begin(number, prompt); err != nil {
		return nil, err
	}
	s.points.Store(c)
	c.begin() // a hook may write before any tool does
	return c, nil
}

// begin returns nil if the turn may change nothing.
func (c *checkpoints) begin() *undo.Turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if store := c.s.checkout.Undo(); c.turn == nil && store != nil && !c.ended && !c.s.plan.Load() {
		c.turn = store.Begin(c.meta)
	}
	return c.turn
}

// covered reports whether undo could bring back all that a command destroys in the workspace.
// Without a broker, that is known only after the snapshot.
func (c *checkpoints) covered(ctx context.Context) bool {
	turn := c.begin()
	if turn == nil {
		return false
	}
	return len(c.s.checkout.Undo().Waived()) == 0 && c.s.checkout.Sandbox.HasBroker() || turn.Prepare(ctx)
}

// prepare starts the snapshot for a command that waits for its verdict.
func (c *checkpoints) prepare() {
	if turn := c.begin(); turn != nil {
		go turn.Prepare(context.Background()) // the turn's end stops it
	}
}

func (c *checkpoints) Before(ctx context.Context, paths []string) error {
	if turn := c.begin(); turn != nil {
		return turn.Before(ctx, paths)
	}
	return errReadOnly
}

func (c *checkpoints) After(paths []string) { c.begin().After(paths) }

func (c *checkpoints) Untracked(name string, e tool.Effect) {
	turn, standing := c.begin(), ""
	if turn != nil && e.Command == "" {
		turn.Unconfined()
	}
	switch {
	case turn == nil:
	case e.Remote != "":
		turn.Caveat("Not fully reversible: undo cannot take back this remote effect: " + c.s.redactor.String(e.Remote) + ".")
	case e.Command == "":
		standing = name + " ran outside the sandbox: its effects beyond the workspace are not tracked."
	case c.s.checkout.Policy().Mode() == policy.FullAccess:
		standing = "Commands ran with no sandbox: their effects beyond the workspace are not tracked."
	}
	if standing != "" {
		turn.Caveat(standing)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.standing = append(c.standing, standing)
	}
}

func (c *checkpoints) end() (*event.Changes, error) {
	turn := c.begin()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended = true; turn == nil {
		return nil, nil
	}
	changes, err := turn.End()
	changes.Caveats = slices.DeleteFunc(slices.Clone(changes.Caveats), func(caveat string) bool {
		said := slices.Contains(c.s.caveats, caveat)
		if !said && slices.Contains(c.standing, caveat) {
			c.s.caveats = append(c.s.caveats, caveat)
		}
		return said
	})
	return &changes, err
}

var errReadOnly = errors.New("this session is read-only, and keeps no checkpoints")
