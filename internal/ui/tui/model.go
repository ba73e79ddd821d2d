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
)

// A model is the whole interface. What a frame draws does not grow with the conversation.
type model struct {
	ctx  context.Context
	opts Options
	cfg  *config.Config
	mail *mailbox
	cmds []tea.Cmd // for Bubble Tea, when this update ends

	*screen
	feed  feed
	draft draft
	form  *form
	hint  string // in place of the status line, until the next key

	// open is the session to close at the end. A worker sets it while it opens one.
	// session is the same value for the interface's goroutine, and nil until then.
	open    *session.Session
	session *session.Session
	info    session.Info
	workers sync.WaitGroup
	work    *work
	queue   []string // input that waits for the work to end
	steers  []string // input that the model has yet to read
	held    held
	// jobs counts the running background commands. While there are any, polling is set.
	jobs    int
	polling bool

	attention attention

	inEditor atomic.Bool
	leaving  bool
	err      error
}

func newModel(ctx context.Context, o Options, profile colorprofile.Profile) *model {
	if o.Open == nil {
		o.Open = session.Open
	}
	s := &screen{out: scrollback{profile: profile}}
	return &model{ctx: ctx, opts: o, cfg: o.Session.Config, mail: newMailbox(), screen: s, feed: feed{screen: s}, attention: attention{lastKey: time.Now()}}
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
		m.attention.lastKey = time.Now()
		m.key(msg)
	case tea.PasteMsg:
		m.paste(msg.Content)
	case tea.CursorPositionMsg:
		m.terminalAnswered()
	case tea.FocusMsg:
		m.attention.reported, m.attention.blurred = true, false
	case tea.BlurMsg:
		m.attention.reported, m.attention.blurred = true, true
	case []message:
		m.read(msg)
		m.run(m.mail.next)
	case printed:
		m.out.busy = false
		for _, f := range msg.waiting {
			f()
		}
	}
	m.advance()
	m.countJobs()
	m.retitle()
	cmds := append(m.cmds, m.out.flush())
	m.cmds = nil
	return m, tea.Batch(cmds...)
}

func (m *model) read(messages []message) {
	for _, l := range messages {
		if l.call != nil {
			l.call()
			continue
		}
		m.feed.show(l.event)
		if l.event.Type == event.Context && l.event.Source == "steer" {
			m.steers = m.steers[min(len(m.steers), 1):]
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
	m.mail.add(message{event: e})
	if m.opts.Observe != nil {
		m.opts.Observe(e)
	}
}

// countJobs keeps the status line's count true, though a job's end is no event.
func (m *model) countJobs() {
	m.jobs = 0
	if m.session == nil {
		return
	}
	for _, job := range m.session.Jobs() {
		if job.Running {
			m.jobs++
		}
	}
	if m.jobs > 0 && !m.polling {
		m.polling = true
		m.after(time.Second, func() { m.polling = false })
	}
}

// leave ends the interface once all that is queued has been printed.
func (m *model) leave(err error) {
	if m.leaving {
		return
	}
	m.leaving, m.err = true, err
	m.feed.endReply()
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
