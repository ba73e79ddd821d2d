package tui

import (
	"context"
	"errors"

	"belay/internal/config"
	"belay/internal/session"
	"belay/internal/ui/slash"
)

// openFirst opens the session that the caller asked for.
func (m *model) openFirst() {
	if m.opts.Pick {
		m.pickFirst()
		return
	}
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

// pickFirst asks which stored session to open.
func (m *model) pickFirst() {
	m.opts.Pick = false
	stored, err := session.List(m.cfg)
	if err != nil {
		m.leave(err)
		return
	}
	if len(stored) == 0 {
		m.note("This directory has no stored session, so this is a new one.")
		m.openFirst()
		return
	}
	var choices []choice
	for _, c := range slash.SessionChoices(stored) {
		choices = append(choices, choice{label: c.Label, about: c.About, pick: func() {
			m.opts.Session.Resume = c.Args
			m.openFirst()
		}})
	}
	m.ask(&form{style: byFilter, question: "Go on with which session?", choices: choices,
		placeholder: "Type to filter; enter chooses, esc leaves", cancel: func() { m.leave(nil) }})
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
	m.feed = feed{screen: m.screen}
	if len(s.History()) > 0 {
		m.note("Resumed session " + m.info.ID + ".")
		m.feed.replay(s)
	}
}

// switchTo ends the session and opens the stored one with that id, or a new
// one. The old one goes first, since it holds the checkout's lease.
func (m *model) switchTo(id string, done func(error)) {
	o, before := m.sessionOptions(), m.info
	o.Continue, o.Fork, o.Resume, o.Plan, o.Build = false, "", id, before.Plan, false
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
		if err == nil && s.Info().Effort != before.Effort {
			err = s.SetEffort(before.Effort)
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
