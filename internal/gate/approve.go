package gate

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"belay/internal/event"
	"belay/internal/rules"
	"belay/internal/tool"
)

// Approvals stores the exact calls that a person said may always run.
type Approvals interface {
	Approved(tool, exact string) bool
	AllowAlways(tool, exact string) error
}

// approve gets the consent that the call still needs. Only a person's yes, now
// or stored, lends the integrations of d.
func (p *passage) approve(ctx context.Context, d rules.Decision) error {
	if p.class == tool.Free {
		return nil
	}
	exact := cmp.Or(p.action.Command, string(p.args))
	lend := d.Lend
	canAlways := (p.class == tool.Ask || p.action.Command != "") && !d.Shared
	if canAlways && p.gate.Approvals.Approved(p.tool.Name, exact) {
		p.lend = lend
		return nil
	}
	if p.class == tool.Ask && p.gate.Auto {
		return nil
	}
	if d.Shared && p.gate.Person != nil {
		p.why += "; the rest of this line gets the credentials too"
	}
	// A stored approval must not hold a secret.
	canAlways = canAlways && p.gate.Redact(ctx, exact) == exact
	answer, err := p.ask(ctx, Approval{Lend: lend, CanAlways: canAlways})
	if err != nil {
		return err
	}
	p.lend = lend
	if answer.Always && canAlways {
		if err := p.gate.Approvals.AllowAlways(p.tool.Name, exact); err != nil {
			p.gate.Emit(event.Event{Type: event.Warning, Text: "the approval holds this once, but was not stored: " + err.Error()})
		}
	}
	return nil
}

// ask puts the call to the person. Anything but a yes is an error.
func (p *passage) ask(ctx context.Context, req Approval) (Answer, error) {
	g := p.gate
	if g.Person == nil {
		return Answer{}, &tool.Refusal{Stage: event.StageApproval, Message: p.nobodyToAsk()}
	}
	req.Tool, req.Why, req.Undo = p.tool.Name, p.why, p.coverage()
	req.Elevated = p.class == tool.Elevated
	req.Summary = g.Redact(ctx, cmp.Or(p.action.Command, p.action.Summary))
	if p.action.Preview != nil {
		req.Detail = g.Redact(ctx, p.action.Preview())
	} else if p.tool.Source != "" {
		req.Detail = g.Redact(ctx, string(p.args))
	}

	g.asking.Lock()
	defer g.asking.Unlock()
	e := p.event(event.ApprovalRequested)
	e.Reason = p.why
	g.Emit(e)
	wait, cancel := g.patience(ctx)
	defer cancel()
	answer, err := g.Person.Approve(wait, req)

	e.Type, e.Reason = event.ApprovalResolved, answer.Note
	switch {
	case ctx.Err() != nil:
		e.Reason, err = "interrupted", ctx.Err()
	case wait.Err() != nil:
		e.Reason = "timed out"
		err = &tool.Refusal{Stage: event.StageApproval, Message: "Not run: the wait for the user's approval timed out. Go on without it, and say what is left to do."}
	case err == nil && !answer.Allow:
		err = &tool.Refusal{Stage: event.StageApproval, Message: join("The user refused this call. Do not try it another way.", said(answer.Note))}
	}
	e.Approved = new(err == nil)
	g.Emit(e)
	if err == nil {
		p.before = join(p.before, said(answer.Note))
	}
	return answer, err
}

// Ask puts the model's question to the person, in turn with the approvals.
func (g *Gate) Ask(ctx context.Context, question string, options []string) (string, error) {
	g.asking.Lock()
	defer g.asking.Unlock()
	wait, cancel := g.patience(ctx)
	defer cancel()
	return g.Person.Ask(wait, question, options)
}

func (g *Gate) patience(ctx context.Context) (context.Context, context.CancelFunc) {
	if g.ApprovalTimeout <= 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, g.ApprovalTimeout)
}

func said(note string) string {
	if note == "" {
		return ""
	}
	return "The user says: " + note
}

func (p *passage) nobodyToAsk() string {
	fix := "The user can pass --auto, or approve it in an interactive session."
	switch {
	case p.tool.Name == "ExitPlan":
		fix = "Give the plan as your answer."
	case p.class == tool.Elevated && p.action.Command != "":
		fix = "The user can run it, approve it in an interactive session, or spell it out in an allow rule in the user settings."
	case p.class == tool.Elevated:
		fix = "The user can approve it in an interactive session."
	case p.why == p.action.Why: // an allow rule lifts only the tool's own prompt
		fix = "The user can pass --auto, or add an allow rule."
	}
	return fmt.Sprintf("Refused: this needs a person's approval (%s), and this run is headless. %s",
		strings.TrimRight(p.why, "."), fix)
}

// coverage says what undo could do about the call.
func (p *passage) coverage() string {
	switch e := p.action.Effect; {
	case e.Remote != "":
		return "Undo cannot take this back."
	case e.Command != "" || e.Opaque:
		return "Undo restores the workspace's files, and no effect elsewhere."
	case len(e.Writes) > 0:
		return "Undo restores files in the workspace."
	}
	return "It changes no file."
}
