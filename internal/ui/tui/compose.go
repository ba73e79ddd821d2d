package tui

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"

	"belay/internal/host"
	"belay/internal/safefile"
	"belay/internal/text"
	"belay/internal/ui/tui/editor"
)

const (
	maxMessage = 4 << 20 // bytes in a paste, or from the editor
	// A paste over either of these is shown as a label.
	shortPasteLines = 10
	shortPasteBytes = 2000
)

func (m *model) paste(text string) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	switch {
	case len(text) > maxMessage:
		m.hint = fmt.Sprintf("That paste is over %d MiB; save it to a file and name the file.", maxMessage>>20)
	case m.form != nil && m.form.paste(text):
	case m.draft.search != nil:
		m.typing()
		m.draft.search.query.Insert(text)
	default:
		m.typing()
		m.draft.menu = menu{}
		m.draft.input.Insert(m.draft.fold(text))
	}
}

// openEditor hands the draft to $VISUAL or $EDITOR. The file lies in the data
// directory, where no sandboxed command can change what the person writes.
func (m *model) openEditor() {
	path := filepath.Join(m.cfg.DataDir, "history", fmt.Sprintf("draft-%d.md", os.Getpid()))
	if err := safefile.WriteFile(path, []byte(m.draft.unfold(m.draft.input.Text())), 0o600); err != nil {
		m.fail(err)
		return
	}
	program := cmp.Or(m.cfg.Getenv("VISUAL"), m.cfg.Getenv("EDITOR"), "vi")
	cmd := host.Prepare(m.ctx, filepath.Dir(path), m.cfg.HostEnv(), "/bin/sh", "-c", program+` "$1"`, "sh", path)
	m.inEditor.Store(true)
	m.run(tea.ExecProcess(cmd, func(err error) tea.Msg {
		m.inEditor.Store(false)
		text, readErr := text.Read(path, maxMessage)
		if err = errors.Join(err, readErr); err == nil {
			_ = os.Remove(path) // a stray draft does no harm
		}
		m.mail.post(func() {
			if err != nil {
				m.fail(fmt.Errorf("the editor %q failed (%w); check $EDITOR. What it saved is in %s", program, err, path))
			} else if text = strings.TrimRight(text, "\n"); len(text) > 10*shortPasteBytes {
				m.draft.input.Set(m.draft.fold(text))
			} else {
				m.draft.input.Set(text)
			}
		})
		return nil
	}))
}

func (m *model) historyPath() string {
	sum := sha256.Sum256([]byte(m.cfg.Root))
	return filepath.Join(m.cfg.DataDir, "history", fmt.Sprintf("%x.jsonl", sum[:16]))
}

// remember adds a line to the history. It is stored only once there is a
// session to redact it.
func (m *model) remember(text string) {
	m.draft.history.Keep(text)
	if s := m.session; s != nil && !m.opts.Session.NoSession {
		path, text := m.historyPath(), m.draft.unfold(text)
		m.spawn(func() func() {
			err := editor.Store(path, s.Redact(text))
			return func() {
				if err != nil {
					m.hint = "The history was not stored: " + err.Error()
				}
			}
		})
	}
}
