package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/text"
	"belay/internal/ui/tui/paint"
)

func (m *model) turn(text string) {
	m.echo(text)
	s, prompt := m.session, m.draft.unfold(text)
	m.do("Working", func(ctx context.Context) func() {
		report := s.Turn(ctx, llm.Part{Text: prompt})
		stopped := ctx.Err() != nil
		return func() { m.endTurn(report, stopped) }
	})
	m.work.isTurn = true
}

func (m *model) endTurn(report event.Report, stopped bool) {
	m.feed.settle()
	if len(m.feed.todos) > 0 {
		m.out.block(m.feed.todoLines(len(m.feed.todos))...)
		m.feed.todos = nil
	}
	switch {
	case report.Outcome == event.Interrupted:
		m.out.block(m.marked(paint.Amber.On("■"), paint.Amber, "Interrupted. Say what to do instead, or go on.")...)
	case report.Error != nil:
		m.fail(errors.New(*report.Error))
	}
	m.out.block(m.summary(report)...)

	// As typed, with pastes folded: a paste that starts with ! or / is no command.
	unread := last(m.steers, len(m.session.Unread()))
	m.steers = nil
	if stopped || report.Outcome != event.Success {
		m.held.keep(unread)
		m.giveBack()
	} else if len(unread) > 0 {
		m.queue = slices.Insert(m.queue, 0, strings.Join(unread, "\n\n"))
	}
	m.call("has finished")
}

// summary says what a turn changed, and what undo would cover.
func (s *screen) summary(report event.Report) []string {
	const named = 8
	var c event.Changes
	if report.Changes != nil {
		c = *report.Changes
	}
	what := text.Fold(c.Files, c.Output)
	if more := len(what) - named; more > 0 {
		what = append(what[:named], text.Count(more, "more file"))
	}
	if c.Git {
		what = append(what, "git's state")
	}
	text := paint.Grey.On("No files changed")
	if len(what) > 0 {
		text = paint.Plain.Line("Changed "+strings.Join(what, ", ")) + paint.Grey.On(" · /diff shows it, /undo takes it back")
	}
	if took := time.Duration(report.DurationMS) * time.Millisecond; took >= time.Second {
		text += paint.Grey.On(" · " + took.Round(time.Second).String())
	}
	lines := paint.Wrap(text, s.width-2)
	for _, caveat := range c.Caveats {
		lines = append(lines, paint.Grey.Lines(caveat, s.width-2)...)
	}
	return paint.Hang(paint.Grey.On("─")+" ", "  ", lines)
}

func (m *model) shell(text, command string) {
	m.echo(text)
	if err := m.locked(FeatureShell); err != nil {
		m.fail(err)
		return
	}
	if command == "" {
		m.fail(errors.New("put a command after the !, as in !git status"))
		return
	}
	s := m.session
	m.do("Running", func(ctx context.Context) func() {
		output, exit, err := s.Shell(ctx, command)
		stopped := ctx.Err() != nil
		return func() {
			m.feed.settle()
			output = withoutExit(output, &exit)
			m.out.more(m.output(output)...)
			switch {
			case stopped:
				m.out.more(paint.Amber.On("  interrupted"))
			case err != nil:
				m.fail(err)
			case exit != 0:
				m.out.more(paint.Red.On(fmt.Sprintf("  exit %d", exit)))
			case strings.TrimSpace(output) == "":
				m.out.more(paint.Grey.On("  no output"))
			}
		}
	})
}
