package session

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"time"

	"belay/internal/event"
	"belay/internal/text"
)

// debugf writes one redacted entry of the debug log, if there is one.
func (s *Session) debugf(format string, args ...any) {
	if s.opts.Debug == nil {
		return
	}
	entry := s.redactor.String(fmt.Sprintf(format, args...))
	if len(s.cfg.Home) > 1 {
		entry = strings.ReplaceAll(entry, s.cfg.Home+"/", "~/")
	}
	fmt.Fprintln(s.opts.Debug, time.Now().UTC().Format("15:04:05.000"), text.Safe(entry))
}

// debugStart logs what a reader needs to know of the machine and the settings.
func (s *Session) debugStart(err error) {
	if s.opts.Debug == nil {
		return
	}
	s.debugf("%s/%s, TERM=%s, with the settings:\n%s", runtime.GOOS, runtime.GOARCH, s.cfg.Getenv("TERM"), s.cfg.Show())
	if err != nil {
		s.debugf("the session did not open: %v", err)
		return
	}
	info, endpoint := s.Info(), s.model.Load().endpoint
	s.debugf("session %s: %s over %s, window %d, policy %s, tier %s", info.ID, endpoint.Model, endpoint.API, info.ContextWindow, info.Policy, info.Tier)
}

// debugSink logs events on their way to next. It leaves out the conversation and the
// content of files, and keeps what was called and what went wrong.
func (s *Session) debugSink(next event.Sink) event.Sink {
	if s.opts.Debug == nil {
		return next
	}
	return func(e event.Event) {
		if e.Type != event.TextDelta && e.Type != event.Reasoning && e.Type != event.ToolOutput {
			brief := e
			brief.SessionID, brief.Input, brief.Diff, brief.Tasks = "", nil, "", nil
			brief.Summary, brief.Text = text.Shorten(e.Summary, 500), text.Tail(e.Text, 2000)
			failed := e.Type == event.ToolResult && e.Success != nil && !*e.Success
			if !failed && e.Text != "" && e.Type != event.Warning && e.Type != event.Notice && e.Type != event.Retry {
				brief.Text = fmt.Sprintf("[%d bytes]", len(e.Text))
			}
			if e.Report != nil {
				report := *e.Report
				report.Result, report.Structured = "", nil
				brief.Report = &report
			}
			line, _ := json.Marshal(brief) // every event encodes
			s.debugf("%s", line)
		}
		if next != nil {
			next(e)
		}
	}
}
