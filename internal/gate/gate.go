package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"belay/internal/event"
	"belay/internal/hooks"
	"belay/internal/ledger"
	"belay/internal/llm"
	"belay/internal/rules"
	"belay/internal/tool"
)

// A Gate holds what decides calls for one session. Only Person may be nil.
type Gate struct {
	Session string
	Hooks   *hooks.Runner
	Rules   *rules.Set
	Judge   Judge
	Digest  Digest
	Ledger  *ledger.Ledger
	// Redact takes known secret values out of a result.
	Redact func(ctx context.Context, text string) string
	Emit   event.Sink

	Person Person
	// Auto answers ordinary asks with yes.
	Auto            bool
	Approvals       Approvals
	ApprovalTimeout time.Duration

	schemas sync.Map   // a schema's text to its *jsonschema.Resolved
	asking  sync.Mutex // one question to the person at a time
}

// A passage is one call on its way through the gate.
type passage struct {
	*Batch
	id       string
	tool     tool.Tool
	args     json.RawMessage
	action   tool.Action
	readOnly bool
	class    tool.Class
	why      string
	lend     []string
	before   string // guidance that goes in front of the result
	after    string // what hooks add behind it
}

// Run takes one call through the gate. Whatever happens, the outcome is a
// result for the model.
func (b *Batch) Run(ctx context.Context, call llm.ToolCall) tool.Result {
	p := &passage{Batch: b, id: call.ID, tool: tool.Tool{ToolSpec: llm.ToolSpec{Name: call.Name}}}
	permission, err := p.describe(ctx, call)
	b.gate.Emit(p.event(event.ToolCall))
	if err == nil {
		err = p.decide(ctx, permission)
	}
	var res tool.Result
	if err == nil {
		res, err = p.act(ctx)
		return p.finish(ctx, res, err, true)
	}
	return p.finish(ctx, res, err, false)
}

// describe settles what the call is: the tool, the one value of its arguments
// that every later step sees, and its effect. It returns the hooks' permission.
func (p *passage) describe(ctx context.Context, call llm.ToolCall) (permission string, err error) {
	if err := p.scope.Turn.spend(); err != nil {
		return "", err
	}
	if err := p.parse(call); err != nil {
		return "", err
	}
	out := p.hook(ctx, hooks.Input{Event: "PreToolUse"})
	if out.Block || out.Stop || out.Permission == "deny" {
		return "", &tool.Refusal{Stage: event.StageHook, Message: "A PreToolUse hook refused this call: " + cmp.Or(out.Reason, "it gave no reason") +
			"\nDo it another way, or ask the user."}
	}
	if out.UpdatedInput != nil {
		if p.args, err = p.gate.arguments(p.tool, string(out.UpdatedInput)); err != nil {
			return "", &tool.Refusal{Stage: event.StageHook, Message: "A PreToolUse hook rewrote the arguments badly; tell the user. " + err.Error()}
		}
	}
	p.after, p.why = out.Context, out.Reason
	return out.Permission, p.plan()
}

func (p *passage) parse(call llm.ToolCall) (err error) {
	tool, err := p.scope.find(call.Name)
	if err != nil {
		return err
	}
	p.tool = tool
	p.args, err = p.gate.arguments(tool, call.Args)
	return err
}

// plan asks the tool for the effect. The hard denials come from the policy,
// through the tool; the mode's come from here.
func (p *passage) plan() (err error) {
	mode := p.scope.Mode()
	p.readOnly = mode != Build
	p.action, err = p.tool.Plan(tool.Call{ID: p.id, Args: p.args, ReadOnly: p.readOnly})
	if err == nil && p.readOnly && (len(p.action.Writes) > 0 || p.action.Remote != "") {
		return &tool.Refusal{Stage: event.StagePolicy, Message: "This call would change something. " + mode.explain()}
	}
	return err
}

// decide applies the rules, the judge and the person, in that order.
func (p *passage) decide(ctx context.Context, permission string) error {
	d := p.gate.Rules.Decide(p.tool.Name, p.action.Effect)
	if err := denied(d); err != nil {
		return err
	}
	p.class = d.Class
	switch {
	case permission == "ask" && p.class == tool.Free:
		p.class, p.why = tool.Ask, cmp.Or(p.why, "a PreToolUse hook asks")
	case permission == "allow" && p.class == tool.Ask && d.Action != "ask":
		p.class = tool.Free
	default:
		p.why = cmp.Or(d.Why, p.action.Why)
	}
	if d.Action == "allow" && d.Class == tool.Free {
		p.lend = d.Lend
	}
	if p.action.Command != "" {
		if err := p.judge(ctx); err != nil {
			return err
		}
	}
	if p.action.Remote != "" {
		if earlier, ok := p.gate.Ledger.Unsettled(p.tool.Name, p.identity()); ok {
			return p.repeat(ctx, earlier)
		}
	}
	return p.approve(ctx, d)
}

func denied(d rules.Decision) error {
	switch {
	case d.Action != "deny":
		return nil
	case d.Hard:
		return &tool.Refusal{Stage: event.StagePolicy, Message: d.Why}
	}
	return &tool.Refusal{Stage: event.StageRule, Message: "Refused: " + d.Why + "\nDo not try another spelling. Do without it, or ask the user to change the rule."}
}

// act runs the call between its checkpoints.
func (p *passage) act(ctx context.Context) (tool.Result, error) {
	if err := ctx.Err(); err != nil {
		return tool.Result{}, err
	}
	// A person may have switched to plan mode while the call waited.
	if mode := p.scope.Mode(); mode != Build && !p.readOnly && p.action.Mutates() {
		return tool.Result{}, &tool.Refusal{Stage: event.StagePolicy, Message: "The mode changed before this call ran. " + mode.explain()}
	}
	if e, points := p.action.Effect, p.scope.Turn.Checkpoints; !p.readOnly && e.Mutates() {
		paths := e.Writes
		if e.Opaque || e.Command != "" {
			paths = nil
		}
		if err := points.Before(ctx, paths); err != nil {
			return tool.Result{}, &tool.Refusal{Stage: event.StageCheckpoint, Message: "Nothing ran, because no checkpoint could be taken; tell the user. " + err.Error()}
		}
		defer points.After(paths)
		if e.Command != "" || p.tool.Source != "" {
			points.Untracked(p.tool.Name, e)
		}
	}
	if p.action.Remote != "" {
		return p.actRemotely(ctx)
	}
	return p.action.Run(ctx, p.permit())
}
