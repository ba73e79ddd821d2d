package tui

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"belay/internal/event"
	"belay/internal/plural"
	"belay/internal/prompts"
	"belay/internal/tui/paint"
)

const beat = 100 * time.Millisecond // of the spinner

// A work is the one slow thing that is going on: a turn, an undo, a compaction.
type work struct {
	label    string
	started  time.Time
	cancel   context.CancelFunc
	stopping bool
	isTurn   bool
	output   string // the end of a !command's
}

// spawn runs job on a goroutine, and then what it returns on the interface's.
func (m *model) spawn(job func() (then func())) {
	m.workers.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				err := fmt.Errorf("belay crashed, which is a bug: %v\n\n%s", cause, debug.Stack())
				m.mail.post(func() { m.leave(err) })
			}
		}()
		m.mail.post(job())
	})
}

// do makes job the current work, which Esc interrupts.
func (m *model) do(label string, job func(context.Context) (then func())) {
	ctx, cancel := context.WithCancel(m.ctx)
	w := &work{label: label, started: time.Now(), cancel: cancel}
	m.work = w
	var spin func()
	spin = func() {
		if m.work == w {
			m.after(beat, spin)
		}
	}
	spin()
	m.spawn(func() func() {
		defer cancel()
		then := job(ctx)
		return func() {
			m.work = nil
			m.files.stale = true
			then()
		}
	})
}

func (m *model) interrupt() {
	m.work.stopping = true
	m.work.cancel()
	m.giveBack(m.queue)
	m.queue = nil
}

// giveBack returns input that was never acted on to the editor.
func (m *model) giveBack(texts []string) {
	if len(texts) > 0 {
		m.input.Set(strings.TrimSpace(strings.Join(append(texts, m.input.Text()), "\n")))
	}
}

// submit takes a line from the person. During a turn, a message steers it, and
// a command that would disturb it waits.
func (m *model) submit(text string) {
	name, args, isCommand := prompts.SplitCommand(text)
	switch b, isBuiltin := findBuiltin(name); {
	case isBuiltin && b.anyTime && m.work != nil && m.work.isTurn:
		m.runBuiltin(b, text, args)
	case !isCommand && text[0] != '!' && m.work != nil && m.work.isTurn && !m.work.stopping:
		m.steers = append(m.steers, text)
		m.session.Steer(m.unfold(text))
	default:
		m.queue = append(m.queue, text)
	}
}

// advance acts on waiting input while there is nothing else to do.
func (m *model) advance() {
	for len(m.queue) > 0 && m.session != nil && m.work == nil && m.form == nil && !m.leaving {
		text := m.queue[0]
		m.queue = m.queue[1:]
		if name, args, ok := prompts.SplitCommand(text); ok {
			m.command(name, text, args)
		} else if command, ok := strings.CutPrefix(text, "!"); ok {
			m.shell(text, strings.TrimSpace(m.unfold(command)))
		} else {
			m.turn(text)
		}
	}
}

func (m *model) turn(text string) {
	m.echo(text)
	s, prompt := m.session, m.unfold(text)
	m.do("Working", func(ctx context.Context) func() {
		report := s.Turn(ctx, prompt)
		stopped := ctx.Err() != nil
		return func() { m.endTurn(report, stopped) }
	})
	m.work.isTurn = true
}

func (m *model) endTurn(report event.Report, stopped bool) {
	m.settle()
	if len(m.todos) > 0 {
		m.out.block(m.todoLines(len(m.todos))...)
		m.todos = nil
	}
	switch {
	case report.Outcome == event.Interrupted:
		m.out.block(m.marked(paint.Amber.On("■"), paint.Amber, "Interrupted. Say what to do instead, or go on.")...)
	case report.Error != nil:
		m.fail(errors.New(*report.Error))
	case strings.TrimSpace(report.Result) == "" && report.ToolCalls == 0:
		m.warn("The model's answer was empty.")
	}
	m.out.block(m.summary(report)...)

	// As typed, with pastes folded: a paste that starts with ! or / is no command.
	unread := last(m.steers, len(m.session.Unread()))
	m.steers = nil
	if stopped || report.Outcome != event.Success {
		m.giveBack(unread)
	} else if len(unread) > 0 {
		m.queue = slices.Insert(m.queue, 0, strings.Join(unread, "\n\n"))
	}
	m.ring()
}

// summary says what a turn changed, and what undo would cover.
func (m *model) summary(report event.Report) []string {
	const named = 8
	var c event.Changes
	if report.Changes != nil {
		c = *report.Changes
	}
	what := slices.Clone(c.Files[:min(len(c.Files), named)])
	if more := len(c.Files) - named; more > 0 {
		what = append(what, plural.Count(more, "more file"))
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
	lines := paint.Wrap(text, m.width-2)
	for _, caveat := range c.Caveats {
		lines = append(lines, paint.Grey.Lines(caveat, m.width-2)...)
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
			m.settle()
			output = withoutExit(output, &exit)
			m.out.more(m.quoted(output, paint.Plain)...)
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
