package tui

import (
	"fmt"
	"strings"
	"time"

	"belay/internal/text"
	"belay/internal/ui/tui/editor"
)

// A draft is the message that the person is typing.
type draft struct {
	input   editor.Editor
	history editor.History
	search  *search // nil unless the history is being searched
	menu    menu    // the completions on offer
	files   fileList
	pastes  []paste
	lastKey time.Time
}

// A paste is a long text, for which a label stands in the editor.
type paste struct{ label, text string }

// fold returns a short paste as it is, and for a long one a label.
func (d *draft) fold(s string) string {
	lines := strings.Count(strings.TrimRight(s, "\n"), "\n") + 1
	if lines <= shortPasteLines && len(s) <= shortPasteBytes {
		return s
	}
	label := fmt.Sprintf("[paste %d: %s]", len(d.pastes)+1, text.Count(lines, "line"))
	d.pastes = append(d.pastes, paste{label, s})
	return label
}

// unfold puts each paste in the place of its label.
func (d *draft) unfold(text string) string {
	var pairs []string
	for _, p := range d.pastes {
		pairs = append(pairs, p.label, p.text)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// vertical moves the cursor by rows, and past the first or last row into the history.
func (d *draft) vertical(by, width int) {
	if !d.input.MoveRow(by, width-2) {
		if text, ok := d.history.Move(by, d.input.Text()); ok {
			d.input.Set(text)
		}
	}
}
