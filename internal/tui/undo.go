package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"belay/internal/text"
	"belay/internal/tui/paint"
)

// inHere turns advice about undo's commands into their slash commands: this
// session holds the lease, so those of the shell would be refused.
func inHere(text string, err error) (string, error) {
	r := strings.NewReplacer("belay undo", "/undo", "belay redo", "/redo", "belay diff", "/diff", "belay status", "/status")
	if err != nil {
		err = errors.New(r.Replace(err.Error()))
	}
	return r.Replace(text), err
}

func (m *model) undo(args string, done func(error)) { m.restore(m.session.Undo, args, done) }

func (m *model) redo(args string, done func(error)) { m.restore(m.session.Redo, args, done) }

func (m *model) restore(step func(force bool) (string, error), args string, done func(error)) {
	if args != "" && strings.TrimLeft(args, "-") != "force" {
		done(fmt.Errorf("the only argument is --force, not %q", args))
		return
	}
	m.fetch("Restoring", done, func(context.Context) (string, error) { return inHere(step(args != "")) }, m.say)
}

func (m *model) rewind(args string, done func(error)) {
	s := m.session
	back := func(number int) {
		m.fetch("Rewinding", done, func(context.Context) (string, error) {
			text, err := inHere(s.Rewind(number))
			if err != nil {
				return "", err
			}
			return strings.TrimSpace(fmt.Sprintf("%s\nThe conversation is back to before turn %d.", strings.TrimSpace(text), number)), nil
		}, m.say)
	}
	if args != "" {
		if number, err := strconv.Atoi(args); err == nil {
			back(number)
		} else {
			done(fmt.Errorf("%q is not a turn's number; /rewind alone lists the turns", args))
		}
		return
	}
	var choices []choice
	for _, t := range slices.Backward(s.Turns()) {
		choices = append(choices, choice{label: fmt.Sprintf("%d  %s", t.Number, text.FirstLine(t.Prompt)), pick: func() { back(t.Number) }})
	}
	m.choose("Take files and conversation back to before which turn?", choices, "there is no turn to rewind", done)
}

func (m *model) diff(_ string, done func(error)) {
	s := m.session
	m.fetch("Comparing", done, func(context.Context) (string, error) {
		text, err := s.Diff()
		if text == "" && err == nil {
			text = "The last turn changed no file."
		}
		return text, err
	}, func(text string) { m.out.block(paint.NewDiff(text, m.width, true).Lines...) })
}

func (m *model) status(_ string, done func(error)) {
	s, info := m.session, m.info
	m.out.block(m.table([]item{
		{text: "Session", about: info.ID},
		{text: "Directory", about: info.Dir},
		{text: "Model", about: info.Model},
		{text: "Sandbox", about: info.Policy + ", tier " + info.Tier},
		{text: "Context", about: fmt.Sprintf("%s of %s tokens", amount(info.ContextUsed), amount(info.ContextWindow))},
		{text: "Tokens", about: fmt.Sprintf("%d in (%d cached), %d out", info.Usage.InputTokens, info.Usage.CachedTokens, info.Usage.OutputTokens)},
	})...)
	m.fetch("Looking", done, func(context.Context) (string, error) { return inHere(s.Status()) }, m.say)
}
