package tui

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/config"
	"belay/internal/tui/paint"
)

// start greets the person, settles trust, and opens the session.
func (m *model) start() {
	dir := m.cfg.Dir
	if rest, ok := strings.CutPrefix(dir, m.cfg.Home+"/"); ok && m.cfg.Home != "" {
		dir = "~/" + rest
	}
	m.out.more(paint.Wrap(paint.Bold.On("belay")+paint.Grey.Line(" "+m.opts.Version+" · "+dir), m.width)...)
	m.query()
	if err := m.history.Load(m.historyPath()); err != nil {
		m.warn("The history cannot be read: " + err.Error())
	}
	if prompt := strings.TrimSpace(m.opts.Prompt); prompt != "" {
		m.queue = slices.Insert(m.queue, 0, prompt)
	}
	if len(m.cfg.Untrusted) > 0 && m.opts.Reload != nil {
		m.askTrust()
	} else {
		m.openFirst()
	}
}

func (m *model) askTrust() {
	body := []string{paint.Bold.And(paint.Amber).On("◆") + paint.Bold.On(" This project has settings of its own")}
	body = append(body, barred(paint.Plain.Lines(m.cfg.Grants(), m.width-4))...)
	m.interject(body, &form{
		question: "Trust them? belay asks again if they change.",
		choices: []choice{
			{key: "y", label: "yes, trust them", pick: func() { m.reopen(m.cfg.Pin(), "Trusted. `belay trust --revoke` takes it back.") }},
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

// setUp asks for a model. It stores the name of a key's variable, never a key.
func (m *model) setUp() {
	var choices []choice
	for _, provider := range config.Providers() {
		choices = append(choices, choice{label: provider.Name, about: provider.Model, pick: func() { m.askVariable(provider) }})
	}
	choices = append(choices, choice{label: "other", about: "any OpenAI-compatible server, local or not", pick: m.askServer})
	body := paint.Plain.Lines("No model is set up yet. To see belay work without one, leave and run `belay demo`.", m.width)
	m.interject(body, &form{style: byNumber, question: "Which provider?", choices: choices, cancel: m.abandonSetUp})
}

func (m *model) abandonSetUp() { m.leave(config.ErrNoModel) }

func (m *model) askServer() {
	m.ask(&form{style: byText, question: "The server's address", placeholder: "As in http://127.0.0.1:8080/v1", cancel: m.abandonSetUp,
		write: func(address string) {
			if u, err := url.Parse(address); err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
				m.askServer()
				m.form.problem = "Give an address that starts with http:// or https://, with no password in it."
				return
			}
			m.askModelID(address)
		}})
}

func (m *model) askModelID(address string) {
	m.ask(&form{style: byText, question: "The model's id on that server", cancel: m.abandonSetUp, write: func(id string) {
		if id == "" {
			m.askModelID(address)
			return
		}
		m.askVariable(config.Model{Name: "main", Model: id, BaseURL: address})
	}})
}

func (m *model) askVariable(model config.Model) {
	placeholder := "Enter for none"
	if model.APIKeyEnv != "" {
		placeholder = "Enter for " + model.APIKeyEnv
	}
	m.ask(&form{style: byText, question: "Which environment variable holds the key? Give its name, not the key.",
		placeholder: placeholder, check: checkVariable, cancel: m.abandonSetUp, write: func(name string) {
			if name != "" {
				model.APIKeyEnv = name
			}
			m.reopen(config.WriteModel(m.cfg.ConfigDir, model), fmt.Sprintf("Saved in %s.", filepath.Join(m.cfg.ConfigDir, "settings.toml")))
		}})
}

// checkVariable takes only the usual upper-case names, which no provider's keys look like.
func checkVariable(name string) error {
	if len(name) > 64 || strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" || name != "" && name[0] <= '9' {
		return errors.New("that looks like a key, and was dropped; export the key in your shell, and give the variable's name, as in MY_API_KEY")
	}
	return nil
}
