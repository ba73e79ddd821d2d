package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"belay/internal/event"
	"belay/internal/gate/ledger"
	"belay/internal/gate/rules"
	"belay/internal/llm"
	"belay/internal/policy"
	"belay/internal/tool"
)

// A Gate holds what decides calls for one session. Only Person, News and Window may be nil.
type Gate struct {
	Session string
	Hooks   Hooks
	Rules   *rules.Set
	Judge   Judge
	Ledger  *ledger.Ledger
	// Redact takes known secret values out of a result.
	Redact func(ctx context.Context, text string) string
	Emit   event.Sink
	// News returns what has happened since it was last asked, for the model's next result.
	News func() []string
	// Window returns the model's context window in tokens.
	Window func() int

	Person Person
	// Auto answers ordinary asks with yes.
	Auto            bool
	Approvals       Approvals
	Grants          Grants
	ApprovalTimeout time.Duration

	schemas sync.Map   // a schema's text to its *jsonschema.Resolved
	asking  sync.Mutex // one question to the person at a time
}

// An invocation is one call on its way through the gate.
type invocation struct {
	*Batch
	id        string
	tool      tool.Tool
	args      json.RawMessage
	action    tool.Action
	readOnly  bool
	class     tool.Class
	why       string
	lend      []string
	hosts     []string       // that it may send to
	approved  rules.Decision // set once a person, or a rule of theirs, has said yes to it
	blocked   string         // the judge's refusal, which a person may overrule
	span      policy.Span    // of a grant
	preface   string         // guidance that goes in front of the result
	remarks   []string       // on how its arguments were read
	hookNotes string         // what hooks add behind it
}

// Run takes one call through the gate. Whatever happens, the outcome is a
// result for the model.
func (b *Batch) Run(ctx context.Context, call llm.ToolCall) tool.Result {
	c := &invocation{Batch: b, id: call.ID, tool: tool.Tool{ToolSpec: llm.ToolSpec{Name: call.Name}}}
	permission, err := c.describe(ctx, call)
	b.gate.Emit(c.event(event.ToolCall))
	var d rules.Decision
	if err == nil {
		d, err = c.applyRules(permission)
	}
	if err == nil && c.class == tool.Free && c.exempt(d) {
		if res, ok, err := c.tryExempt(ctx); ok {
			c.spendGrants()
			return c.finish(ctx, res, err, true)
		}
	}
	if err == nil {
		err = c.decide(ctx, d)
	}
	if err != nil {
		return c.finish(ctx, tool.Result{}, err, false)
	}
	res, err := c.withGrants(ctx, c.actAsRead)
	if b.scope.Ran != nil {
		b.scope.Ran(c.action.Effect)
	}
	return c.finish(ctx, res, err, true)
}

// describe settles what the call is: the tool, the one value of its arguments
// that every later step sees, and its effect. It returns the hooks' permission.
func (c *invocation) describe(ctx context.Context, call llm.ToolCall) (permission string, err error) {
	if err := c.scope.Turn.spend(); err != nil {
		return "", err
	}
	if err := c.parse(call); err != nil {
		return "", err
	}
	if err := c.gate.refreshGrants(ctx); err != nil {
		return "", err
	}
	out := c.hook(ctx, HookInput{Event: "PreToolUse"})
	if out.Block || out.Stop || out.Permission == "deny" {
		return "", &tool.Refusal{Stage: event.StageHook, Message: "A PreToolUse hook refused this call: " + cmp.Or(out.Reason, "it gave no reason") +
			"\nDo it another way, or ask the user."}
	}
	if out.UpdatedInput != nil {
		if c.args, _, err = c.gate.arguments(c.tool, string(out.UpdatedInput)); err != nil {
			return "", &tool.Refusal{Stage: event.StageHook, Message: "A PreToolUse hook rewrote the arguments badly; tell the user. " + err.Error()}
		}
	}
	c.hookNotes, c.why = out.Context, out.Reason
	return out.Permission, c.plan()
}

func (c *invocation) parse(call llm.ToolCall) (err error) {
	tool, err := c.scope.find(call.Name)
	if err != nil {
		return err
	}
	c.tool = tool
	c.args, c.remarks, err = c.gate.arguments(tool, call.Args)
	return err
}

// plan asks the tool what the call would do. The tool refuses what the policy
// forbids, and plan refuses a change in a read-only mode.
func (c *invocation) plan() (err error) {
	mode := c.scope.Mode()
	c.readOnly = mode != Build
	call := tool.Call{ID: c.id, Args: c.args, ReadOnly: c.readOnly, InCell: c.inCell}
	if c.gate.Window != nil {
		call.Window = c.gate.Window()
	}
	c.action, err = c.tool.Plan(call)
	if err == nil && c.readOnly && (len(c.action.Writes) > 0 || c.action.Remote != "") {
		return &tool.Refusal{Stage: event.StagePolicy, Message: "This call would change something. " + mode.explain()}
	}
	return err
}

// applyRules settles the consent that the call needs, from the rules and the hooks' permission.
func (c *invocation) applyRules(permission string) (rules.Decision, error) {
	d := c.gate.Rules.Decide(c.tool.Name, c.action.Effect)
	if err := denied(d); err != nil {
		return d, err
	}
	c.class = d.Class
	switch {
	case permission == "ask" && c.class == tool.Free:
		c.class, c.why = tool.Ask, cmp.Or(c.why, "a PreToolUse hook asks")
	case permission == "allow" && c.class == tool.Ask && d.Action != "ask":
		c.class = tool.Free
	default:
		c.why = cmp.Or(d.Why, c.action.Why)
	}
	if d.Action == "allow" && d.Class == tool.Free {
		c.lend, c.approved = d.Lend, d
	}
	if d.Class == tool.Free {
		c.hosts = d.Hosts
	}
	return d, nil
}

// decide asks the judge, and then the person.
func (c *invocation) decide(ctx context.Context, d rules.Decision) error {
	if c.action.Command != "" {
		if err := c.judge(ctx); err != nil {
			return err
		}
	}
	if c.action.Remote != "" {
		if earlier, ok := c.gate.Ledger.Unsettled(c.tool.Name, c.identity()); ok {
			return c.repeat(ctx, earlier)
		}
	}
	return c.approve(ctx, d)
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
func (c *invocation) act(ctx context.Context) (tool.Result, error) {
	if err := ctx.Err(); err != nil {
		return tool.Result{}, err
	}
	// A person may have switched to plan mode while the call waited.
	if mode := c.scope.Mode(); mode != Build && !c.readOnly && c.action.Mutates() {
		return tool.Result{}, &tool.Refusal{Stage: event.StagePolicy, Message: "The mode changed before this call ran. " + mode.explain()}
	}
	if e, points := c.action.Effect, c.scope.Turn.Checkpoints; !c.readOnly && e.Mutates() {
		paths := e.Writes
		if e.Opaque || e.Command != "" {
			paths = nil
		}
		if err := points.Before(ctx, paths); err != nil {
			return tool.Result{}, &tool.Refusal{Stage: event.StageCheckpoint, Message: "Nothing ran, because no checkpoint could be taken; tell the user. " + err.Error()}
		}
		defer points.After(paths)
		if e.Command != "" || c.tool.Source != "" {
			points.Untracked(c.tool.Name, e)
		}
	}
	if c.action.Remote != "" {
		return c.actRemotely(ctx)
	}
	return c.action.Run(ctx, c.permit())
}
