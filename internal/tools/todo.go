package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"belay/internal/event"
	"belay/internal/tool"
)

// maxTodos bounds the task list, which every compaction carries over.
const maxTodos = 200

// A todoItem is an object, or just its text.
type todoItem event.Todo

func (t *todoItem) UnmarshalJSON(data []byte) error {
	var item struct {
		Content, Status string
	}
	if json.Unmarshal(data, &item.Content) != nil && json.Unmarshal(data, &item) != nil || item.Content == "" {
		return errors.New(`each item must be like {"content": "what to do", "status": "pending"}`)
	}
	t.Content = item.Content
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
func Todo(get func() []event.Todo, set func([]event.Todo) error) tool.Tool {
	type args struct{ Items *[]todoItem }
	def := define("Todo", "Replace your task list, which the user sees. Use it for work of three steps or more.",
		`{"type":"object","properties":{"items":{"type":"array","items":{"type":"object","properties":{"content":{"type":"string"},`+
			`"status":{"type":"string","enum":["pending","in_progress","completed"]}},"required":["content","status"]}}}}`,
		func(_ tool.Call, a args) (tool.Action, error) {
			summary := "read the list"
			var todos []event.Todo
			if a.Items != nil {
				summary = fmt.Sprintf("%d items", len(*a.Items))
				for _, item := range *a.Items {
					todos = append(todos, event.Todo(item))
				}
			}
			if len(todos) > maxTodos {
				return tool.Action{}, fmt.Errorf("the list has more than %d items; group them", maxTodos)
			}
			return tool.Action{Effect: tool.Effect{Summary: summary}, Run: func(context.Context, tool.Permit) (tool.Result, error) {
				if a.Items != nil {
					if err := set(todos); err != nil {
						return tool.Result{}, err
					}
				}
				list := append([]event.Todo{}, get()...)
				return tool.Result{Text: "The task list is now:\n" + event.Checklist(list), Data: list}, nil
			}}, nil
		})
	def.Accepts = json.RawMessage(`{"type":"object","properties":{"items":{"type":"array","items":{"properties":{"content":{},"status":{}}}}}}`)
	return def
}
