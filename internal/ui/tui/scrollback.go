package tui

import (
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
)

// A scrollback queues finished lines for the terminal. Bubble Tea runs commands
// concurrently, so only one batch is on its way at a time: that keeps the order.
type scrollback struct {
	profile colorprofile.Profile
	lines   []string
	waiting []func() // to call when lines have been printed
	busy    bool
	query   bool // ask for the cursor's position in the same write as lines
	inList  bool // the last thing printed was a one-line item
}

// printed says that a batch has reached the terminal.
type printed struct{ waiting []func() }

// more continues what was last printed.
func (s *scrollback) more(lines ...string) {
	s.lines = append(s.lines, lines...)
	s.inList = s.inList && len(lines) == 0
}

// block prints lines after an empty one.
func (s *scrollback) block(lines ...string) {
	if len(lines) > 0 {
		s.more("")
		s.more(lines...)
	}
}

// item prints an entry of a list. One-line entries stand close together.
func (s *scrollback) item(lines ...string) {
	if !s.inList {
		s.more("")
	}
	s.more(lines...)
	s.inList = len(lines) == 1
}

// then calls f once everything queued so far is on the screen.
func (s *scrollback) then(f func()) { s.waiting = append(s.waiting, f) }

func (s *scrollback) flush() tea.Cmd {
	if s.busy || len(s.lines)+len(s.waiting) == 0 {
		return nil
	}
	// Bubble Tea fits the frame's colours to the terminal, but not these.
	var text strings.Builder
	_, _ = (&colorprofile.Writer{Forward: &text, Profile: s.profile}).WriteString(strings.Join(s.lines, "\n"))
	if s.query {
		text.WriteString(ansi.RequestCursorPositionReport)
	}
	done := printed{s.waiting}
	s.lines, s.waiting, s.query, s.busy = nil, nil, false, true
	return tea.Sequence(tea.Println(text.String()), func() tea.Msg { return done })
}
