package tui

import (
	"path/filepath"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"belay/internal/text"
)

// awayAfter is how long without a key a person counts as away, in a terminal that does not report its focus.
const awayAfter = 20 * time.Second

// An attention says whether the person is looking.
type attention struct {
	reported, blurred bool
	lastKey           time.Time
	titled            bool // the window's title says that a question is open
}

func (a *attention) away() bool { return a.blurred || !a.reported && time.Since(a.lastKey) > awayAfter }

// call rings the bell and notifies the desktop, for a person who is away.
func (m *model) call(news string) {
	if m.attention.away() {
		project := strings.ReplaceAll(text.Shorten(text.SafeLine(filepath.Base(m.cfg.Root)), 60), ";", ",")
		m.run(tea.Raw(notification(m.cfg.Getenv, "belay "+news+" in "+project) + "\a"))
	}
}

// notification picks the one of three sequences that the terminal knows. Others ignore it.
func notification(getenv func(string) string, message string) string {
	const end = "\x1b\\"
	seq := "\x1b]9;" + message + end
	switch term := getenv("TERM"); {
	case getenv("KITTY_WINDOW_ID") != "" || term == "xterm-kitty":
		seq = "\x1b]99;;" + message + end
	case getenv("VTE_VERSION") != "" || getenv("KONSOLE_VERSION") != "" || strings.HasPrefix(term, "foot") || strings.HasPrefix(term, "rxvt"):
		seq = "\x1b]777;notify;belay;" + message + end
	}
	if getenv("TMUX") != "" {
		return ansi.TmuxPassthrough(seq)
	}
	return seq
}

// retitle marks the window while a question waits, and then gives it its own title back.
func (m *model) retitle() {
	const save, restore = "\x1b[22;2t", "\x1b[23;2t"
	switch waiting := m.form != nil && m.form.unasked && !m.leaving; {
	case waiting == m.attention.titled:
	case waiting:
		m.attention.titled = true
		m.run(tea.Raw(save + "\x1b]2;belay needs you\x1b\\"))
	default:
		m.attention.titled = false
		m.run(tea.Raw("\x1b]2;\x1b\\" + restore))
	}
}
