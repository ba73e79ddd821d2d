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
	"belay/internal/tui/markdown"
	"belay/internal/tui/paint"
)

// replayed is how many of a resumed conversation's messages are printed again.
const replayed = 40

// replay prints the end of a conversation much as it first appeared.
func (m *model) replay(history []*llm.Message) {
	if earlier := len(history) - replayed; earlier > 0 {
		m.note(fmt.Sprintf("%s are not shown; `belay sessions show %s` has them.", text.Count(earlier, "earlier message"), m.info.ID))
		history = history[earlier:]
	}
	var calls []llm.ToolCall
	turns := m.session.Turns()
	for _, message := range history {
		switch message.Role {
		case llm.User:
			if prompt := spoken(message.Text, turns); prompt != "" {
				m.echo(prompt)
			}
		case llm.Assistant:
			m.out.block(markdown.Render(message.Text, m.width)...)
			calls = message.Calls
		}
		for _, result := range message.Results {
			if i := slices.IndexFunc(calls, func(c llm.ToolCall) bool { return c.ID == result.ID }); i >= 0 {
				m.replayCall(calls[i], result)
			}
		}
	}
}

// spoken gives the person's words in a message that may start with belay's notes to the model.
func spoken(text string, turns []session.TurnInfo) string {
	if !strings.HasPrefix(text, "[belay]") {
		return text
	}
	for _, t := range turns {
		if strings.HasSuffix(text, "\n\n"+t.Prompt) {
			return t.Prompt
		}
	}
	return ""
}

func (m *model) replayCall(made llm.ToolCall, result llm.ToolResult) {
	var args struct {
		Command, Pattern, URL, Name string
		Path                        string `json:"file_path"`
	}
	_ = json.Unmarshal([]byte(made.Args), &args) // broken arguments leave the tool's name alone
	c := &call{Event: event.Event{Tool: made.Name, Input: []byte(made.Args), Text: result.Text,
		Summary: cmp.Or(args.Command, args.Path, args.Pattern, args.URL, args.Name)}}
	sign := paint.Green.On("✓")
	if result.Failed {
		sign = paint.Red.On("✗")
	}
	m.keep(c)
	m.out.item(m.heading(c, sign, ""))
}
