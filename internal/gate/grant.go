package gate

import (
	"context"
	"errors"
	"slices"

	"belay/internal/event"
	"belay/internal/policy"
	"belay/internal/tool"
)

// approveGrant asks whether the sandbox may be widened, and for how long.
func (c *invocation) approveGrant(ctx context.Context) error {
	if c.gate.Person == nil {
		line := "belay allow " + c.action.Grant
		c.gate.Emit(event.Event{Type: event.Notice, Text: "the model asked to " + c.action.Summary + ". To allow that, run:\n  " + line})
		return &tool.Refusal{Stage: event.StageApproval, Message: "Refused: only a person grants, and this run is headless. " +
			"Go on without it, and tell the user that this allows it: " + line}
	}
	answer, err := c.ask(ctx, Approval{Grant: true, CanAlways: true})
	c.span = answer.Span()
	return err
}

// refreshGrants comes before a call is planned, so that a grant needs no restart.
func (g *Gate) refreshGrants(ctx context.Context) error {
	if g.Grants == nil {
		return nil
	}
	return g.Grants.Refresh(ctx)
}

// withGrants runs act with what its approval grants, and then takes back what was for one command.
func (c *invocation) withGrants(ctx context.Context, act func(context.Context) (tool.Result, error)) (tool.Result, error) {
	defer c.spendGrants()
	for _, a := range c.approved.Grants {
		if c.readOnly {
			break
		}
		if err := c.gate.Grants.Allow(ctx, a, policy.Once); err != nil {
			return tool.Result{}, err
		}
	}
	return act(ctx)
}

func (c *invocation) spendGrants() {
	if c.gate.Grants == nil {
		return
	}
	if err := c.gate.Grants.Spend(c.action.Effect); err != nil {
		c.gate.Emit(event.Event{Type: event.Warning, Text: "a grant for one command could not be taken back: " + err.Error()})
	}
}

// checkPushes fails if the command would now push to another place than the one that was approved.
func (c *invocation) checkPushes() error {
	if c.approved.Pushes != nil && !slices.Equal(c.gate.Rules.Decide(c.tool.Name, c.action.Effect).Pushes, c.approved.Pushes) {
		return errors.New("the command was not run: where it pushes to changed after it was approved")
	}
	return nil
}
