package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"belay/internal/event"
	"belay/internal/gate/ledger"
	"belay/internal/llm"
	"belay/internal/media"
	"belay/internal/policy"
	"belay/internal/text"
	"belay/internal/tool"
)

// finish redacts the result, runs the post hooks and reports the call's end.
func (c *invocation) finish(ctx context.Context, res tool.Result, err error, ran bool) tool.Result {
	if err != nil {
		res = failure(ctx, err)
	}
	var texts []llm.Part
	texts, res.Parts = media.Prepare(res.Parts)
	res.Text = c.gate.Redact(ctx, join(c.preface, join(res.Text, llm.PartsText(texts))))
	if res.Refused != "" {
		c.scope.Turn.deny(event.Denial{
			Tool: c.tool.Name, Summary: c.gate.Redact(ctx, c.event(event.ToolResult).Summary), Stage: res.Refused, Reason: res.Text,
		})
	} else if c.args != nil && ctx.Err() == nil && (ran || c.action.Run == nil) {
		in := HookInput{Event: "PostToolUse", ToolResponse: res.Text}
		if res.Failed {
			in.Event, in.Error = "PostToolUseFailure", res.Text
		}
		done := c.coverHook(ctx, in.Event, ran)
		out := c.hook(ctx, in)
		done()
		c.hookNotes = join(c.hookNotes, out.Context)
		if out.Block {
			c.hookNotes = join(c.hookNotes, out.Reason)
		}
	}
	if c.preface != "" {
		res.Guidance = c.gate.Redact(ctx, c.preface)
	}
	if c.hookNotes != "" {
		after := "[From a hook] " + c.gate.Redact(ctx, c.hookNotes)
		res.Text, res.Guidance = join(res.Text, after), join(res.Guidance, after)
	}
	for _, remark := range c.remarks {
		res.Text = text.Note(res.Text, remark)
	}
	if c.gate.News != nil && c.scope.Parent == "" {
		for _, news := range c.gate.News() {
			res.Text = text.Note(res.Text, c.gate.Redact(ctx, news))
		}
	}
	e := c.event(event.ToolResult)
	e.Text, e.Diff, e.ExitCode, e.TimedOut = res.Text, res.Diff, res.ExitCode, res.TimedOut
	e.Success, e.Reason = new(!res.Failed), string(res.Refused)
	c.gate.Emit(e)
	return res
}

func failure(ctx context.Context, err error) tool.Result {
	res := tool.Result{Text: err.Error(), Failed: true}
	if ctx.Err() != nil && !errors.Is(err, ledger.ErrUnknown) {
		res.Text = "Interrupted by the user."
		if cause := context.Cause(ctx); errors.Is(cause, ErrLimit) {
			res.Text = "Stopped: " + cause.Error()
		}
	} else if r, ok := errors.AsType[*tool.Refusal](err); ok {
		res.Refused = r.Stage
	} else if _, ok := errors.AsType[*policy.Denial](err); ok {
		res.Refused = event.StagePolicy
	}
	return res
}

func (c *invocation) event(t event.Type) event.Event {
	e := event.Event{
		Type: t, Parent: c.scope.Parent, CallID: c.id, Tool: c.tool.Name, Input: c.args,
		Source: cmp.Or(c.tool.Source, "builtin"), Server: c.tool.Server,
		Summary: c.action.Summary, Name: c.action.Name,
	}
	// A call that was refused before it had an effect is shown by its arguments.
	var named struct {
		FilePath string `json:"file_path"`
		Command  string `json:"command"`
	}
	if e.Summary == "" && json.Unmarshal(c.args, &named) == nil {
		e.Summary, e.Path = cmp.Or(named.Command, named.FilePath), named.FilePath
	}
	for _, paths := range [][]string{c.action.Reads, c.action.Writes} {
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

// coverHook makes what a hook does to the files that the call has written, such as formatting them, part of the turn.
func (c *invocation) coverHook(ctx context.Context, event string, ran bool) (done func()) {
	paths, points := c.action.Writes, c.scope.Turn.Checkpoints
	if !ran || c.readOnly || len(paths) == 0 || c.gate.Hooks == nil || !c.gate.Hooks.Has(event, c.tool.Name) || points.Before(ctx, paths) != nil {
		return func() {}
	}
	return func() { points.After(paths) }
}
