package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"belay/internal/event"
	"belay/internal/gate/rules"
)

// Hooks run the user's own commands at an event, such as "PreToolUse".
type Hooks interface {
	// Has reports whether Run may start a hook for a call of that tool.
	Has(event, tool string) bool
	Run(context.Context, HookInput) HookOutcome
}

// A HookInput is what hooks are told. Each event uses only some of it.
type HookInput struct {
	Event, Tool, ToolUseID string
	Prompt                 string // UserPromptSubmit
	Source                 string // SessionStart: "startup" or "resume"
	Error                  string // PostToolUseFailure, ErrorOccurred
	Mode                   string // "plan", or empty
	ToolInput              json.RawMessage
	ToolResponse           string
	StopActive             bool // Stop: a hook has already kept this turn going
	// Rules decides whether a tool call meets a hook's "if".
	Rules *rules.Set
}

// A HookOutcome is what an event's hooks say together. The strictest wins.
type HookOutcome struct {
	Ran int
	// Block refuses the call or the prompt, keeps a turn from ending, or after a
	// call has Reason shown to the model.
	Block bool
	// Permission is "allow", "ask", "deny" or empty. Context is for the model.
	Permission, Reason, Context string
	// UpdatedInput, if not nil, replaces the call's arguments.
	UpdatedInput json.RawMessage
	// Stop ends the turn, for Reason.
	Stop bool
}

func (c *invocation) hook(ctx context.Context, in HookInput) HookOutcome {
	if !c.gate.Hooks.Has(in.Event, c.tool.Name) {
		return HookOutcome{}
	}
	in.Tool, in.ToolUseID, in.ToolInput = c.tool.Name, c.id, c.args
	in.Rules = c.gate.Rules
	if c.scope.Mode() == Plan {
		in.Mode = "plan"
	}
	out := c.gate.Hooks.Run(ctx, in)
	c.gate.Emit(event.Event{Type: event.Hook, Parent: c.scope.Parent, Name: in.Event, Tool: in.Tool, Success: new(!out.Block)})
	if out.Stop {
		c.scope.Turn.stop(fmt.Errorf("a %s hook ended the turn: %s", in.Event, cmp.Or(out.Reason, "it gave no reason")))
	}
	return out
}
