package progress

import (
	"regexp"
	"sync"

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

// secretKey matches the name of a secret where a value follows: NAME=, NAME: or --NAME.
var secretKey = sync.OnceValue(func() *regexp.Regexp {
	const name = `(?:token|secret|api[-_ ]?key|authorization|passw(?:or)?d|credential|cookie)[\w-]*`
	return regexp.MustCompile(`(?i)` + name + `[\\"']*\s*[:=]|(?:^|\s)--?[\w-]*` + name + `\s|\bbearer\s`)
})

// scrub drops all that follows a secret's name, since where a value ends depends
// on a syntax that is not known here.
func scrub(s string) string {
	s, _ = secret.StripURLs(s)
	s = text.Valid(text.Head(s, maxText))
	if at := secretKey().FindStringIndex(s); at != nil {
		return s[:at[1]] + secret.Mark
	}
	return s
}
