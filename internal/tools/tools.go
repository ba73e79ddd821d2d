// Package tools holds the tools through which the model runs its own session:
// the task list, questions, skills, subagents and the end of plan mode. The tools
// that act on the world are in the packages below it.
package tools

import (
	"context"
	"encoding/json"
	"errors"

	"belay/internal/llm"
	"belay/internal/tool"
)

// define makes a tool whose arguments decode into an A.
func define[A any](name, description, schema string, plan func(tool.Call, A) (tool.Action, error)) tool.Tool {
	return tool.Tool{
		ToolSpec: llm.ToolSpec{Name: name, Description: description, Schema: json.RawMessage(schema)},
		Plan:     tool.Planner(plan),
	}
}

// answering makes an action whose result is a text.
func answering(summary string, run func(context.Context) (string, error)) tool.Action {
	return tool.Action{
		Effect: tool.Effect{Summary: summary},
		Run: func(ctx context.Context, _ tool.Permit) (tool.Result, error) {
			text, err := run(ctx)
			return tool.Result{Text: text}, err
		},
	}
}

// Ask lets the model put a question to the user.
func Ask(ask func(ctx context.Context, question string, options []string) (string, error)) tool.Tool {
	type args struct {
		Question string
		Options  []string
	}
	return define("Ask", "Ask the user a question that you cannot settle yourself.",
		`{"type":"object","properties":{"question":{"type":"string"},"options":{"type":"array","items":{"type":"string"}}},"required":["question"]}`,
		func(_ tool.Call, a args) (tool.Action, error) {
			return answering(a.Question, func(ctx context.Context) (string, error) {
				answer, err := ask(ctx, a.Question, a.Options)
				if errors.Is(err, context.DeadlineExceeded) || err == nil && answer == "" {
					return "The user gave no answer. Use your best judgement, and say what you assumed.", nil
				}
				return "The user answered: " + answer, err
			}), nil
		})
}

// Skill loads a skill's instructions on demand.
func Skill(load func(name string) (string, error)) tool.Tool {
	type args struct{ Name string }
	def := define("Skill", "Load the instructions of a skill listed in the system prompt.",
		`{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}`,
		func(_ tool.Call, a args) (tool.Action, error) {
			action := answering(a.Name, func(context.Context) (string, error) { return load(a.Name) })
			action.Name = a.Name
			return action, nil
		})
	def.Parallel = true
	return def
}

// ExitPlan asks the user to approve a plan, and then calls leave.
func ExitPlan(leave func() error) tool.Tool {
	type args struct{ Plan string }
	return define("ExitPlan", "Present your finished plan, in Markdown. If the user approves, plan mode ends.",
		`{"type":"object","properties":{"plan":{"type":"string"}},"required":["plan"]}`,
		func(_ tool.Call, a args) (tool.Action, error) {
			action := answering("leave plan mode", func(context.Context) (string, error) {
				return "The user approved the plan, and plan mode has ended. Carry it out.", leave()
			})
			action.Class, action.Why = tool.Elevated, "only a person ends plan mode"
			action.Preview = func() string { return a.Plan }
			return action, nil
		})
}
