package tui

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"belay/internal/llm"
	"belay/internal/session/prompts"
	"belay/internal/ui/slash"
)

const spinnerStep = 100 * time.Millisecond

// A work is the one slow thing that is going on: a turn, an undo, a compaction.
type work struct {
	label    string
	started  time.Time
	cancel   context.CancelFunc
	stopping bool
	isTurn   bool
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
	m.work, m.feed.interrupted = w, false
	var spin func()
	spin = func() {
		if m.work == w {
			m.after(spinnerStep, spin)
		}
	}
	spin()
	m.spawn(func() func() {
		defer cancel()
		then := job(ctx)
		return func() {
			m.work = nil
			m.draft.files.stale = true
			then()
		}
	})
}

func (m *model) interrupt() {
	m.work.stopping, m.feed.interrupted = true, true
	m.work.cancel()
	m.held.keep(m.queue)
	m.queue = nil
	if !m.work.isTurn { // a turn first gives back what the model had not read
		m.giveBack()
	}
}

// submit takes a line from the person. During a turn, a message steers it, and
// a command that would disturb it waits.
func (m *model) submit(text string) {
	m.held.order = append(last(m.held.order, 100), text)
	name, args, isCommand := prompts.SplitCommand(text)
	switch c, isBuiltin := slash.Find(m.commands(), name); {
	case isBuiltin && c.AnyTime && m.work != nil && m.work.isTurn:
		m.command(name, text, args)
	case !isCommand && text[0] != '!' && m.work != nil && m.work.isTurn && !m.work.stopping:
		m.steers = append(m.steers, text)
		m.session.Steer(llm.Part{Text: m.draft.unfold(text)})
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
			m.shell(text, strings.TrimSpace(m.draft.unfold(command)))
		} else {
			m.turn(text)
		}
	}
}
