package session

import (
	"context"

	"belay/internal/event"
	"belay/internal/gate/hooks"
	"belay/internal/session/transcript"
)

func (s *Session) warn(text string) { s.Emit(event.Event{Type: event.Warning, Text: text}) }

func (s *Session) notice(text string) { s.Emit(event.Event{Type: event.Notice, Text: text}) }

// Emit adds an event to the session's stream. The log keeps those that the
// conversation does not show: approvals, and the calls of subagents and cells.
func (s *Session) Emit(e event.Event) {
	e.SessionID = s.id
	var r transcript.Record
	switch {
	case e.Type == event.ApprovalRequested:
		r = transcript.Record{Type: transcript.TypeApproval, ID: e.CallID, State: transcript.Requested}
	case e.Type == event.ApprovalResolved:
		r = transcript.Record{Type: transcript.TypeApproval, ID: e.CallID, State: transcript.Refused, Text: e.Reason}
		if *e.Approved {
			r.State = transcript.Allowed
		}
	case e.Type == event.ToolResult && e.Parent != "":
		brief := e
		brief.Text, brief.Diff = "", ""
		r = transcript.Record{Type: transcript.TypeEvent, Event: &brief}
	}
	if r.Type != "" {
		_ = s.log.Append(r) // a log that cannot be written ends the turn at its next message
	}
	s.events.emit(e)
}

// hook runs the hooks of an event that is about no tool, and passes on what they
// have to tell the model.
func (s *Session) hook(ctx context.Context, in hooks.Input) hooks.Outcome {
	if !s.gate.Hooks.Has(in.Event, "") {
		return hooks.Outcome{}
	}
	if s.plan.Load() {
		in.Mode = "plan"
	}
	out := s.gate.Hooks.Run(ctx, in)
	s.Emit(event.Event{Type: event.Hook, Name: in.Event, Success: new(!out.Block)})
	if out.Context != "" && !out.Block {
		s.inbox.note("From a %s hook: %s", in.Event, out.Context)
		s.Emit(event.Event{Type: event.Context, Source: "hook", Name: in.Event, Text: out.Context})
	}
	return out
}
