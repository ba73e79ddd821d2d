package tui

import (
	"slices"

	"belay/internal/text"
	"belay/internal/ui/tui/paint"
)

// held is the input that an interruption kept from being acted on. It returns to the
// editor one line at a time, so that each stays a message or a command of its own.
type held struct {
	lines []string
	order []string // all that was typed during the work
}

// keep adds lines, each at the place where it was typed.
func (h *held) keep(lines []string) {
	h.lines = append(h.lines, lines...)
	slices.SortStableFunc(h.lines, func(a, b string) int { return slices.Index(h.order, a) - slices.Index(h.order, b) })
}

// giveBack puts the next held line into an empty editor.
func (m *model) giveBack() {
	if len(m.held.lines) > 0 && m.draft.input.Empty() {
		m.draft.input.Set(m.held.lines[0])
		m.held.lines = m.held.lines[1:]
	}
}

// skipHeld goes on to the next held line. The one in the editor stays in the history.
func (m *model) skipHeld() {
	if len(m.held.lines) > 0 && !m.draft.input.Empty() {
		m.draft.history.Keep(m.draft.input.Text())
		m.draft.input.Set("")
	}
	m.giveBack()
}

func (m *model) drawHeld(f *frame) {
	if n := len(m.held.lines); n > 0 {
		f.add(paint.Grey.Line("  ↳ " + text.Count(n, "more line") + " kept, next: " + text.FirstLine(m.held.lines[0])))
	}
}
