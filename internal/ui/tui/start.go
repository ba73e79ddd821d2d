package tui

import (
	"slices"
	"strings"

	"belay/internal/config"
	"belay/internal/ui/tui/paint"
)

// start greets the person, settles trust, and opens the session.
func (m *model) start() {
	dir := m.cfg.Dir
	if rest, ok := strings.CutPrefix(dir, m.cfg.Home+"/"); ok && m.cfg.Home != "" {
		dir = "~/" + rest
	}
	m.out.more(paint.Wrap(paint.Bold.On("belay")+paint.Grey.Line(" "+m.opts.Version+" · "+dir), m.width)...)
	m.query()
	if err := m.draft.history.Load(m.historyPath()); err != nil {
		m.warn("The history cannot be read: " + err.Error())
	}
	if prompt := strings.TrimSpace(m.opts.Prompt); prompt != "" {
		m.queue = slices.Insert(m.queue, 0, prompt)
	}
	if len(m.cfg.Trust.Ignored) > 0 && m.opts.Reload != nil {
		m.askTrust()
	} else {
		m.openFirst()
	}
}

func (m *model) askTrust() {
	body := []string{paint.Bold.And(paint.Amber).On("◆") + paint.Bold.On(" This project has settings of its own")}
	body = append(body, barred(paint.Plain.Lines(m.cfg.Trust.Describe(), m.width-4))...)
	m.interruptWith(body, &form{
		question: "Trust them? belay asks again if they change.",
		choices: []choice{
			{key: "y", label: "yes, trust them", pick: func() { m.reopen(m.cfg.Trust.Accept(), "Trusted. `belay trust --revoke` takes it back.") }},
			{key: "n", label: "no, go on without them", pick: m.openFirst},
		},
		cancel: func() { m.leave(nil) },
	})
}

// reopen goes on with new settings, unless writing them failed.
func (m *model) reopen(err error, news string) {
	var cfg *config.Config
	if err == nil {
		cfg, err = m.opts.Reload()
	}
	if err != nil {
		m.leave(err)
		return
	}
	m.cfg = cfg
	m.note(news)
	m.openFirst()
}
