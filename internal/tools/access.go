package tools

import (
	"context"
	"os"

	"belay/internal/event"
	"belay/internal/policy"
	"belay/internal/tool"
)

// Access lets the model ask a person to widen the sandbox. allow is called only after a yes.
func Access(current func() *policy.Policy, allow func(context.Context, policy.Access, policy.Span) error) tool.Tool {
	type args struct {
		Path, Host, Integration, Reason string
		Write                           bool
	}
	return define("Access", "Ask the user for one path, host or integration that the sandbox denied.",
		`{"type":"object","properties":{"path":{"type":"string"},"write":{"type":"boolean"},"host":{"type":"string"},`+
			`"integration":{"type":"string"},"reason":{"type":"string"}},"required":["reason"]}`,
		func(call tool.Call, in args) (tool.Action, error) {
			a, err := current().Resolve(policy.Access{Path: in.Path, Write: in.Write, Host: in.Host, Integration: in.Integration})
			if err != nil {
				return tool.Action{}, &tool.Refusal{Stage: event.StagePolicy, Message: err.Error()}
			}
			if a.Write && call.ReadOnly {
				return tool.Action{}, &tool.Refusal{Stage: event.StagePolicy, Message: "Nothing can be written in a read-only mode; ask once it has ended."}
			}
			return tool.Action{
				Effect: tool.Effect{Summary: a.Gives(), Grant: a.String(), Class: tool.Elevated, Why: "only a person widens the sandbox"},
				Preview: func() string {
					detail := "The model's reason: " + in.Reason
					if _, err := os.Lstat(a.Path); a.Write && err != nil {
						detail += "\nA yes creates this directory."
					}
					return detail
				},
				Run: func(ctx context.Context, permit tool.Permit) (tool.Result, error) {
					span := policy.Span(permit.Span)
					return tool.Result{Text: "Granted " + span.String() + ": you may " + a.Gives() + "."}, allow(ctx, a, span)
				},
			}, nil
		})
}
