package models

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"belay/internal/config"
	"belay/internal/llm"
	"belay/internal/llm/catalog"
	"belay/internal/text"
)

// Discover finds a model with no help from settings: the first provider whose
// key is set, else a server on its usual loopback port. A name that is not
// empty chooses a provider or a model id. notice says what was found.
func (f *Finder) Discover(ctx context.Context, name string) (m config.Model, notice string, err error) {
	if m, ok := f.hosted(name); ok {
		return m, fmt.Sprintf("using %s from %s, since %s is set", m.Model, m.Name, m.APIKeyEnv), nil
	}
	local := f.localModels(ctx)
	if len(local) == 0 {
		return m, "", cmp.Or(ctx.Err(), config.ErrNoModel)
	}
	m = local[max(0, slices.IndexFunc(local, func(m config.Model) bool { return m.Model == name }))]
	m.Model = cmp.Or(name, m.Model)
	address := strings.TrimSuffix(strings.TrimPrefix(m.BaseURL, "http://"), "/v1")
	notice = fmt.Sprintf("using %s from the %s server at %s", text.SafeLine(m.Model), m.Name, address)
	m.Name = "local"
	return m, notice, nil
}

// keyed returns the presets whose key is set.
func (f *Finder) keyed() []config.Model {
	return slices.DeleteFunc(config.Providers(), func(p config.Model) bool { return strings.TrimSpace(f.Config.Getenv(p.APIKeyEnv)) == "" })
}

func (f *Finder) hosted(name string) (config.Model, bool) {
	for _, p := range config.Providers() {
		if p.Name == name {
			return p, true
		}
	}
	keyed := f.keyed()
	if len(keyed) == 0 {
		return config.Model{}, false
	}
	// Among several keys, take the provider that has this id, or whose ids look like it.
	family := func(id string) string {
		if strings.Contains(id, "/") {
			return "/"
		}
		prefix, _, _ := strings.Cut(id, "-")
		return prefix
	}
	row, _ := catalog.Find(name)
	m := keyed[max(0, slices.IndexFunc(keyed, func(p config.Model) bool {
		return row.ID == name && row.Provider == p.Name || family(p.Model) == family(name)
	}))]
	m.Model = cmp.Or(name, m.Model)
	return m, true
}

// localModels lists the models of the servers on the usual ports, each named for
// its server. A port that holds something else gives none.
func (f *Finder) localModels(ctx context.Context) []config.Model {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.local) > 0 {
		return f.local
	}
	servers := []struct{ name, port string }{{"llama.cpp", "8080"}, {"Ollama", "11434"}, {"LM Studio", "1234"}}
	found := make([][]config.Model, len(servers))
	var wg sync.WaitGroup
	for i, s := range servers {
		wg.Go(func() {
			url := "http://127.0.0.1:" + s.port + "/v1"
			for _, id := range f.server(llm.Endpoint{BaseURL: url}).ids(ctx) {
				found[i] = append(found[i], config.Model{Name: s.name, Model: id, BaseURL: url, APIType: "chat_completions"})
			}
		})
	}
	wg.Wait()
	f.local = slices.Concat(found...)
	return f.local
}
