package tui

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
)

const leaveHint = "Press ctrl+c again to leave."

func (m *model) key(key tea.KeyPressMsg) {
	// A line typed before the terminal was made raw ends in a line feed, which
	// is also Ctrl-J. All such lines come before the terminal's first answer.
	if key.String() == "ctrl+j" && m.answers == 0 {
		key = tea.KeyPressMsg{Code: tea.KeyEnter}
	}
	hint := m.hint
	m.hint = ""
	switch {
	case m.leaving:
	case key.String() == "ctrl+z":
		m.run(tea.Suspend)
	case key.String() == "ctrl+l":
		m.clearScreen()
	case m.form != nil && m.form.key(key, m):
	default:
		m.typing()
		switch {
		case m.draft.search != nil:
			m.draft.search.key(key, &m.draft)
		case key.String() == "ctrl+c":
			m.cancelKey(hint == leaveHint)
		case !m.menuKey(key):
			m.inputKey(key)
		}
	}
}

// clearScreen leaves the cursor where it would be in a frame on the second row,
// since the renderer finds the frame from there. View says why not the first.
func (m *model) clearScreen() {
	view := m.View()
	row := strings.Count(view.Content, "\n")
	if view.Cursor != nil {
		row = view.Cursor.Y
	}
	m.run(tea.Sequence(tea.Raw("\x1b[H\x1b[2J"+strings.Repeat("\n", row+1)), tea.ClearScreen))
}

// cancelKey undoes the nearest thing: the work, else the draft, else belay.
func (m *model) cancelKey(again bool) {
	switch {
	case again:
		m.leave(nil)
	case m.work != nil && !m.work.stopping:
		m.interrupt()
	case !m.draft.input.Empty():
		m.draft.history.Keep(m.draft.input.Text())
		m.draft.input.Set("")
		m.draft.menu = menu{}
	default:
		m.hint = leaveHint
	}
}

func (m *model) inputKey(key tea.KeyPressMsg) {
	m.draft.menu = menu{}
	switch name := key.String(); {
	case name == "esc":
		if m.work != nil {
			m.interrupt()
		} else {
			m.skipHeld()
		}
	case name == "ctrl+b" && m.draft.input.Empty() && m.session != nil:
		m.session.Background()
	case name == "ctrl+d" && m.draft.input.Empty():
		m.leave(nil)
	case name == "enter" && strings.HasSuffix(m.draft.input.Before(), `\`):
		m.draft.input.Replace(1, "\n")
	case name == "enter":
		m.send()
	case name == "shift+enter" || name == "alt+enter" || name == "ctrl+j":
		m.draft.input.Insert("\n")
	case name == "up" || name == "ctrl+p":
		m.draft.vertical(-1, m.width)
	case name == "down" || name == "ctrl+n":
		m.draft.vertical(1, m.width)
	case name == "shift+tab":
		m.switchMode()
	case name == "ctrl+o":
		if !m.feed.expandLatest() {
			m.hint = "There is no earlier tool call to expand."
		}
	case name == "ctrl+r" && m.form == nil:
		m.draft.search = &search{}
	case name == "ctrl+v" && m.form == nil:
		m.pasteImage()
	case name == "ctrl+g" && m.form == nil:
		m.openEditor()
	case name == "tab" || m.draft.input.Key(key):
		m.complete()
	}
}

func (m *model) send() {
	text := strings.TrimSpace(m.draft.input.Text())
	m.draft.input.Set("")
	if text == "" {
		return
	}
	m.remember(text)
	m.submit(text)
	m.giveBack()
	if m.work == nil || !m.work.isTurn {
		m.draft.lastKey = time.Time{} // a person who has sent a prompt has stopped typing
	}
}
