package tui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/session"
	"belay/internal/text"
	"belay/internal/ui/tui/markdown"
	"belay/internal/ui/tui/paint"
)

// maxReplayed is how many of a resumed conversation's messages are printed again.
const maxReplayed = 40

// replay prints the end of a conversation much as it first appeared.
func (f *feed) replay(s *session.Session) {
	history := s.History()
	if earlier := len(history) - maxReplayed; earlier > 0 {
		f.note(fmt.Sprintf("%s are not shown; `belay sessions show %s` has them.", text.Count(earlier, "earlier message"), s.Info().ID))
		history = history[earlier:]
	}
	var calls []llm.ToolCall
	for _, message := range history {
		switch message.Role {
		case llm.User:
			if prompt := s.Typed(message); prompt != "" {
				f.echo(prompt)
			}
		case llm.Assistant:
			f.out.block(markdown.Render(message.Text, f.width)...)
			calls = message.Calls
		}
		for _, result := range message.Results {
			if i := slices.IndexFunc(calls, func(c llm.ToolCall) bool { return c.ID == result.ID }); i >= 0 {
				f.replayCall(calls[i], result)
			}
		}
	}
}

func (f *feed) replayCall(made llm.ToolCall, result llm.ToolResult) {
	c := &call{Event: event.Event{Tool: made.Name, Input: []byte(made.Args), Text: result.Text, Summary: summaryOf(made.Args)}}
	sign := paint.Green.On("✓")
	if result.Failed {
		sign = paint.Red.On("✗")
	}
	f.keep(c)
	f.out.item(f.heading(c, sign, ""))
}

// summaryOf shows a stored call's arguments on one line.
func summaryOf(arguments string) string {
	type file struct {
		Path string `json:"file_path"`
	}
	var a struct {
		file
		Command, Pattern, URL, Name, Agent, Prompt, Code, Question string
		Args                                                       []string
		Edits                                                      []file
	}
	_ = json.Unmarshal([]byte(arguments), &a) // any other shape is shown as it is
	var paths []string
	for _, edit := range a.Edits {
		if !slices.Contains(paths, edit.Path) {
			paths = append(paths, edit.Path)
		}
	}
	if a.Agent != "" {
		a.Prompt = a.Agent + ": " + a.Prompt
	}
	return cmp.Or(a.Command, a.Path, strings.Join(paths, ", "), strings.Join(a.Args, " "), a.Pattern, a.URL, a.Name, a.Prompt, a.Code, a.Question, arguments)
}
