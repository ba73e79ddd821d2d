package tools

import (
	"context"
	"strings"

	"belay/internal/tool"
)

// A Subagent runs prompt in a fresh context, as part of the call callID.
type Subagent func(ctx context.Context, callID, prompt string, explore bool) (string, error)

// maxExplorers bounds the read-only subagents that run at once.
const maxExplorers = 3

// Task hands work to a subagent. Those that may change files run one at a time.
func Task(run Subagent) tool.Tool {
	type args struct{ Agent, Prompt string }
	explorers, workers := make(chan struct{}, maxExplorers), make(chan struct{}, 1)
	def := define("Task", "Give a self-contained job to a subagent that sees only the prompt, and get its answer. explore is read-only, and several run at once; general may change files.",
		`{"type":"object","properties":{"agent":{"type":"string","enum":["explore","general"]},"prompt":{"type":"string"}},"required":["agent","prompt"]}`,
		func(call tool.Call, a args) (tool.Action, error) {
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
	def.Parallel = true
	return def
}
