package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"belay/internal/text"
	"belay/internal/ui/tui/editor"
	"belay/internal/ui/tui/paint"
)

const (
	// typingPause is how long a person who was typing must stop before a
	// question that they did not ask for takes their keys.
	typingPause = 700 * time.Millisecond
	// answerWait is how long to wait for a terminal that has answered before.
	answerWait = 2 * time.Second
)

// A form is a question that takes the place of the input. What it is about is
// printed above it, into the scrollback, where none of it has to be cut.
type form struct {
	question string
	choices  []choice
	style    formStyle
	// write, if set, takes the text of the field, for which placeholder stands.
	write       func(text string)
	placeholder string
	// check says what is wrong with the field's text. A field with a check shows
	// nothing that fails it, which may be a pasted key.
	check  func(text string) error
	cancel func()

	field   editor.Editor
	menu    menu
	showing []choice // those in the menu
	problem string

	// A form that the person did not ask for takes no answer until it has been seen,
	// and none while they are typing something else.
	unasked, printed, seen, typing bool
	since                          time.Time
}

type formStyle int

const (
	byKey    formStyle = iota // each choice has a letter, and there is no default
	byNumber                  // a short list; typing goes to write
	byFilter                  // a long list; typing narrows it
	byText                    // the field alone
)

type choice struct {
	key, label, about string
	pick              func()
}

// ask shows a form that the person called for.
func (m *model) ask(f *form) {
	m.form, m.draft.menu, m.draft.search = f, menu{}, nil
	f.filter()
}

// interruptWith prints body and shows a form that the person did not call for.
// Keys typed before it was on their screen must never answer it.
func (m *model) interruptWith(body []string, f *form) {
	if len(body)+5 > m.height {
		f.problem = fmt.Sprintf("This is %d lines long; scroll up to read all of it.", len(body))
	}
	m.out.block(body...)
	m.ask(f)
	m.call("needs you")
	f.unasked = true
	f.typing = !m.draft.input.Empty() || time.Since(m.draft.lastKey) < 2*typingPause
	f.since = time.Now()
	m.query()
	m.out.then(func() {
		f.printed, f.seen, f.since = true, f.seen || m.answers == 0, time.Now()
		m.after(typingPause, func() {})
		m.after(answerWait, func() { f.seen = true })
	})
}

func (m *model) terminalAnswered() {
	m.answers++
	if m.form != nil && m.answers >= m.queries {
		m.form.seen = true
	}
}

// typing notes a key or a paste that went to the draft.
func (m *model) typing() {
	m.draft.lastKey = time.Now()
	if f := m.form; f != nil {
		f.typing, f.since = true, m.draft.lastKey
		m.after(typingPause, func() {})
	}
}

func (f *form) ready() bool {
	return !f.unasked || f.seen && (!f.typing || time.Since(f.since) >= typingPause)
}

// key reports whether the form took the key. Any other goes to the draft.
func (f *form) key(key tea.KeyPressMsg, m *model) bool {
	name := key.String()
	if name == "esc" || name == "ctrl+c" {
		m.form = nil
		if f.cancel != nil {
			f.cancel()
		}
		return true
	}
	if name == "ctrl+d" && f.field.Empty() && m.draft.input.Empty() {
		m.leave(nil)
		return true
	}
	if !f.ready() {
		return false
	}
	pick := func(c choice) bool {
		m.form = nil
		c.pick()
		return true
	}
	if i := slices.IndexFunc(f.choices, func(c choice) bool { return c.key == strings.ToLower(name) }); i >= 0 && f.field.Empty() {
		return pick(f.choices[i])
	}
	writing := f.write != nil && (f.style == byText || !f.field.Empty())
	switch {
	case f.style == byKey:
		return false
	case name == "enter" && writing:
		f.submit(m)
	case name == "enter" && len(f.showing) > 0:
		return pick(f.showing[f.menu.selected])
	case f.menu.move(key):
	case f.hasField() && f.field.Key(key):
		f.filter()
	}
	return true
}

func (f *form) submit(m *model) {
	text := strings.TrimSpace(f.field.Text())
	if f.check != nil {
		if err := f.check(text); err != nil {
			f.field, f.problem = editor.Editor{}, err.Error()
			return
		}
	}
	m.form = nil
	f.write(text)
}

func (f *form) hasField() bool { return f.write != nil || f.style == byFilter }

func (f *form) paste(text string) bool {
	if !f.ready() || !f.hasField() {
		return false
	}
	f.field.Insert(text)
	f.filter()
	return true
}

func (f *form) filter() {
	f.showing, f.menu = nil, menu{}
	query := strings.ToLower(f.field.Text())
	for i, c := range f.choices {
		if f.style == byNumber && i < 9 {
			f.choices[i].key = fmt.Sprint(i + 1)
			c.label = f.choices[i].key + ". " + c.label
		}
		if f.style != byFilter || strings.Contains(strings.ToLower(c.label+" "+c.about), query) {
			f.showing = append(f.showing, c)
			f.menu.items = append(f.menu.items, item{text: c.label, about: c.about})
		}
	}
	if f.style == byNumber && query != "" {
		f.menu.selected = -1
	}
}

func (f *form) draw(to *frame, m *model) {
	if f.unasked && !f.printed {
		to.section(paint.Grey.On("…")) // never a question without its subject
		return
	}
	to.section(m.marked(paint.Bold.And(paint.Amber).On("?"), paint.Bold, f.question)...)
	var keys []string
	if f.style == byKey {
		for _, c := range f.choices {
			keys = append(keys, paint.Bold.And(paint.Blue).On("["+c.key+"]")+" "+c.label)
		}
		to.add(paint.Indent("  ", flow(m.width-2, "   ", keys...))...)
	} else {
		to.add(f.menu.lines(m.height / 2)...)
	}
	if f.hasField() {
		field := &f.field
		if f.check != nil && f.check(field.Text()) != nil {
			field = new(editor.Editor)
			field.Set(strings.Repeat("•", min(len(f.field.Text()), 40)))
		}
		to.field(promptSign(), field, f.placeholder, m.width, m.height/3)
	}
	if f.problem != "" {
		to.add(m.marked(" ", paint.Amber, f.problem)...)
	}
	if f.unasked && !m.draft.input.Empty() {
		to.add(paint.Grey.Line("  Your draft is kept: " + text.Tail(m.draft.input.Text(), max(m.width-24, 1))))
	}
	if f.typing && !f.ready() {
		to.add(paint.Amber.On("  Stop typing for a moment to answer."))
	}
}
