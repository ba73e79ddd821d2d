package gate

import (
	"context"
	"errors"
	"slices"
	"strings"

	"belay/internal/event"
	"belay/internal/gate/rules"
	"belay/internal/llm"
	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/tool"
)

// Reach answers for a command that no call started, such as the user's own.
func (g *Gate) Reach(command string) tool.Reach {
	c := &invocation{Batch: g.Batch(Scope{Turn: new(Turn)}), tool: tool.Tool{ToolSpec: llm.ToolSpec{Name: "Bash"}}}
	c.action.Summary = command
	return c.reach()
}

// reach lets the running action ask about its requests. A background job does so after
// its call has ended, so each question works on a copy.
func (c *invocation) reach() tool.Reach {
	call := *c
	r := tool.Reach{Hosts: c.hosts, Refused: func(why error) {
		ctx := context.Background()
		reason := call.gate.Redact(ctx, why.Error())
		if call.gate.Person == nil {
			call.gate.Emit(event.Event{Type: event.Notice, Text: reason})
		}
		call.scope.Turn.deny(event.Denial{
			Tool: call.tool.Name, Summary: call.gate.Redact(ctx, call.action.Summary),
			Stage: event.StageApproval, Reason: reason,
		})
	}}
	if c.gate.Person != nil {
		r.Ask = func(ctx context.Context, q tool.HostQuestion) error {
			request := call
			return request.askForHost(ctx, q)
		}
	}
	return r
}

func (c *invocation) askForHost(ctx context.Context, q tool.HostQuestion) error {
	c.class, c.why = tool.Elevated, c.gate.Redact(ctx, q.What+": "+q.Why+". A yes lets it send anything to "+q.Host)
	c.action.Preview, c.action.Remote = nil, q.What
	answer, err := c.ask(ctx, Approval{Grant: true, CanAlways: true})
	if refusal, refused := errors.AsType[*tool.Refusal](err); refused && !answer.Allow && !refusal.Unasked {
		return errors.New(join("The user did not allow it. Do not try it another way.", userNote(answer.Note)))
	}
	if err != nil || answer.Span() == policy.Once {
		return err
	}
	if err := c.gate.Grants.Allow(ctx, policy.Access{Host: q.Host}, answer.Span()); err != nil {
		c.gate.Emit(event.Event{Type: event.Warning, Text: q.Host + " is allowed this once, but that was not stored: " + err.Error()})
	}
	return nil
}

// hostsNote tells the person where a yes lets a command send, beside the pushes that they are shown.
func hostsNote(d rules.Decision) string {
	hosts := slices.DeleteFunc(slices.Clone(d.Hosts), func(host string) bool {
		return slices.ContainsFunc(d.Pushes, func(url string) bool { return slices.Contains(network.RemoteEntry(url), host) })
	})
	switch {
	case len(hosts) == 0:
		return ""
	case slices.Contains(hosts, network.AnyHost):
		return "; a yes lets it send to any host"
	}
	return "; a yes lets it send to " + strings.Join(hosts, ", ")
}
