package tool

import (
	"context"
	"encoding/json"
	"fmt"

	"belay/internal/event"
	"belay/internal/llm"
)

// A Tool is something that the model can call. It never acts when called: Plan
// describes the effect, and the gate decides whether the Action runs.
type Tool struct {
	llm.ToolSpec
	// Accepts, if set, is the schema that calls are checked against, for a tool
	// that takes more forms than it advertises.
	Accepts json.RawMessage
	// Source is "toolbox" or "mcp", and empty for a built-in tool. Server names
	// the MCP server.
	Source, Server string
	// Mutating tools are not offered under read-only or in plan mode.
	Mutating bool
	// A Deferred tool can be called, but its schema is not sent to the model.
	Deferred bool
	// Parallel tools may run beside each other. Any other call runs alone, in
	// the order that the model gave.
	Parallel bool
	// Plan changes nothing, and may be called more than once for one call. Its
	// error goes to the model as the result.
	Plan func(Call) (Action, error)
}

// A Call is a use of a tool, with arguments that have been repaired and match
// the tool's schema.
type Call struct {
	ID   string
	Args json.RawMessage
	// ReadOnly is set under the read-only policy, in plan mode and for an
	// explore subagent.
	ReadOnly bool
	// InCell is set when a program reads the result's Data, and not the model its Text.
	InCell bool
	// Window is the model's context window in tokens, or 0 if that is not known.
	Window int
}

// Planner makes a tool's Plan of a function that takes its arguments decoded.
func Planner[Args any](plan func(Call, Args) (Action, error)) func(Call) (Action, error) {
	return func(call Call) (Action, error) {
		var args Args
		if err := json.Unmarshal(call.Args, &args); err != nil {
			return Action{}, fmt.Errorf("bad arguments: %w", err)
		}
		return plan(call, args)
	}
}

// An Action is a planned call.
type Action struct {
	Effect
	// Alone keeps this call of a Parallel tool from running beside others.
	Alone bool
	// Name is the skill or the subagent that the call is about.
	Name string
	// Preview, if set, gives the diff or text that a person is asked to approve.
	Preview func() string
	// Run acts. An error is a failed result; one that wraps a *policy.Denial or
	// a *Refusal is a refusal.
	Run func(context.Context, Permit) (Result, error)
	// Read, if set, runs a command where it can do nothing but read.
	Read ReadFunc
	// Identity, if set, is compared in place of the arguments to tell whether two
	// Remote effects are the same. It holds only what determines the effect.
	Identity json.RawMessage
	// Lookup, if set, finds out whether an earlier attempt at a Remote effect
	// whose outcome is unknown did happen, and if so returns its result.
	Lookup func(context.Context) (res Result, happened bool, err error)
}

// A ReadFunc runs a command that may open no file which refuses names, and goes on without those
// which hides names. If the command tried to do more, ok is false, and it has had no effect.
type ReadFunc func(ctx context.Context, refuses, hides func(path string) bool) (res Result, ok bool, err error)

// A Permit is what the gate hands to an action that it lets run.
type Permit struct {
	// Lend names the integrations that a person lent to this one command.
	Lend []string
	// Reach answers for its requests to the network.
	Reach Reach
	// Remotes are the names and URLs with which this one command may change existing git remotes.
	Remotes []string
	// Check, if set, fails when the command would no longer do what was approved.
	Check func() error
	// Span is the policy.Span that the person chose for a Grant.
	Span int
	// Output shows live output to the user.
	Output func(text string)
	// Invoke makes a nested call, through the whole gate, with no more authority
	// than this one.
	Invoke func(ctx context.Context, tool string, args json.RawMessage) Result
	// CheckHost applies the rules to a further host, as on a redirect.
	CheckHost func(ctx context.Context, host string) error
}

// A Result is the end of a call.
type Result struct {
	// Text is what the model reads. The gate redacts it.
	Text string
	// Parts are what the result holds beside Text, such as images. The gate leaves
	// only the media that is fit to send, and says in Text what became of the rest.
	Parts  []llm.Part
	Failed bool
	// Refused is the stage of the gate that stopped the call, if one did.
	Refused event.Stage
	// Data is the result as a plain value for a cell, when it is not Text.
	Data any
	// Guidance is what the judge, the person and hooks added to Text, for a
	// caller that reads Data in its place. The gate sets it.
	Guidance string
	// Diff is a unified diff of what the call changed, for the user.
	Diff     string
	ExitCode *int
	TimedOut bool
}

// A Refusal is a call stopped by the gate. Its text says what stopped the call
// and what to do.
type Refusal struct {
	Stage   event.Stage
	Message string
	// Unasked is set by an interface that did not put the approval to anyone.
	Unasked bool
}

func (r *Refusal) Error() string { return r.Message }
