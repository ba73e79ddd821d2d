package gate

import (
	"context"
	"encoding/json"
	"fmt"

	"belay/internal/event"
	"belay/internal/gate/rules"
	"belay/internal/llm"
	"belay/internal/tool"
)

// permit returns what the running action may ask of the gate.
func (c *invocation) permit() tool.Permit {
	nested := c.scope.Within(c.id)
	calls := 0
	return tool.Permit{
		Lend: c.lend, Reach: c.reach(), Remotes: c.approved.Remotes, Check: c.checkPushes, Span: int(c.span),
		Output: func(text string) {
			c.gate.Emit(event.Event{Type: event.ToolOutput, Parent: c.scope.Parent, CallID: c.id, Text: text})
		},
		Invoke: func(ctx context.Context, name string, args json.RawMessage) tool.Result {
			calls++
			b := c.gate.Batch(nested)
			b.inCell = true
			defer b.Close()
			return b.Run(ctx, llm.ToolCall{ID: fmt.Sprintf("%s.%d", c.id, calls), Name: name, Args: string(args)})
		},
		CheckHost: func(ctx context.Context, host string) error {
			hop := *c
			hop.action.Effect = tool.Effect{Summary: c.action.Summary + " leads to " + host, Host: host}
			hop.args, _ = json.Marshal(map[string]string{"host": host})
			d := c.gate.Rules.Decide(c.tool.Name, hop.action.Effect)
			if err := denied(d); err != nil || host == c.action.Host {
				return err
			}
			hop.class, hop.why = d.Class, d.Why
			err := hop.approve(ctx, rules.Decision{})
			c.preface = hop.preface // with the note that the person gave
			return err
		},
	}
}
