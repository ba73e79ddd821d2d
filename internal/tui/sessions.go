package tui

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"belay/internal/config"
	"belay/internal/session"
	"belay/internal/text"
)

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
					label: s.Updated.Local().Format("Jan _2 15:04") + "  " + text.Count(s.Turns, "turn"),
					about: text.FirstLine(s.Prompt),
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
