package progress

import (
	"belay/internal/event"
	"belay/internal/secret"
	"belay/internal/text"
)

// maxText is how many bytes of a field are kept.
const maxText = 512

// An Event is the part of a session's event that a check can test. Prompts,
// replies, arguments and output are not in it.
type Event struct {
	Type    string `json:"type"`
	Session string `json:"session"`
	// Nested is set for what a subagent or a cell did.
	Nested bool `json:"nested,omitempty"`

	Tool   string `json:"tool,omitempty"`
	Source string `json:"source,omitempty"`
	Server string `json:"server,omitempty"`
	Name   string `json:"name,omitempty"`
	Path   string `json:"path,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Text is a call's one-line summary, or a slash command's arguments.
	Text string `json:"text,omitempty"`

	Success     *bool `json:"success,omitempty"`
	Approved    *bool `json:"approved,omitempty"`
	ExitCode    *int  `json:"exit_code,omitempty"`
	Tasks       int   `json:"tasks,omitempty"`
	Resumed     bool  `json:"resumed,omitempty"`
	Headless    bool  `json:"headless,omitempty"`
	SizeReduced bool  `json:"size_reduced,omitempty"`

	// Replies counts the model's replies in the session so far. State sets it.
	Replies int `json:"-"`
}

// Distil reduces e to what the log keeps, redacted by value and by key name.
func Distil(e event.Event, r *secret.Redactor) Event {
	out := Event{
		Type: string(e.Type), Session: e.SessionID, Nested: e.Parent != "",
		Tool: e.Tool, Source: e.Source, Server: e.Server, Name: e.Name, Path: e.Path, Reason: e.Reason, Text: e.Summary,
		Success: e.Success, Approved: e.Approved, ExitCode: e.ExitCode, Tasks: len(e.Tasks),
		Resumed: e.Resumed, Headless: e.Headless, SizeReduced: e.SizeReduced,
	}
	if e.Type == event.Command {
		out.Text = e.Text
	}
	for _, field := range []*string{&out.Tool, &out.Server, &out.Name, &out.Path, &out.Reason, &out.Text} {
		*field = scrub(r.String(*field))
	}
	return out
}

func scrub(s string) string {
	s, _ = secret.StripURLs(s)
	return secret.CutAtValue(text.Valid(text.Head(s, maxText)))
}
