// Package toolboxtool offers the user's toolbox to the model, as tb__NAME.
package toolboxtool

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"belay/internal/config"
	"belay/internal/effect"
	"belay/internal/gate"
	"belay/internal/llm"
	"belay/internal/termsafe"
	"belay/internal/toolbox"
)

// Tools runs each toolbox executable once, to learn what it is, and returns those
// that work. notify, which may be nil, is told of the others.
func Tools(ctx context.Context, cfg *config.Config, notify func(string)) []gate.Tool {
	found, problems := toolbox.Discover(ctx, cfg)
	for _, problem := range problems {
		if notify != nil {
			notify(termsafe.Line(problem.Error()))
		}
	}
	var tools []gate.Tool
	for _, t := range found {
		tools = append(tools, gate.Tool{
			ToolSpec: llm.ToolSpec{Name: "tb__" + t.Name, Description: cmp.Or(t.Description, t.Name), Schema: t.Schema},
			Source:   "toolbox",
			Mutating: true,
			Plan:     func(call gate.Call) (gate.Action, error) { return plan(t, call) },
		})
	}
	return tools
}

func plan(t *toolbox.Tool, call gate.Call) (gate.Action, error) {
	input, err := t.Input(call.Args)
	if err != nil {
		return gate.Action{}, err
	}
	return gate.Action{
		Effect: effect.Effect{Summary: string(call.Args), Opaque: true},
		Run: func(ctx context.Context, _ gate.Permit) (gate.Result, error) {
			output, err := t.Execute(ctx, input)
			if ctx.Err() != nil {
				return gate.Result{}, ctx.Err()
			}
			if err != nil {
				return gate.Result{Text: strings.TrimSpace(fmt.Sprintf("%s\nThe tool %v.", output, err)), Failed: true}, nil
			}
			return gate.Result{Text: cmp.Or(output, "The tool printed nothing.")}, nil
		},
	}, nil
}
