package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"belay/internal/llm/catalog"
)

// ErrNoModel says that nothing is configured and nothing was found.
var ErrNoModel = errors.New("no model is set up. Export one of ANTHROPIC_API_KEY, OPENAI_API_KEY, OPENROUTER_API_KEY or " +
	"GEMINI_API_KEY, or start a llama.cpp, Ollama or LM Studio server, or run `belay init`. `belay demo` needs none of these")

// Providers returns the hosted presets, in the order in which their keys are
// looked for. Each is named for its provider.
func Providers() (presets []Model) {
	for _, p := range catalog.Providers() {
		presets = append(presets, Model{Name: p.Name, Model: p.Preset, BaseURL: p.BaseURL, APIType: p.API, APIKeyEnv: p.KeyEnv})
	}
	return presets
}

// complete fills in what an entry leaves out. Only a provider's own variable
// implies its address, so that no key is sent to a host by a guess.
func (m *Model) complete() error {
	m.BaseURL = strings.TrimRight(strings.TrimSpace(m.BaseURL), "/")
	for _, p := range Providers() {
		if m.BaseURL == "" && m.APIKeyEnv == p.APIKeyEnv || m.BaseURL == p.BaseURL {
			m.BaseURL, m.APIType = p.BaseURL, cmp.Or(m.APIType, p.APIType)
			m.Model = cmp.Or(m.Model, p.Model)
		}
	}
	m.Name, m.Model = cmp.Or(m.Name, m.Model), cmp.Or(m.Model, m.Name)
	switch {
	case m.Model == "":
		return errors.New("model is missing; give the provider's id for it")
	case !isHTTP(m.BaseURL):
		return errors.New(`base_url must be the server's address, as in "http://127.0.0.1:8080/v1"`)
	case m.APIKeyEnv != "" && m.APIKeyCommand != "":
		return errors.New("api_key_env and api_key_command both give the key; keep one")
	}
	// Azure's older addresses, which name a deployment, serve only Chat Completions.
	if u, _ := url.Parse(m.BaseURL); strings.HasSuffix(u.Hostname(), ".azure.com") && (u.Path == "" || u.Path == "/openai/v1") {
		u.Path = "/openai/v1"
		m.BaseURL, m.APIType = u.String(), cmp.Or(m.APIType, "responses")
	}
	m.APIType = cmp.Or(m.APIType, "chat_completions")
	return nil
}

// Sibling returns the entry for another model at m's server. It keeps m's limits
// only for a model that the catalogue does not know.
func (m Model) Sibling(id string) Model {
	m.Name, m.Model, m.Price, m.Images = id, id, nil, nil
	if _, known := catalog.Find(id); known {
		m.ContextWindow, m.MaxOutputTokens = 0, 0
	}
	return m
}

// Model finds a configured model, of which there must be one, by its name or its
// id; "" is the default. Any other word that looks like an id is asked of the
// default model's server.
func (c *Config) Model(name string) (Model, error) {
	name = cmp.Or(name, c.DefaultModel, c.Models[0].Name)
	if m, ok := c.listed(name); ok {
		return m, nil
	}
	if _, known := catalog.Find(name); !known && !strings.ContainsAny(name, "0123456789/:") {
		return Model{}, c.unknownModel(name)
	}
	m, ok := c.listed(cmp.Or(c.fileModel, c.DefaultModel))
	if !ok {
		m = c.Models[0]
	}
	return m.Sibling(name), nil
}

func (c *Config) listed(name string) (Model, bool) {
	i := slices.IndexFunc(c.Models, func(m Model) bool { return m.Name == name })
	if i < 0 {
		i = slices.IndexFunc(c.Models, func(m Model) bool { return m.Model == name })
	}
	if i < 0 {
		return Model{}, false
	}
	return c.Models[i], true
}

func (c *Config) unknownModel(name string) error {
	var names []string
	for _, m := range c.Models {
		names = append(names, printable(m.Name))
	}
	return fmt.Errorf("unknown model %q; choose one of %s, or add it to [[models]]", name, strings.Join(names, ", "))
}

// JudgeModel returns the name of the judge's own model, or "" if it uses the
// session's. When models are configured, it must be one of them.
func (c *Config) JudgeModel() (string, error) {
	name := c.Tools.Bash.Judge.Model
	if _, ok := c.listed(name); !ok && name != "" && len(c.Models) > 0 {
		return "", fmt.Errorf("%s: %w", c.Source("tools.bash.judge.model"), c.unknownModel(name))
	}
	return name, nil
}
