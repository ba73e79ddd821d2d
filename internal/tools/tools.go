// Package tools holds the tools through which the model runs its own session:
// the task list, questions, skills, subagents and the end of plan mode. The tools
// that act on the world are in the packages below it.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"belay/internal/effect"
	"belay/internal/event"
	"belay/internal/gate"
	"belay/internal/llm"
)

// define makes a tool whose arguments decode into an A.
func define[A any](name, description, schema string, plan func(gate.Call, A) (gate.Action, error)) gate.Tool {
	return gate.Tool{
		ToolSpec: llm.ToolSpec{Name: name, Description: description, Schema: json.RawMessage(schema)},
		Plan:     gate.Planner(plan),
	}
}

// answering makes an action whose result is a text.
func answering(summary string, run func(context.Context) (string, error)) gate.Action {
	return gate.Action{
		Effect: effect.Effect{Summary: summary},
		Run: func(ctx context.Context, _ gate.Permit) (gate.Result, error) {
			text, err := run(ctx)
			return gate.Result{Text: text}, err
		},
	}
}

// Ask lets the model put a question to the user.
func Ask(ask func(ctx context.Context, question string, options []string) (string, error)) gate.Tool {
	type args struct {
		Question string
		Options  []string
	}
	return define("Ask", "Ask the user a question that you cannot settle yourself.",
		`{"type":"object","properties":{"question":{"type":"string"},"options":{"type":"array","items":{"type":"string"}}},"required":["question"]}`,
		func(_ gate.Call, a args) (gate.Action, error) {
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
func Skill(load func(name string) (string, error)) gate.Tool {
	type args struct{ Name string }
	tool := define("Skill", "Load the instructions of a skill listed in the system prompt.",
		`{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}`,
		func(_ gate.Call, a args) (gate.Action, error) {
			action := answering(a.Name, func(context.Context) (string, error) { return load(a.Name) })
			action.Name = a.Name
			return action, nil
		})
	tool.Parallel = true
	return tool
}

// ExitPlan asks the user to approve a plan, and then calls leave.
func ExitPlan(leave func() error) gate.Tool {
	type args struct{ Plan string }
	return define("ExitPlan", "Present your finished plan, in Markdown. If the user approves, plan mode ends.",
		`{"type":"object","properties":{"plan":{"type":"string"}},"required":["plan"]}`,
		func(_ gate.Call, a args) (gate.Action, error) {
			action := answering("leave plan mode", func(context.Context) (string, error) {
				return "The user approved the plan, and plan mode has ended. Carry it out.", leave()
			})
			action.Class, action.Why = effect.Elevated, "only a person ends plan mode"
			action.Preview = func() string { return a.Plan }
			return action, nil
		})
}

// A Subagent runs prompt in a fresh context, as part of the call callID.
type Subagent func(ctx context.Context, callID, prompt string, explore bool) (string, error)

// maxExplorers bounds the read-only subagents that run at once.
const maxExplorers = 3

// Task hands work to a subagent. Those that may change files run one at a time.
func Task(run Subagent) gate.Tool {
	type args struct{ Agent, Prompt string }
	explorers, workers := make(chan struct{}, maxExplorers), make(chan struct{}, 1)
	tool := define("Task", "Give a self-contained job to a subagent that sees only the prompt, and get its answer. explore is read-only, and several run at once; general may change files.",
		`{"type":"object","properties":{"agent":{"type":"string","enum":["explore","general"]},"prompt":{"type":"string"}},"required":["agent","prompt"]}`,
		func(call gate.Call, a args) (gate.Action, error) {
			explore, slots := a.Agent == "explore", workers
			if explore {
				slots = explorers
			}
			first, _, _ := strings.Cut(a.Prompt, "\n")
			action := answering(a.Agent+": "+first, func(ctx context.Context) (string, error) {
				select {
				case slots <- struct{}{}:
					defer func() { <-slots }()
					return run(ctx, call.ID, a.Prompt, explore)
				case <-ctx.Done():
					return "", ctx.Err()
				}
			})
			action.Name, action.Alone = a.Agent, !explore
			return action, nil
		})
	tool.Parallel = true
	return tool
}

// maxTodos bounds the task list, which every compaction carries over.
const maxTodos = 200

// A todoItem is an object, or just its text.
type todoItem event.Todo

func (t *todoItem) UnmarshalJSON(data []byte) error {
	var item struct {
		Content, Text, Status string
	}
	if json.Unmarshal(data, &item.Content) != nil && json.Unmarshal(data, &item) != nil || item.Content+item.Text == "" {
		return errors.New(`each item must be like {"content": "what to do", "status": "pending"}`)
	}
	t.Content = item.Content + item.Text
	switch item.Status {
	case "completed", "done":
		t.Status = "completed"
	case "in_progress", "active", "doing":
		t.Status = "in_progress"
	default:
		t.Status = "pending"
	}
	return nil
}

// Todo keeps the model's task list. With no items it only returns the list.
func Todo(get func() []event.Todo, set func([]event.Todo) error) gate.Tool {
	type args struct{ Items *[]todoItem }
	tool := define("Todo", "Replace your task list, which the user sees. Use it for work of three steps or more.",
		`{"type":"object","properties":{"items":{"type":"array","items":{"type":"object","properties":{"content":{"type":"string"},`+
			`"status":{"type":"string","enum":["pending","in_progress","completed"]}},"required":["content","status"]}}}}`,
		func(_ gate.Call, a args) (gate.Action, error) {
			summary := "read the list"
			var todos []event.Todo
			if a.Items != nil {
				summary = fmt.Sprintf("%d items", len(*a.Items))
				for _, item := range *a.Items {
					todos = append(todos, event.Todo(item))
				}
			}
			if len(todos) > maxTodos {
				return gate.Action{}, fmt.Errorf("the list has more than %d items; group them", maxTodos)
			}
			return gate.Action{Effect: effect.Effect{Summary: summary}, Run: func(context.Context, gate.Permit) (gate.Result, error) {
				if a.Items != nil {
					if err := set(todos); err != nil {
						return gate.Result{}, err
					}
				}
				list := append([]event.Todo{}, get()...)
				return gate.Result{Text: "The task list is now:\n" + event.Checklist(list), Data: list}, nil
			}}, nil
		})
	tool.Accepts = json.RawMessage(`{"type":"object","properties":{"items":{"type":"array"}}}`)
	return tool
}
