// Package headless shows a session's events where no person steers it: as
// progress and a result for a reader, or as JSON for a program.
package headless

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"syscall"

	"belay/internal/event"
	"belay/internal/text"
)

// A Printer writes one run's output. Stdout carries only the result.
type Printer struct {
	// Format is "text" (or empty), "json" or "stream-json".
	Format         string
	Stdout, Stderr io.Writer
	// Color styles the progress on Stderr.
	Color bool
	// Undo, if set, names what takes a turn back in place of `belay undo`.
	Undo string
	// ReaderGone, if set, is called when a write fails because its reader has gone.
	ReaderGone func()

	said strings.Builder // the reply so far, which is progress if a call follows
}

// Event is the session's sink. The last event, TaskComplete, is left to Finish.
func (p *Printer) Event(e event.Event) {
	if e.Type == event.TaskComplete {
		return
	}
	if p.Format == "stream-json" {
		_ = p.record(e) // Finish reports a stream that cannot be written
	}
	switch e.Type {
	case event.Warning, event.Retry:
		p.line(yellow, "belay: %s", text.Safe(e.Text))
	case event.Notice:
		p.line(dim, "belay: %s", text.Safe(e.Text))
	default:
		if p.Format == "" || p.Format == "text" {
			p.progress(e)
		}
	}
}

// Finish writes the result. It is called once, also for a run that failed before
// its turn began, so that a program always gets its last record.
func (p *Printer) Finish(r event.Report) error {
	if r.Denials == nil {
		r.Denials = []event.Denial{}
	}
	switch {
	case p.Format == "json":
		return p.record(r)
	case p.Format == "stream-json":
		return p.record(event.Event{Type: event.TaskComplete, Report: &r})
	case r.Outcome != event.Success:
		p.flush()
		p.changes(r.Changes)
		p.cost(r)
		return nil
	}
	p.said.Reset()
	var err error
	switch {
	case r.Structured != nil:
		err = p.write(p.Stdout, text.SafeJSON(strings.TrimSpace(r.Result)))
	default:
		err = p.write(p.Stdout, strings.TrimRight(text.Safe(r.Result), "\n"))
	}
	p.changes(r.Changes)
	p.cost(r)
	return err
}

func (p *Printer) record(v any) error {
	line, err := json.Marshal(v)
	if err == nil {
		err = p.write(p.Stdout, text.SafeJSON(string(line)))
	}
	return err
}

func (p *Printer) write(w io.Writer, line string) error {
	_, err := io.WriteString(w, line+"\n")
	if errors.Is(err, syscall.EPIPE) && p.ReaderGone != nil {
		p.ReaderGone()
	}
	return err
}
