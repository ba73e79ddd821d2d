package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"belay/internal/event"
	"belay/internal/gate/rules"
	"belay/internal/tool"
)

// Approvals stores the exact calls that a person said may always run.
type Approvals interface {
	Approved(tool, exact string) bool
	AllowAlways(tool, exact string) error
}

// approve gets the consent that the call still needs. The credentials and the grants that
// d names are given only if a person says yes, or has said always; --auto gives none.
func (c *invocation) approve(ctx context.Context, d rules.Decision) error {
	switch {
	case c.class == tool.Free:
		return nil
	case c.action.Grant != "":
		return c.approveGrant(ctx)
	}
	exact := strings.Join(append([]string{cmp.Or(c.action.Command, string(c.args))}, d.Pushes...), "\x00")
	canAlways := (c.class == tool.Ask || c.action.Command != "") && !d.Shared && !d.Unbound && c.blocked == ""
	if canAlways && c.gate.Approvals.Approved(c.tool.Name, exact) {
		c.lend, c.hosts, c.approved = d.Lend, d.Hosts, d
		return nil
	}
	if c.class == tool.Ask && c.gate.Auto {
		return nil
	}
	if d.Shared && c.gate.Person != nil && len(d.Lend) > 0 {
		c.why += "; the rest of this line gets the credentials too"
	}
	if c.gate.Person != nil {
		c.why += hostsNote(d)
	}
	// A stored approval must not hold a secret.
	req := Approval{Lend: d.Lend, CanAlways: canAlways && c.gate.Redact(ctx, exact) == exact, Blocked: c.blocked != ""}
	for _, url := range d.Pushes {
		req.Pushes = append(req.Pushes, c.gate.Redact(ctx, url))
	}
	for _, a := range d.Grants {
		req.Writes = append(req.Writes, a.Path)
	}
	answer, err := c.ask(ctx, req)
	if refusal, ok := errors.AsType[*tool.Refusal](err); ok && req.Blocked {
		return &tool.Refusal{Stage: event.StageJudge, Message: join(c.blocked, refusal.Message)}
	} else if err != nil {
		return err
	}
	c.lend, c.hosts, c.approved = d.Lend, d.Hosts, d
	if req.Blocked {
		c.preface = join("The judge blocked this command, and the user chose to run it anyway.", c.preface)
	}
	if answer.Always && req.CanAlways {
		if err := c.gate.Approvals.AllowAlways(c.tool.Name, exact); err != nil {
			c.gate.Emit(event.Event{Type: event.Warning, Text: "the approval holds this once, but was not stored: " + err.Error()})
		}
	}
	return nil
}

// ask puts the call to the person. Anything but a yes is an error.
func (c *invocation) ask(ctx context.Context, req Approval) (Answer, error) {
	g := c.gate
	if g.Person == nil {
		return Answer{}, &tool.Refusal{Stage: event.StageApproval, Message: c.nobodyToAsk()}
	}
	req.CallID, req.Parent = c.id, c.scope.Parent
	req.Tool, req.Why, req.Undo = c.tool.Name, c.why, c.undoCoverage()
	req.Elevated = c.class == tool.Elevated
	req.Summary = g.Redact(ctx, cmp.Or(c.action.Command, c.action.Summary))
	if c.action.Preview != nil {
		req.Detail = g.Redact(ctx, c.action.Preview())
	} else if c.tool.Source != "" {
		req.Detail = g.Redact(ctx, string(c.args))
	}

	e := c.event(event.ApprovalRequested)
	e.Reason = c.why
	g.Emit(e)
	g.asking.Lock()
	wait, cancel := g.withTimeout(ctx)
	defer cancel()
	answer, err := g.Person.Approve(wait, req)
	g.asking.Unlock()

	e.Type, e.Reason = event.ApprovalResolved, answer.Note
	switch {
	case ctx.Err() != nil:
		e.Reason, err = "interrupted", ctx.Err()
	case wait.Err() != nil:
		e.Reason = "timed out"
		err = &tool.Refusal{Stage: event.StageApproval, Message: "Not run: the wait for the user's approval timed out. Go on without it, and say what is left to do."}
	case err == nil && !answer.Allow:
		err = &tool.Refusal{Stage: event.StageApproval, Message: join("The user refused this call. Do not try it another way.", userNote(answer.Note))}
	}
	e.Approved = new(err == nil)
	g.Emit(e)
	if err == nil {
		c.preface = join(c.preface, userNote(answer.Note))
	}
	return answer, err
}

// Ask puts the model's question to the person, once no other question is open.
func (g *Gate) Ask(ctx context.Context, question string, options []string) (string, error) {
	g.asking.Lock()
	defer g.asking.Unlock()
	wait, cancel := g.withTimeout(ctx)
	defer cancel()
	return g.Person.Ask(wait, question, options)
}

func (g *Gate) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if g.ApprovalTimeout <= 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, g.ApprovalTimeout)
}

func userNote(note string) string {
	if note == "" {
		return ""
	}
	return "The user says: " + note
}

func (c *invocation) nobodyToAsk() string {
	fix := "The user can pass --auto, or approve it in an interactive session."
	switch {
	case c.tool.Name == "ExitPlan":
		fix = "Give the plan as your answer."
	case c.class == tool.Elevated && c.action.Command != "":
		fix = "The user can run it, approve it in an interactive session, or spell it out in an allow rule in the user settings."
	case c.class == tool.Elevated:
		fix = "The user can approve it in an interactive session."
	case c.why == c.action.Why: // an allow rule lifts only the tool's own prompt
		fix = "The user can pass --auto, or add an allow rule."
	}
	return fmt.Sprintf("Refused: this needs a person's approval (%s), and this run is headless. %s",
		strings.TrimRight(c.why, "."), fix)
}

// undoCoverage says what undo could do about the call.
func (c *invocation) undoCoverage() string {
	switch e := c.action.Effect; {
	case strings.HasPrefix(e.Grant, "--write "):
		return "Undo covers what is changed there; /allow --revoke takes the grant back."
	case e.Grant != "":
		return "Undo cannot take back what is read or sent; /allow --revoke takes the grant back."
	case e.Remote != "":
		return "Undo cannot take this back."
	case e.Command != "" || e.Opaque:
		return "Undo restores the workspace's files, and no effect elsewhere."
	case len(e.Writes) > 0:
		return "Undo restores files in the workspace."
	}
	return "It changes no file."
}
