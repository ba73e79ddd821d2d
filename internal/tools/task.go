package tools

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"belay/internal/tool"
)

// A Subagent runs prompt as the agent of that name, in a fresh context, as part of the call callID.
type Subagent func(ctx context.Context, callID, name, prompt string) (string, error)

// A CustomAgent is a subagent that a person has defined.
type CustomAgent struct {
	Name, Description string
	ReadOnly          bool
}

// maxExplorers bounds the read-only subagents that run at once.
const maxExplorers = 3

// Task hands work to a subagent. Those that may change files run one at a time.
func Task(run Subagent, custom []CustomAgent) tool.Tool {
	type args struct{ Agent, Prompt string }
	explorers, workers := make(chan struct{}, maxExplorers), make(chan struct{}, 1)
	names, readOnly := []string{"explore", "general"}, []string{"explore"}
	about := []string{"Give a self-contained job to a subagent that sees only the prompt, and get its answer. explore is read-only, and several run at once; general may change files."}
	for _, a := range custom {
		names, about = append(names, a.Name), append(about, "- "+a.Name+": "+a.Description)
		if a.ReadOnly {
			readOnly = append(readOnly, a.Name)
		}
	}
	enum, _ := json.Marshal(names) // strings always encode
	def := define("Task", strings.Join(about, "\n"),
		`{"type":"object","properties":{"agent":{"type":"string","enum":`+string(enum)+`},"prompt":{"type":"string"}},"required":["agent","prompt"]}`,
		func(call tool.Call, a args) (tool.Action, error) {
			explore, slots := slices.Contains(readOnly, a.Agent), workers
			if explore {
				slots = explorers
			}
			first, _, _ := strings.Cut(a.Prompt, "\n")
			action := answering(a.Agent+": "+first, func(ctx context.Context) (string, error) {
				select {
				case slots <- struct{}{}:
					defer func() { <-slots }()
					return run(ctx, call.ID, a.Agent, a.Prompt)
				case <-ctx.Done():
					return "", ctx.Err()
				}
			})
			action.Name, action.Alone = a.Agent, !explore
			return action, nil
		})
	def.Parallel = true
	return def
}
