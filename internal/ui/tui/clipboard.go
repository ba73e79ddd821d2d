package tui

import (
	"belay/internal/host"
	"belay/internal/text"
)

// pasteImage puts the label of the clipboard's image in the draft.
func (m *model) pasteImage() {
	s, cfg := m.session, m.cfg
	if s == nil {
		m.hint = "The session is still starting; paste again."
		return
	}
	m.spawn(func() func() {
		var label string
		data, err := host.ClipboardImage(m.ctx, cfg)
		if err == nil {
			label, err = s.AddImage("clipboard", data)
		}
		return func() {
			if err != nil {
				m.hint = "No image was pasted: " + text.SafeLine(err.Error()) + "."
			} else {
				m.draft.input.Insert(label + " ")
			}
		}
	})
}
