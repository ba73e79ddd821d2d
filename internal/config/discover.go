package config

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"belay/internal/network"
)

// ErrNoModel says that nothing is configured and nothing was found.
var ErrNoModel = errors.New("no model is set up. Export one of ANTHROPIC_API_KEY, OPENAI_API_KEY, OPENROUTER_API_KEY or " +
	"GEMINI_API_KEY, or start a llama.cpp, Ollama or LM Studio server, or run `belay init`. `belay demo` needs none of these")

const (
	probeTimeout  = 2 * time.Second
	maxProbeBytes = 1 << 20
	// localContextWindow is assumed for a local server that does not state its own.
	localContextWindow = 32768
)

// A localServer is a model server that may be running on this machine.
type localServer struct {
	name, address string
	models        []string
	window        int
}

// A discovery remembers the servers that answered, so that the session and its
// judge agree and probe once.
type discovery struct {
	mu    sync.Mutex
	found []localServer
}

// Discover finds a model with no help from settings: the first provider whose
// key is set, else a server on its usual loopback port. A name that is not
// empty chooses a provider or a model id. notice says what was found.
func (c *Config) Discover(ctx context.Context, name string) (m Model, notice string, err error) {
	if m, ok := c.hosted(name); ok {
		return m, fmt.Sprintf("using %s from %s, since %s is set", m.Model, m.Name, m.APIKeyEnv), nil
	}
	servers := c.localServers(ctx)
	if len(servers) == 0 {
		return m, "", cmp.Or(ctx.Err(), ErrNoModel)
	}
	s := servers[max(0, slices.IndexFunc(servers, func(s localServer) bool { return slices.Contains(s.models, name) }))]
	m = Model{Name: "local", Model: cmp.Or(name, s.models[0]), BaseURL: "http://" + s.address + "/v1",
		APIType: "chat_completions", ContextWindow: cmp.Or(s.window, localContextWindow)}
	return m, fmt.Sprintf("using %s from the %s server at %s", printable(m.Model), s.name, s.address), nil
}

func (c *Config) hosted(name string) (Model, bool) {
	providers := Providers()
	if i := slices.IndexFunc(providers, func(p Model) bool { return p.Name == name }); i >= 0 {
		return providers[i], true
	}
	providers = slices.DeleteFunc(providers, func(p Model) bool { return strings.TrimSpace(c.Getenv(p.APIKeyEnv)) == "" })
	if len(providers) == 0 {
		return Model{}, false
	}
	// Among several keys, take the provider whose ids look like this one.
	family := func(id string) string {
		if strings.Contains(id, "/") {
			return "/"
		}
		prefix, _, _ := strings.Cut(id, "-")
		return prefix
	}
	m := providers[max(0, slices.IndexFunc(providers, func(p Model) bool { return family(p.Model) == family(name) }))]
	if name != "" && name != m.Model {
		m.Model, m.ContextWindow = name, defaultContextWindow
	}
	return m, true
}

func (c *Config) localServers(ctx context.Context) []localServer {
	d := cmp.Or(c.local, new(discovery))
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.found) > 0 {
		return d.found
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	transport := network.NewTransport(c.Getenv)
	transport.DialContext, transport.DisableKeepAlives = c.Dial, true
	client := &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	servers := []localServer{
		{name: "llama.cpp", address: "127.0.0.1:8080"},
		{name: "Ollama", address: "127.0.0.1:11434"},
		{name: "LM Studio", address: "127.0.0.1:1234"},
	}
	var wg sync.WaitGroup
	for i := range servers {
		wg.Go(func() { servers[i].probe(ctx, client) })
	}
	wg.Wait()
	d.found = slices.DeleteFunc(servers, func(s localServer) bool { return len(s.models) == 0 })
	return d.found
}

// probe leaves models empty unless the port is a model server's: a development
// server is as likely to hold it.
func (s *localServer) probe(ctx context.Context, client *http.Client) {
	get := func(path string, v any) bool {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.address+path, nil)
		if err != nil {
			return false
		}
		resp, err := client.Do(req)
		if err != nil {
			return false
		}
		defer resp.Body.Close()
		return resp.StatusCode == http.StatusOK && json.NewDecoder(io.LimitReader(resp.Body, maxProbeBytes)).Decode(v) == nil
	}
	var list struct{ Data []struct{ ID string } }
	if !get("/v1/models", &list) {
		return
	}
	for _, m := range list.Data {
		if m.ID != "" && !strings.Contains(strings.ToLower(m.ID), "embed") {
			s.models = append(s.models, m.ID)
		}
	}
	var props struct {
		Slot struct {
			Window int `json:"n_ctx"`
		} `json:"default_generation_settings"`
	}
	if s.name == "llama.cpp" && len(s.models) > 0 && get("/props", &props) {
		s.window = max(props.Slot.Window, 0)
	}
}
