package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay/internal/llm"
)

const defaultContextWindow = 128000

// Providers returns the hosted presets, in the order in which their keys are
// looked for. Each is named for its provider.
func Providers() []Model {
	return []Model{
		{Name: "anthropic", Model: "claude-sonnet-5", BaseURL: "https://api.anthropic.com/v1",
			APIType: "anthropic", APIKeyEnv: "ANTHROPIC_API_KEY", ContextWindow: 200000},
		{Name: "openai", Model: "gpt-5", BaseURL: "https://api.openai.com/v1",
			APIType: "responses", APIKeyEnv: "OPENAI_API_KEY", ContextWindow: 272000},
		{Name: "openrouter", Model: "anthropic/claude-sonnet-5", BaseURL: "https://openrouter.ai/api/v1",
			APIType: "chat_completions", APIKeyEnv: "OPENROUTER_API_KEY", ContextWindow: 200000},
		{Name: "gemini", Model: "gemini-flash-latest", BaseURL: "https://generativelanguage.googleapis.com/v1beta/openai",
			APIType: "chat_completions", APIKeyEnv: "GEMINI_API_KEY", ContextWindow: 1000000},
	}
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
	m.APIType = cmp.Or(m.APIType, "chat_completions")
	m.ContextWindow = cmp.Or(m.ContextWindow, defaultContextWindow)
	if m.Model == "" {
		return errors.New("model is missing; give the provider's id for it")
	}
	if !isHTTP(m.BaseURL) {
		return errors.New(`base_url must be the server's address, as in "http://127.0.0.1:8080/v1"`)
	}
	return nil
}

// configured finds a model by its name or its id. Any other word that looks
// like an id is asked of the first model's server.
func (c *Config) configured(name string) (Model, error) {
	name = cmp.Or(name, c.DefaultModel, c.Models[0].Name)
	if m, ok := c.listed(name); ok {
		return m, nil
	}
	if !strings.ContainsAny(name, "0123456789/:") {
		return Model{}, c.unknownModel(name)
	}
	m, ok := c.listed(cmp.Or(c.fileModel, c.DefaultModel))
	if !ok {
		m = c.Models[0]
	}
	m.Name, m.Model = name, name
	return m, nil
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

// Endpoint says how to reach a model, given by its configured name or its
// provider's id; "" is the default. With no models configured it looks for a key
// or a local server, and notice says what it found. A missing key is an
// *llm.Error of KindAuth; any other error is bad input, such as ErrNoModel.
func (c *Config) Endpoint(ctx context.Context, name string) (ep llm.Endpoint, notice string, err error) {
	var m Model
	if len(c.Models) > 0 {
		m, err = c.configured(name)
	} else {
		m, notice, err = c.Discover(ctx, cmp.Or(name, c.DefaultModel))
	}
	if err != nil {
		return ep, "", err
	}
	ep = llm.Endpoint{
		API: m.APIType, Model: m.Model, BaseURL: m.BaseURL, KeyVar: m.APIKeyEnv,
		ContextWindow: m.ContextWindow, MaxOutputTokens: m.MaxOutputTokens, ReasoningEffort: m.ReasoningEffort,
	}
	need := func(v Variable) string {
		value := strings.TrimSpace(c.Getenv(v.Name))
		if value == "" && !v.Optional {
			err = &llm.Error{Kind: llm.KindAuth,
				Message: fmt.Sprintf("model %q needs a key in %s, which is not set; export it", m.Name, v.Name)}
		}
		return cmp.Or(value, v.Fallback)
	}
	if m.APIKeyEnv != "" {
		ep.Key = need(Variable{Name: m.APIKeyEnv})
	}
	ep.Headers = maps.Clone(m.Headers)
	for header, value := range ep.Headers {
		ep.Headers[header] = Expand(value, need)
	}
	return ep, notice, err
}

// JudgeEndpoint is Endpoint for the judge of a session that uses the named
// model. When models are configured, the judge's must be one of them.
func (c *Config) JudgeEndpoint(ctx context.Context, session string) (llm.Endpoint, error) {
	name := c.Tools.Bash.Judge.Model
	if _, ok := c.listed(name); !ok && name != "" && len(c.Models) > 0 {
		return llm.Endpoint{}, fmt.Errorf("%s: %w", c.source("tools.bash.judge.model"), c.unknownModel(name))
	}
	ep, _, err := c.Endpoint(ctx, cmp.Or(name, session))
	return ep, err
}

func (c *Config) noteKeyVars(d *document) {
	for _, e := range d.all() {
		if models, ok := e.value.Interface().([]Model); ok {
			c.keyVars = append(c.keyVars, keyVarsOf(models)...)
		}
	}
}

func keyVarsOf(models []Model) []string {
	var names []string
	for _, m := range models {
		names = append(names, m.APIKeyEnv)
		for _, value := range m.Headers {
			names = append(names, variablesIn(value)...)
		}
	}
	return names
}

func (c *Config) providerKeyVars() []string {
	return slices.Concat(c.keyVars, keyVarsOf(c.Models), keyVarsOf(Providers()))
}

// KeyVars lists every variable that is known to hold a key or a token.
func (c *Config) KeyVars() []string {
	names := append(c.providerKeyVars(), c.GitHub.TokenEnv, "GH_TOKEN", "GITHUB_TOKEN")
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// HostEnv is the environment for a program that runs outside the sandbox on the
// user's behalf: Env without the model providers' keys.
func (c *Config) HostEnv() []string {
	keys := c.providerKeyVars()
	env := make([]string, 0, len(c.Env)) // never nil, which os/exec reads as "inherit"
	for _, pair := range c.Env {
		if name, _, _ := strings.Cut(pair, "="); !slices.Contains(keys, name) {
			env = append(env, pair)
		}
	}
	return env
}
