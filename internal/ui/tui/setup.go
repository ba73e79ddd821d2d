package tui

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	"belay/internal/config"
	"belay/internal/ui/tui/paint"
)

// setUp asks for a model. It stores the name of a key's variable, never a key.
func (m *model) setUp() {
	var choices []choice
	for _, provider := range config.Providers() {
		choices = append(choices, choice{label: provider.Name, about: provider.Model, pick: func() { m.askVariable(provider) }})
	}
	choices = append(choices, choice{label: "other", about: "any OpenAI-compatible server, local or not", pick: m.askServer})
	body := paint.Plain.Lines("No model is set up yet. To see belay work without one, leave and run `belay demo`.", m.width)
	m.interruptWith(body, &form{style: byNumber, question: "Which provider?", choices: choices, cancel: m.abandonSetUp})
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

// checkVariable takes a name, or none.
func checkVariable(name string) error {
	if name != "" && !config.IsPlainVariable(name) {
		return errors.New("that looks like a key, and was dropped; export the key in your shell, and give the variable's name, as in MY_API_KEY")
	}
	return nil
}
