package gate

import (
	"context"
	"encoding/json"
	"fmt"

	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/rules"
	"belay/internal/tool"
)

func (p *passage) permit() tool.Permit {
	nested := p.scope.Within(p.id)
	calls := 0
	return tool.Permit{
		Lend: p.lend,
		Output: func(text string) {
			p.gate.Emit(event.Event{Type: event.ToolOutput, Parent: p.scope.Parent, CallID: p.id, Text: text})
		},
		Invoke: func(ctx context.Context, name string, args json.RawMessage) tool.Result {
			calls++
			b := p.gate.Batch(nested)
			defer b.Close()
			return b.Run(ctx, llm.ToolCall{ID: fmt.Sprintf("%s.%d", p.id, calls), Name: name, Args: string(args)})
		},
		CheckHost: func(ctx context.Context, host string) error {
			hop := *p
			hop.action.Effect = tool.Effect{Summary: p.action.Summary + " leads to " + host, Host: host}
			hop.args, _ = json.Marshal(map[string]string{"host": host})
			d := p.gate.Rules.Decide(p.tool.Name, hop.action.Effect)
			if err := denied(d); err != nil || host == p.action.Host {
				return err
			}
			hop.class, hop.why = d.Class, d.Why
			return hop.approve(ctx, rules.Decision{})
		},
	}
}
