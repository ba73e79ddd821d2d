package acp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"belay/internal/event"
	"belay/internal/session"
	"belay/internal/text"
	"belay/internal/tool"
)

// A person puts the gate's questions to the client. It implements session.Person.
//
// A client may answer by itself. Unless the user says that it does not, it has the
// authority of --auto: it lends nothing, grants nothing and stores nothing.
type person struct {
	*thread
	present bool
	allowed sync.Map // the calls that may run again until the session ends
}

func (p *person) Approve(ctx context.Context, req session.Approval) (session.Answer, error) {
	if !p.present && (req.Elevated || req.Grant || req.Blocked || len(req.Lend)+len(req.Writes) > 0) {
		return session.Answer{}, unattended(req)
	}
	exact := [3]string{req.Tool, req.Summary, req.Detail}
	if _, ok := p.allowed.Load(exact); ok && req.CanAlways && !req.Elevated {
		return session.Answer{Allow: true}, nil
	}
	request := sdk.RequestPermissionRequest{SessionId: p.id, ToolCall: p.describe(req)}
	answers := map[sdk.PermissionOptionId]session.Answer{}
	offer := func(id sdk.PermissionOptionId, kind sdk.PermissionOptionKind, name string, a session.Answer) {
		request.Options, answers[id] = append(request.Options, sdk.PermissionOption{OptionId: id, Kind: kind, Name: name}), a
	}
	once := "Allow once"
	if req.Blocked {
		once = "Run anyway"
	}
	offer("once", sdk.PermissionOptionKindAllowOnce, once, session.Answer{Allow: true})
	if req.Grant || req.CanAlways && !p.present {
		offer("session", sdk.PermissionOptionKindAllowAlways, "Allow for this session", session.Answer{Allow: true, Session: true})
	}
	if req.CanAlways && p.present {
		always := "Always allow exactly this"
		if req.Grant {
			always = "Always allow in this checkout"
		}
		offer("always", sdk.PermissionOptionKindAllowAlways, always, session.Answer{Allow: true, Always: true})
	}
	offer("no", sdk.PermissionOptionKindRejectOnce, "Refuse", session.Answer{})

	response, err := p.conn.RequestPermission(ctx, request)
	if fault, ok := errors.AsType[*sdk.RequestError](err); ok {
		return session.Answer{}, &tool.Refusal{Stage: event.StageApproval, Message: "Not run: the editor gave no answer: " + fault.Message}
	}
	if err != nil || response.Outcome.Selected == nil {
		return session.Answer{}, err
	}
	answer := answers[response.Outcome.Selected.OptionId]
	if answer.Session && !req.Grant {
		p.allowed.Store(exact, true)
	}
	return answer, nil
}

func unattended(req session.Approval) error {
	other := "or run it themselves"
	if req.Tool == "ExitPlan" {
		other = "or switch to build mode in the editor. Give the plan as your answer"
	} else if req.Grant {
		other = "or grant it with /allow"
	}
	return &tool.Refusal{Stage: event.StageApproval, Unasked: true, Message: fmt.Sprintf(
		"Refused: this needs a person's approval (%s), and an editor may approve by itself. If a person answers there, the user can "+
			"set acp.person_answers = true in their own settings.toml, %s.", strings.TrimRight(req.Why, "."), other)}
}

// describe lays out all of what is to be approved, with nothing cut.
func (p *person) describe(req session.Approval) sdk.ToolCallUpdate {
	var running event.Event
	p.feed.mu.Lock()
	if c := p.feed.calls[req.CallID]; c != nil {
		running = c.Event
	}
	p.feed.mu.Unlock()

	facts := "Why: " + req.Why + "\n" + req.Undo
	if len(req.Lend) > 0 {
		facts += "\nA yes lends this one command your credentials for " + strings.Join(req.Lend, ", ") + "."
	}
	if len(req.Pushes) > 0 {
		facts += "\nIt pushes to " + strings.Join(req.Pushes, ", ") + "."
	}
	if len(req.Writes) > 0 {
		facts += "\nA yes lets this one command write " + strings.Join(req.Writes, ", ") + "."
	}
	if req.Blocked {
		facts += "\nThe judge blocked this command. A yes runs it anyway."
	}
	content := verbatim(req.Summary + "\n\n" + facts)
	var diffs []sdk.ToolCallContent
	if kind(req.Tool) == sdk.ToolKindEdit && !strings.Contains(req.Detail, "\n[") { // a remark would be lost
		diffs = diffContent(req.Detail, p.feed.dir, running)
	}
	switch {
	case diffs != nil:
		content = append(content, diffs...)
	case req.Tool == "ExitPlan":
		content = append(content, sdk.ToolContent(sdk.TextBlock(text.Safe(req.Detail))))
	default:
		content = append(content, verbatim(req.Detail)...)
	}
	update := sdk.ToolCallUpdate{
		ToolCallId: sdk.ToolCallId(req.CallID), Title: sdk.PatchSet(heading(req.Tool, req.Summary)), Kind: sdk.PatchSet(kind(req.Tool)),
		Status: sdk.PatchSet(sdk.ToolCallStatusPending), Content: sdk.PatchSet(content),
	}
	if running.Input != nil {
		update.RawInput = sdk.PatchSet(running.Input)
	}
	return update
}

// Ask gives no answer. The tool that would call it is not offered.
func (*person) Ask(context.Context, string, []string) (string, error) { return "", nil }
