package tui

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/internal/clip"
	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/plural"
	"belay/internal/session"
	"belay/internal/tui/markdown"
	"belay/internal/tui/paint"
)

// replayed is how many of a resumed conversation's messages are printed again.
const replayed = 40

// openFirst opens the session that the caller asked for.
func (m *model) openFirst() {
	o := m.sessionOptions()
	m.do("Starting", func(context.Context) func() {
		s, err := m.openSession(o)
		return func() {
			if errors.Is(err, config.ErrNoModel) && m.opts.Reload != nil {
				m.setUp()
				return
			}
			if err != nil {
				m.leave(err)
				return
			}
			for _, warning := range m.cfg.Warnings {
				m.warn(warning)
			}
			m.adopt(s)
		}
	})
}

func (m *model) sessionOptions() session.Options {
	o := m.opts.Session
	o.Config, o.Person, o.Sink = m.cfg, person{m}, m.sink
	return o
}

// openSession runs on a worker. The session outlives that work, and so its context.
func (m *model) openSession(o session.Options) (s *session.Session, err error) {
	m.open, err = m.opts.Open(m.ctx, o)
	return m.open, err
}

func (m *model) closeSession() error {
	s := m.open
	if m.open = nil; s == nil {
		return nil
	}
	return s.Close()
}

func (m *model) adopt(s *session.Session) {
	m.session, m.info = s, s.Info()
	m.todos, m.finished, m.expanded = nil, nil, 0
	if history := s.History(); len(history) > 0 {
		m.note("Resumed session " + m.info.ID + ".")
		m.replay(history)
	}
}

// switchTo ends the session and opens the stored one with that id, or a new
// one. The old one goes first, since it holds the checkout's lease.
func (m *model) switchTo(id string, done func(error)) {
	o, before := m.sessionOptions(), m.info
	o.Continue, o.Fork, o.Resume, o.Plan = false, "", id, before.Plan
	fallback := o
	if fallback.Resume = before.ID; o.NoSession || len(m.session.Turns()) == 0 {
		fallback.Resume = ""
	}
	m.session = nil
	m.do("Starting", func(context.Context) func() {
		closeErr := m.closeSession()
		s, err := m.openSession(o)
		if err != nil {
			s, _ = m.openSession(fallback) // the first error is the one to tell
		} else if s.Info().Model != before.Model {
			err = s.SetModel(before.Model)
		}
		return func() {
			if s == nil {
				m.leave(err)
				return
			}
			if m.adopt(s); id == "" && err == nil {
				m.note("This is a new conversation.")
			}
			done(errors.Join(closeErr, err))
		}
	})
}

func (m *model) restart(_ string, done func(error)) { m.switchTo("", done) }

func (m *model) resume(args string, done func(error)) {
	dataDir, dir, current := m.cfg.DataDir, m.cfg.Dir, m.info.ID
	m.do("Looking", func(context.Context) func() {
		stored, err := session.List(dataDir, dir)
		var choices []choice
		for _, s := range stored {
			if s.ID != current && strings.HasPrefix(s.ID, args) {
				choices = append(choices, choice{
					label: s.Updated.Local().Format("Jan _2 15:04") + "  " + plural.Count(s.Turns, "turn"),
					about: clip.FirstLine(s.Prompt),
					pick:  func() { m.switchTo(s.ID, done) },
				})
			}
		}
		return func() {
			switch {
			case err != nil:
				done(err)
			case args != "" && len(choices) == 0:
				done(fmt.Errorf("this directory has no other session %q; /resume alone lists them", args))
			case args != "" && len(choices) == 1:
				choices[0].pick()
			default:
				m.choose("Go on with which session?", choices, "this directory has no other session", done)
			}
		}
	})
}

// replay prints the end of a conversation much as it first appeared.
func (m *model) replay(history []*llm.Message) {
	if earlier := len(history) - replayed; earlier > 0 {
		m.note(fmt.Sprintf("%s are not shown; `belay sessions show %s` has them.", plural.Count(earlier, "earlier message"), m.info.ID))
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
