package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"belay/internal/event"
	"belay/internal/gate/ledger"
	"belay/internal/llm"
	"belay/internal/tool"
)

// actRemotely runs an effect that cannot be undone between two durable records,
// so that after a crash it is never repeated unnoticed.
func (c *invocation) actRemotely(ctx context.Context) (tool.Result, error) {
	id := c.id
	if c.scope.Parent != "" {
		id = c.scope.Parent + "/" + id
	}
	pending, err := c.gate.Ledger.Begin(ledger.Entry{
		Session: c.gate.Session, CallID: id, Tool: c.tool.Name,
		What: c.gate.Redact(ctx, c.action.Remote), Args: c.identity(),
	})
	if err != nil {
		return tool.Result{}, &tool.Refusal{Stage: event.StageCheckpoint, Message: "Nothing was sent, because the effect could not be recorded first; tell the user. " + err.Error()}
	}
	c.scope.Turn.Checkpoints.Untracked(c.tool.Name, c.action.Effect)
	res, err := c.action.Run(ctx, c.permit())
	if err != nil && ctx.Err() != nil && !errors.Is(err, ledger.ErrUnknown) {
		err = fmt.Errorf("interrupted: %w", ledger.ErrUnknown)
	}
	if errors.Is(err, ledger.ErrUnknown) {
		return res, err
	}
	if err != nil {
		res = failure(ctx, err)
	}
	if err := pending.Finish(c.gate.Redact(ctx, join(res.Text, llm.PartsText(res.Parts))), res.Failed); err != nil {
		c.gate.Emit(event.Event{Type: event.Warning, Text: "the outcome of a remote effect was not recorded: " + err.Error()})
	}
	return res, nil
}

func (c *invocation) identity() json.RawMessage {
	if c.action.Identity != nil {
		return c.action.Identity
	}
	return c.args
}

// repeat decides a call that repeats one whose outcome is unknown. If the earlier
// one turns out to have happened, this one is skipped and gets its result.
// Otherwise only a person can say that it may be sent again.
func (c *invocation) repeat(ctx context.Context, earlier ledger.Entry) error {
	if c.action.Lookup != nil {
		if res, happened, err := c.action.Lookup(c.gate.Ledger.Context(ctx, earlier)); err == nil && happened {
			res.Text = "The earlier call, whose outcome was unknown, did happen, so it was not repeated.\n" + res.Text
			c.action = tool.Action{
				Effect: tool.Effect{Summary: c.action.Summary},
				Run:    func(context.Context, tool.Permit) (tool.Result, error) { return res, nil },
			}
			return c.gate.Ledger.Settle(earlier, c.gate.Redact(ctx, res.Text))
		}
	}
	c.class = tool.Elevated
	c.why = "the outcome of the same call earlier is unknown, so it may happen twice"
	if _, err := c.ask(ctx, Approval{}); err != nil {
		return err
	}
	return c.gate.Ledger.Settle(earlier, "The outcome is unknown; the user chose to send it again.")
}
