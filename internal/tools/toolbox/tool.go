package toolbox

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"belay/internal/config"
	"belay/internal/llm"
	"belay/internal/text"
	"belay/internal/tool"
)

// Tools runs each toolbox executable once, to learn what it is, and returns those
// that work. notify, which may be nil, is told of the others.
func Tools(ctx context.Context, cfg *config.Config, notify func(string)) []tool.Tool {
	found, problems := Discover(ctx, cfg)
	for _, problem := range problems {
		if notify != nil {
			notify(text.SafeLine(problem.Error()))
		}
	}
	var tools []tool.Tool
	for _, t := range found {
		tools = append(tools, tool.Tool{
			ToolSpec: llm.ToolSpec{Name: "tb__" + t.Name, Description: cmp.Or(t.Description, t.Name), Schema: t.Schema},
			Source:   "toolbox",
			Mutating: true,
			Plan:     func(call tool.Call) (tool.Action, error) { return plan(t, call) },
		})
	}
	return tools
}

func plan(t *Tool, call tool.Call) (tool.Action, error) {
	input, err := t.Input(call.Args)
	if err != nil {
		return tool.Action{}, err
	}
	return tool.Action{
		Effect: tool.Effect{Summary: string(call.Args), Opaque: true},
		Run: func(ctx context.Context, _ tool.Permit) (tool.Result, error) {
			output, err := t.Execute(ctx, input)
			if ctx.Err() != nil {
				return tool.Result{}, ctx.Err()
			}
			if err != nil {
				return tool.Result{Text: strings.TrimSpace(fmt.Sprintf("%s\nThe tool %v.", output, err)), Failed: true}, nil
			}
			return tool.Result{Text: cmp.Or(output, "The tool printed nothing.")}, nil
		},
	}, nil
}
