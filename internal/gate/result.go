package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"belay/internal/event"
	"belay/internal/hooks"
	"belay/internal/ledger"
	"belay/internal/policy"
	"belay/internal/tool"
)

// finish redacts the result, runs the post hooks and reports the call's end.
func (p *passage) finish(ctx context.Context, res tool.Result, err error, ran bool) tool.Result {
	if err != nil {
		res = failure(ctx, err)
	}
	res.Text = p.gate.Redact(ctx, join(p.before, res.Text))
	if res.Refused != "" {
		p.scope.Turn.deny(event.Denial{
			Tool: p.tool.Name, Summary: p.gate.Redact(ctx, p.event(event.ToolResult).Summary), Stage: res.Refused, Reason: res.Text,
		})
	} else if p.args != nil && ctx.Err() == nil && (ran || p.action.Run == nil) {
		in := hooks.Input{Event: "PostToolUse", ToolResponse: res.Text}
		if res.Failed {
			in.Event, in.Error = "PostToolUseFailure", res.Text
		}
		out := p.hook(ctx, in)
		p.after = join(p.after, out.Context)
		if out.Block {
			p.after = join(p.after, out.Reason)
		}
	}
	if p.before != "" {
		res.Guidance = p.gate.Redact(ctx, p.before)
	}
	if p.after != "" {
		after := "[From a hook] " + p.gate.Redact(ctx, p.after)
		res.Text, res.Guidance = join(res.Text, after), join(res.Guidance, after)
	}
	e := p.event(event.ToolResult)
	e.Text, e.Diff, e.ExitCode = res.Text, res.Diff, res.ExitCode
	e.Success, e.Reason = new(!res.Failed), string(res.Refused)
	p.gate.Emit(e)
	return res
}

func failure(ctx context.Context, err error) tool.Result {
	res := tool.Result{Text: err.Error(), Failed: true}
	if ctx.Err() != nil && !errors.Is(err, ledger.ErrUnknown) {
		res.Text = "Interrupted by the user."
	} else if r, ok := errors.AsType[*tool.Refusal](err); ok {
		res.Refused = r.Stage
	} else if _, ok := errors.AsType[*policy.Denial](err); ok {
		res.Refused = event.StagePolicy
	}
	return res
}

func (p *passage) hook(ctx context.Context, in hooks.Input) hooks.Outcome {
	if !p.gate.Hooks.Has(in.Event, p.tool.Name) {
		return hooks.Outcome{}
	}
	in.Tool, in.ToolUseID, in.ToolInput = p.tool.Name, p.id, p.args
	if p.scope.Mode() == Plan {
		in.Mode = "plan"
	}
	out := p.gate.Hooks.Run(ctx, in)
	p.gate.Emit(event.Event{Type: event.Hook, Parent: p.scope.Parent, Name: in.Event, Tool: in.Tool, Success: new(!out.Block)})
	if out.Stop {
		p.scope.Turn.stop(fmt.Errorf("a %s hook ended the turn: %s", in.Event, cmp.Or(out.Reason, "it gave no reason")))
	}
	return out
}

func (p *passage) event(t event.Type) event.Event {
	e := event.Event{
		Type: t, Parent: p.scope.Parent, CallID: p.id, Tool: p.tool.Name, Input: p.args,
		Source: cmp.Or(p.tool.Source, "builtin"), Server: p.tool.Server,
		Summary: p.action.Summary, Name: p.action.Name,
	}
	// A call that was refused before it had an effect is shown by its arguments.
	var named struct {
		FilePath string `json:"file_path"`
		Command  string `json:"command"`
	}
	if e.Summary == "" && json.Unmarshal(p.args, &named) == nil {
		e.Summary, e.Path = cmp.Or(named.Command, named.FilePath), named.FilePath
	}
	for _, paths := range [][]string{p.action.Reads, p.action.Writes} {
		if len(paths) > 0 {
			e.Path = paths[0]
		}
	}
	return e
}

// join puts b on a line after a. Either may be empty.
func join(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "\n" + b
}
