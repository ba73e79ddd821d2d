package models

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"belay/internal/config"
	"belay/internal/llm"
	"belay/internal/llm/catalog"
	"belay/internal/text"
)

// A Choice is a model that --model can name.
type Choice struct {
	Name string `json:"name"`
	catalog.Model
	Default bool `json:"default"`
	// Problem says what keeps a configured model from working, such as a missing key.
	Problem string `json:"problem,omitempty"`
}

// List returns the configured models and the others of the default model's
// server or, with none configured, all that Discover could choose.
func (f *Finder) List(ctx context.Context) ([]Choice, error) {
	first, _, err := f.choose(ctx, "")
	if err != nil {
		return nil, err
	}
	entries, servers := slices.Clone(f.Config.Models), []config.Model{first}
	if len(entries) == 0 {
		servers = f.keyed()
	}
	if len(servers) == 0 {
		for _, m := range f.localModels(ctx) {
			m.Name = m.Model
			entries = append(entries, m)
		}
	}
	for _, server := range servers {
		for _, id := range f.offered(ctx, server) {
			if !slices.ContainsFunc(entries, func(m config.Model) bool { return m.Name == id || m.Model == id }) {
				entries = append(entries, server.Sibling(id))
			}
		}
	}
	var all []Choice
	for _, m := range entries {
		ep, err := f.endpoint(m)
		c := Choice{Name: m.Name, Default: m.Model == first.Model && (m.Name == first.Name || len(f.Config.Models) == 0)}
		c.Model, _ = catalog.Find(m.Model)
		c.ID, c.API, c.Images, c.Price = m.Model, ep.API, ep.Images, ep.Price
		if m.ContextWindow > 0 {
			c.Window = m.ContextWindow
		}
		if provider := catalog.At(m.BaseURL).Name; provider != c.Provider {
			c.Provider, c.Retires, c.Successor = provider, "", "" // a gateway has its own dates
		}
		if err != nil {
			c.Problem = err.Error()
		} else if c.RetiredBy(time.Now()) {
			c.Problem = "retired"
		}
		all = append(all, c)
	}
	return all, nil
}

// offered lists the models at m's server, and sends no request to a hosted one.
func (f *Finder) offered(ctx context.Context, m config.Model) []string {
	ep, err := f.endpoint(m)
	switch {
	case err != nil:
		return nil
	case selfHosted(m.BaseURL):
		return f.server(ep).ids(ctx)
	}
	return liveIDs(catalog.At(m.BaseURL))
}

// liveIDs lists a provider's models in the catalogue, the preset first.
func liveIDs(p catalog.Provider) (ids []string) {
	if p.Name == "" {
		return nil
	}
	ids = []string{p.Preset}
	for _, m := range catalog.Live(p.Name, time.Now()) {
		if m.ID != p.Preset {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// suggesting is a model whose error, when the provider does not have it, names
// some that the provider has.
type suggesting struct {
	llm.Model
	ep     llm.Endpoint
	finder *Finder
}

func (s suggesting) Stream(ctx context.Context, req *llm.Request, obs llm.Observer) (*llm.Reply, error) {
	reply, err := s.Model.Stream(ctx, req, obs)
	if e, ok := errors.AsType[*llm.Error](err); ok && e.Kind == llm.KindNoModel {
		if ids := s.alternatives(ctx); len(ids) > 0 {
			names := strings.Join(ids[:min(len(ids), 8)], ", ")
			err = fmt.Errorf("%w\nIts models include %s. Choose one with --model, or in the settings", err, text.SafeLine(names))
		}
	}
	return reply, err
}

// alternatives believes the server's own list over the catalogue, which may be
// old, but keeps the catalogue's order: a server also lists models for other work.
func (s suggesting) alternatives(ctx context.Context) []string {
	served := s.finder.server(s.ep).ids(ctx)
	known := liveIDs(catalog.At(s.ep.BaseURL))
	if row, _ := catalog.Find(s.ep.Model); row.Successor != "" {
		known = slices.Insert(slices.DeleteFunc(known, func(id string) bool { return id == row.Successor }), 0, row.Successor)
	}
	known = slices.DeleteFunc(known, func(id string) bool { return id == s.ep.Model || len(served) > 0 && !slices.Contains(served, id) })
	if len(known) > 0 {
		return known
	}
	return served
}
