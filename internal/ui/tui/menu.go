package tui

import (
	tea "charm.land/bubbletea/v2"

	"belay/internal/text"
	"belay/internal/ui/tui/paint"
)

// A menu is a list with one item selected.
type menu struct {
	items    []item
	selected int
	word     string // before the cursor, which a completion replaces
}

type item struct {
	text, about string
	needsArgs   bool
}

// move takes the keys that change the selection.
func (u *menu) move(key tea.KeyPressMsg) bool {
	n := max(len(u.items), 1)
	switch key.String() {
	case "up", "ctrl+p":
		u.selected = (u.selected + n - 1) % n
	case "down", "ctrl+n":
		u.selected = (u.selected + 1) % n
	default:
		return false
	}
	return true
}

// lines shows at most n items, around the selected one.
func (u *menu) lines(n int) []string {
	n = max(n, 1)
	top := max(min(u.selected-n/2, len(u.items)-n), 0)
	column := 0
	for _, it := range u.items {
		column = max(column, min(paint.Width(it.text), 24))
	}
	var lines []string
	for i := top; i < min(top+n, len(u.items)); i++ {
		line := "  " + paint.Plain.Line(u.items[i].text)
		if i == u.selected {
			line = paint.Bold.And(paint.Blue).Line("▸ " + u.items[i].text)
		}
		if about := u.items[i].about; about != "" {
			line = paint.Pad(line, column+2) + "  " + paint.Grey.Line(about)
		}
		lines = append(lines, line)
	}
	if more := len(u.items) - top - n; len(u.items) > n {
		lines = append(lines, paint.Grey.On("  … "+text.Count(more, "more item")))
		if more == 0 {
			lines[len(lines)-1] = ""
		}
	}
	return lines
}
