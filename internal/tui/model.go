package tui

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/session"
	"belay/internal/tui/editor"
	"belay/internal/tui/markdown"
)

// A model is the whole interface. What a frame draws does not grow with the conversation.
type model struct {
	ctx  context.Context
	opts Options
	cfg  *config.Config
	mail *mailbox
	out  scrollback
	cmds []tea.Cmd // for Bubble Tea, when this update ends

	width, height    int // zero until the terminal's size is known
	queries, answers int // about the cursor, to the terminal and from it
	blurred          bool
	inEditor         atomic.Bool

	// open is the session that must be closed at the end. Workers set it, while
	// session, the interface's own copy, is nil.
	open    *session.Session
	session *session.Session
	info    session.Info
	workers sync.WaitGroup
	work    *work
	queue   []string // input that waits for the work to end
	steers  []string // input that the model has yet to read

	reply    markdown.Stream
	replying bool // some of the reply has been printed
	thought  string
	running  []*call
	finished []*call // the latest, to expand
	expanded int     // how many of them Ctrl-O has shown
	approved string  // the diff that the person has just seen
	todos    []event.Todo

	input   editor.Editor
	history editor.History
	search  *search
	menu    menu
	files   fileList
	pastes  []paste
	form    *form
	lastKey time.Time
	hint    string // in place of the status line, until the next key

	leaving bool
	err     error
}

func newModel(ctx context.Context, o Options, profile colorprofile.Profile) *model {
	if o.Open == nil {
		o.Open = session.Open
	}
	return &model{ctx: ctx, opts: o, cfg: o.Session.Config, mail: newMailbox(), out: scrollback{profile: profile}}
}

// Init implements tea.Model. The start waits for the terminal's size.
func (m *model) Init() tea.Cmd { return nil }

// Update implements tea.Model.
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		first := m.width == 0
		m.width, m.height = max(msg.Width, 10), max(msg.Height, 1)
		if first {
			m.run(m.mail.next)
			m.start()
		}
	case tea.KeyPressMsg:
		m.key(msg)
	case tea.PasteMsg:
		m.paste(msg.Content)
	case tea.CursorPositionMsg:
		m.terminalAnswered()
	case tea.FocusMsg:
		m.blurred = false
	case tea.BlurMsg:
		m.blurred = true
	case []letter:
		m.read(msg)
		m.run(m.mail.next)
	case printed:
		m.out.busy = false
		for _, f := range msg.waiting {
			f()
		}
	}
	m.advance()
	cmds := append(m.cmds, m.out.flush())
	m.cmds = nil
	return m, tea.Batch(cmds...)
}

func (m *model) read(letters []letter) {
	for _, l := range letters {
		if l.call != nil {
			l.call()
		} else {
			m.show(l.event)
		}
	}
	if m.session != nil {
		m.info = m.session.Info()
	}
}

func (m *model) run(cmd tea.Cmd) { m.cmds = append(m.cmds, cmd) }

// after calls f on the interface's goroutine when d has passed.
func (m *model) after(d time.Duration, f func()) { time.AfterFunc(d, func() { m.mail.post(f) }) }

// sink is the session's event.Sink.
func (m *model) sink(e event.Event) {
	m.mail.add(letter{event: e})
	if m.opts.Observe != nil {
		m.opts.Observe(e)
	}
}

// ring gets the attention of a person who is in another window.
func (m *model) ring() {
	if m.blurred {
		m.run(tea.Raw("\a"))
	}
}

// leave ends the interface once all that is queued has been printed.
func (m *model) leave(err error) {
	if m.leaving {
		return
	}
	m.leaving, m.err = true, err
	m.endReply()
	if m.session != nil && !m.opts.Session.NoSession && (m.work != nil || len(m.session.Turns()) > 0) {
		m.out.inList = false
		m.note("To go on: " + cmp.Or(m.opts.Program, "belay") + " --resume " + m.info.ID)
	}
	m.out.then(func() { m.run(tea.Quit) })
}

func (m *model) locked(feature string) error {
	if m.opts.Locked == nil {
		return nil
	}
	return m.opts.Locked(feature)
}
