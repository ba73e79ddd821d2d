package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"belay/internal/effect"
	"belay/internal/event"
	"belay/internal/gate"
)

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
