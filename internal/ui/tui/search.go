package tui

import (
	tea "charm.land/bubbletea/v2"

	"belay/internal/ui/tui/editor"
	"belay/internal/ui/tui/paint"
)

// A search looks back through the history as its query is typed.
type search struct {
	query editor.Editor
	skip  int // matches passed over with Ctrl-R
}

func (s *search) key(key tea.KeyPressMsg, d *draft) {
	switch key.String() {
	case "ctrl+r", "up":
		if _, ok := d.history.Find(s.query.Text(), s.skip+1); ok {
			s.skip++
		}
	case "ctrl+s", "down":
		s.skip = max(s.skip-1, 0)
	case "enter", "tab":
		if text, ok := d.history.Find(s.query.Text(), s.skip); ok {
			d.input.Set(text)
		}
		d.search = nil
	case "esc", "ctrl+c", "ctrl+g":
		d.search = nil
	default:
		s.query.Key(key)
		s.skip = 0
	}
}

func (s *search) draw(f *frame, m *model) {
	f.field(paint.Blue.On("search history:"), &s.query, "", m.width, 1)
	match := []string{paint.Grey.On("no match")}
	if text, ok := m.draft.history.Find(s.query.Text(), s.skip); ok {
		match = elide(paint.Plain.Lines(text, m.width-2), 3, "")
	}
	f.add(paint.Indent("  ", match)...)
	f.add(paint.Grey.On("  ctrl+r earlier · enter takes it · esc goes back"))
}
