package session

import (
	"context"
	"sync"

	"belay/internal/event"
	"belay/internal/hooks"
	"belay/internal/secret"
	"belay/internal/transcript"
)

// An emitter redacts events and hands them to the sink one at a time.
type emitter struct {
	sink     event.Sink
	redactor *secret.Redactor

	mu sync.Mutex
	// A secret may be split across deltas, so each speaker's go through a stream.
	streams map[string]*deltas
}

type deltas struct {
	*secret.Stream
	last event.Event
}

func (m *emitter) emit(e event.Event) {
	if m.sink == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delta := e.Type == event.TextDelta || e.Type == event.Reasoning
	d := m.streams[e.Parent]
	if d != nil && d.last.Type != e.Type && (delta || e.Type == event.Assistant || e.Type == event.Retry || e.Type == event.AgentEnd) {
		if d.last.Text = d.Flush(); d.last.Text != "" {
			m.sink(d.last)
		}
		delete(m.streams, e.Parent)
		d = nil
	}
	if delta {
		if d == nil {
			if m.streams == nil {
				m.streams = map[string]*deltas{}
			}
			d = &deltas{m.redactor.Stream(), e}
			m.streams[e.Parent] = d
		}
		if e.Text = d.Write(e.Text); e.Text != "" {
			m.sink(e)
		}
		return
	}
	for _, text := range []*string{&e.Text, &e.Summary, &e.Diff, &e.Reason, &e.Path} {
		*text = m.redactor.String(*text)
	}
	if e.Input != nil {
		e.Input = m.redactor.JSON(e.Input)
	}
	m.sink(e)
}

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
		s.tell("From a %s hook: %s", in.Event, out.Context)
		s.Emit(event.Event{Type: event.Context, Source: "hook", Name: in.Event, Text: out.Context})
	}
	return out
}
