// Package models turns the name of a model into a client. It takes what it needs
// from the settings, then from the model's own server, then from the catalogue.
package models

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"belay/internal/config"
	"belay/internal/llm"
	"belay/internal/llm/catalog"
	"belay/internal/llm/provider"
)

const (
	// assumedWindow is for a model of which nothing is known.
	assumedWindow = 128000
	// retirementNotice is how long before a model's retirement its users are told.
	retirementNotice = 30 * 24 * time.Hour
)

// A Finder finds the models of one configuration. It is safe for concurrent use.
type Finder struct {
	Config *config.Config
	// Notify, if set, tells the user what Open found out.
	Notify func(string)
	// Secret, if set, is given each key that an api_key_command prints.
	Secret func(keys ...string)
	// Dial, if set, replaces the dialer of all requests but those for replies.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)

	mu    sync.Mutex
	local []config.Model // what the local servers offer, so that a session and its judge agree
}

// Open returns the model of a session, given by its configured name or its
// provider's id; "" is the default. A missing key is an *llm.Error of KindAuth;
// any other error is bad input, such as config.ErrNoModel.
func (f *Finder) Open(ctx context.Context, name string) (llm.Model, llm.Endpoint, error) {
	return f.OpenAt(ctx, name, f.Config.Effort)
}

// Efforts lists the levels of reasoning that a provider's model takes, or all if that is not known.
func Efforts(model string) []string {
	if row, _ := catalog.Find(model); len(row.Efforts) > 0 {
		return row.Efforts
	}
	return []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
}

// OpenAt is Open with a level of reasoning in place of --effort; "" is the model's own.
func (f *Finder) OpenAt(ctx context.Context, name, effort string) (llm.Model, llm.Endpoint, error) {
	m, notice, err := f.choose(ctx, name)
	if err != nil {
		return nil, llm.Endpoint{}, err
	}
	if notice != "" {
		f.notifyf("%s", notice)
	}
	if effort != "" {
		if row, _ := catalog.Find(m.Model); len(row.Efforts) > 0 && !slices.Contains(row.Efforts, effort) {
			return nil, llm.Endpoint{}, fmt.Errorf("--effort: %s takes one of %s, not %s", m.Model, strings.Join(row.Efforts, ", "), effort)
		}
		m.ReasoningEffort = effort
	}
	return f.open(ctx, m)
}

// OpenJudge is Open for the judge of a session that uses the named model. The
// judge has seconds for a verdict, so it runs at the lowest effort, unless its own model sets one.
func (f *Finder) OpenJudge(ctx context.Context, session string) (llm.Model, llm.Endpoint, error) {
	name, err := f.Config.JudgeModel()
	if err != nil {
		return nil, llm.Endpoint{}, err
	}
	m, _, err := f.choose(ctx, cmp.Or(name, session))
	if err != nil {
		return nil, llm.Endpoint{}, err
	}
	if name == "" || m.ReasoningEffort == "" {
		m.ReasoningEffort = LowestEffort(m.Model, m.ReasoningEffort)
	}
	return f.open(ctx, m)
}

// LowestEffort returns the least reasoning that a model is known to offer, given the effort that is set for it.
func LowestEffort(id, set string) string {
	row, _ := catalog.Find(id)
	switch {
	case len(row.Efforts) > 0:
		return row.Efforts[0]
	case set == "none" || set == "minimal":
		return set
	case set != "", row.Provider == "gemini" && !strings.Contains(id, "-lite"): // all but the lite models think by default
		return "low"
	}
	return ""
}

// Endpoint says where the named model is and whether its key is set. Unlike Open,
// it asks a configured server nothing.
func (f *Finder) Endpoint(ctx context.Context, name string) (llm.Endpoint, error) {
	m, _, err := f.choose(ctx, name)
	if err != nil {
		return llm.Endpoint{}, err
	}
	return f.endpoint(m)
}

func (f *Finder) choose(ctx context.Context, name string) (m config.Model, notice string, err error) {
	if len(f.Config.Models) == 0 {
		return f.Discover(ctx, cmp.Or(name, f.Config.DefaultModel))
	}
	m, err = f.Config.Model(name)
	return m, "", err
}

func (f *Finder) open(ctx context.Context, m config.Model) (llm.Model, llm.Endpoint, error) {
	ep, err := f.endpoint(m)
	if err != nil {
		return nil, ep, err
	}
	row, known := catalog.Find(m.Model)
	if m.ContextWindow == 0 && selfHosted(ep.BaseURL) {
		if window := f.server(ep).window(ctx, ep.Model); window > 0 {
			// The server runs the model itself, so a maker's list price does not apply.
			ep.ContextWindow, ep.Price = window, m.Price
			if window < leastWindow {
				f.notifyf("the server gives %s a window of %d tokens, and belay needs about %d: raise it with "+
					"OLLAMA_CONTEXT_LENGTH for Ollama, -c for llama.cpp, or the context length in LM Studio", ep.Model, window, leastWindow)
			}
		} else if len(f.Config.Models) == 0 && !known {
			ep.ContextWindow = assumedLocalWindow
			f.notifyf("the server does not state the window of %s; assuming %d tokens. To give it, run `belay init` and set context_window", ep.Model, ep.ContextWindow)
		}
	}
	if row.RetiredBy(time.Now().Add(retirementNotice)) && row.Provider == catalog.At(ep.BaseURL).Name {
		f.notifyf("%s has the retirement date %s; choose %s", ep.Model, row.Retires, cmp.Or(row.Successor, "another from `belay models`"))
	}
	client, err := provider.New(ep)
	if err != nil {
		return nil, ep, err
	}
	return suggesting{client, ep, f}, ep, nil
}

// endpoint fills in an entry from the catalogue and the environment. With an
// error it still returns all but the key.
func (f *Finder) endpoint(m config.Model) (ep llm.Endpoint, err error) {
	row, _ := catalog.Find(m.Model)
	ep = llm.Endpoint{
		API: m.APIType, Model: m.Model, BaseURL: m.BaseURL, KeyVar: m.APIKeyEnv, Headers: maps.Clone(m.Headers),
		ContextWindow: cmp.Or(m.ContextWindow, row.Window, assumedWindow), MaxOutputTokens: m.MaxOutputTokens,
		ReasoningEffort: m.ReasoningEffort, Temperature: m.Temperature,
		Images: *cmp.Or(m.Images, &row.Images), Price: cmp.Or(m.Price, row.Price),
		RetryFor: time.Duration(f.Config.Limits.RetrySecs) * time.Second,
	}
	need := func(v config.Variable) string {
		value := strings.TrimSpace(f.Config.Getenv(v.Name))
		if value == "" && !v.Optional {
			err = &llm.Error{
				Kind:    llm.KindAuth,
				Message: fmt.Sprintf("model %q needs a key in %s, which is not set; export it", m.Name, v.Name),
			}
		}
		return cmp.Or(value, v.Fallback)
	}
	if m.APIKeyEnv != "" {
		ep.Key = need(config.Variable{Name: m.APIKeyEnv})
	}
	if m.APIKeyCommand != "" {
		ep.FetchKey = (&keyCommand{finder: f, model: m}).fetch
	}
	for header, value := range ep.Headers {
		ep.Headers[header] = config.Expand(value, need)
	}
	return ep, err
}

func (f *Finder) notifyf(format string, args ...any) {
	if f.Notify != nil {
		f.Notify(fmt.Sprintf(format, args...))
	}
}
