package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"belay/internal/event"
	"belay/internal/ledger"
	"belay/internal/tool"
)

// actRemotely runs an effect that cannot be undone between two durable records,
// so that after a crash it is never repeated unnoticed.
func (p *passage) actRemotely(ctx context.Context) (tool.Result, error) {
	id := p.id
	if p.scope.Parent != "" {
		id = p.scope.Parent + "/" + id
	}
	pending, err := p.gate.Ledger.Begin(ledger.Entry{
		Session: p.gate.Session, CallID: id, Tool: p.tool.Name,
		What: p.gate.Redact(ctx, p.action.Remote), Args: p.identity(),
	})
	if err != nil {
		return tool.Result{}, &tool.Refusal{Stage: event.StageCheckpoint, Message: "Nothing was sent, because the effect could not be recorded first; tell the user. " + err.Error()}
	}
	p.scope.Turn.Checkpoints.Untracked(p.tool.Name, p.action.Effect)
	res, err := p.action.Run(ctx, p.permit())
	if err != nil && ctx.Err() != nil && !errors.Is(err, ledger.ErrUnknown) {
		err = fmt.Errorf("interrupted: %w", ledger.ErrUnknown)
	}
	if errors.Is(err, ledger.ErrUnknown) {
		return res, err
	}
	if err != nil {
		res = failure(ctx, err)
	}
	if err := pending.Finish(p.gate.Redact(ctx, res.Text), res.Failed); err != nil {
		p.gate.Emit(event.Event{Type: event.Warning, Text: "the outcome of a remote effect was not recorded: " + err.Error()})
	}
	return res, nil
}

func (p *passage) identity() json.RawMessage {
	if p.action.Identity != nil {
		return p.action.Identity
	}
	return p.args
}

// repeat decides a call that is the same as one whose outcome is unknown. If the
// earlier one turns out to have happened, its result stands for this one.
// Otherwise only a person can say that it may be sent again.
func (p *passage) repeat(ctx context.Context, earlier ledger.Entry) error {
	if p.action.Lookup != nil {
		if res, happened, err := p.action.Lookup(p.gate.Ledger.Context(ctx, earlier)); err == nil && happened {
			res.Text = "The earlier call, whose outcome was unknown, did happen, so it was not repeated.\n" + res.Text
			p.action = tool.Action{
				Effect: tool.Effect{Summary: p.action.Summary},
				Run:    func(context.Context, tool.Permit) (tool.Result, error) { return res, nil },
			}
			return p.gate.Ledger.Settle(earlier, p.gate.Redact(ctx, res.Text))
		}
	}
	p.class = tool.Elevated
	p.why = "the outcome of the same call earlier is unknown, so it may happen twice"
	if _, err := p.ask(ctx, Approval{}); err != nil {
		return err
	}
	return p.gate.Ledger.Settle(earlier, "The outcome is unknown; the user chose to send it again.")
}
