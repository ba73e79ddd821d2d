package models

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"belay/internal/llm"
	"belay/internal/network"
)

const (
	askTimeout = 2 * time.Second
	// loadTimeout bounds the wait for Ollama to read a model into memory.
	loadTimeout    = 2 * time.Minute
	maxAnswerBytes = 8 << 20

	// leastWindow holds belay's instructions and tools, and some work.
	leastWindow = 16000
	// assumedLocalWindow is for a server that belay found and that does not state its own.
	assumedLocalWindow = 32768
	// oldOllamaWindow is the default of the versions of Ollama that state none.
	oldOllamaWindow = 4096
)

// A server is asked about its models, never for a reply. A question that fails
// has an empty answer: the first request for a reply will report the fault.
type server struct {
	finder *Finder
	ep     llm.Endpoint
	// api is the base URL, and root is that without /v1.
	api, root *url.URL
}

func (f *Finder) server(ep llm.Endpoint) server {
	api, _ := url.Parse(ep.BaseURL) // config has checked it
	root := *api
	if root.Path = strings.TrimSuffix(api.Path, "/v1"); api.Path == "" || ep.API == "anthropic" {
		api = root.JoinPath("v1")
	}
	return server{f, ep, api, &root}
}

// selfHosted reports whether an address is likely to be the user's own server.
func selfHosted(baseURL string) bool {
	u, _ := url.Parse(baseURL) // config has checked it
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "http" || u.Hostname() == "localhost" || ip.IsLoopback() || ip.IsPrivate()
}

// ask decodes the answer to a GET or, with a body, a POST. It follows no redirect.
func (s server) ask(ctx context.Context, timeout time.Duration, u *url.URL, body []byte, answer any) bool {
	key := s.ep.Key
	if s.ep.FetchKey != nil {
		key, _ = s.ep.FetchKey(ctx, "")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return false
	}
	if s.ep.API == "anthropic" {
		req.Header.Set("Anthropic-Version", "2023-06-01")
		req.Header.Set("X-Api-Key", key)
	} else if key != "" {
		req.Header.Set("Authorization", "Bearer "+key)
	}
	for name, value := range s.ep.Headers {
		req.Header.Set(name, value)
	}
	transport := network.NewTransport(s.finder.Config.Getenv)
	transport.DisableKeepAlives = true
	if s.finder.Dial != nil {
		transport.DialContext = s.finder.Dial
	}
	client := http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK && json.NewDecoder(io.LimitReader(resp.Body, maxAnswerBytes)).Decode(answer) == nil
}

// A listed model is an entry of a server's list.
type listed struct {
	ID       string
	VLLM     int `json:"max_model_len"`
	LMStudio int `json:"loaded_context_length"`
}

func (s server) list(ctx context.Context, u *url.URL) []listed {
	var answer struct{ Data []listed }
	if !s.ask(ctx, askTimeout, u, nil, &answer) {
		return nil
	}
	return slices.DeleteFunc(answer.Data, func(m listed) bool { return m.ID == "" || strings.Contains(strings.ToLower(m.ID), "embed") })
}

// ids lists the server's models, embedding models aside.
func (s server) ids(ctx context.Context) (ids []string) {
	for _, m := range s.list(ctx, s.api.JoinPath("models")) {
		ids = append(ids, strings.TrimPrefix(m.ID, "models/")) // Gemini's prefix
	}
	return ids
}

// window returns the window that the server runs a model with, which is often
// far below what the model was trained for, or 0 if it does not say.
func (s server) window(ctx context.Context, id string) int {
	stated := func(list []listed) int {
		if i := slices.IndexFunc(list, func(m listed) bool { return m.ID == id }); i >= 0 {
			return cmp.Or(list[i].VLLM, list[i].LMStudio)
		}
		return 0
	}
	list := s.list(ctx, s.api.JoinPath("models"))
	if window := stated(list); window > 0 || len(list) == 0 {
		return window
	}
	var llamaCpp struct {
		Slot struct {
			Window int `json:"n_ctx"`
		} `json:"default_generation_settings"`
	}
	props := s.root.JoinPath("props")
	props.RawQuery = url.Values{"model": {id}}.Encode()
	if s.ask(ctx, askTimeout, props, nil, &llamaCpp) && llamaCpp.Slot.Window > 0 {
		return llamaCpp.Slot.Window
	}
	window, isOllama := s.ollamaWindow(ctx, id)
	if !isOllama {
		return stated(s.list(ctx, s.root.JoinPath("api/v0/models")))
	}
	if window == 0 && slices.ContainsFunc(list, func(m listed) bool { return sameInOllama(m.ID, id) }) {
		// Ollama settles the window when it loads a model, which a request with no prompt does.
		s.finder.notifyf("waiting for Ollama to load %s", id)
		body, _ := json.Marshal(map[string]string{"model": id})
		s.ask(ctx, loadTimeout, s.root.JoinPath("api/generate"), body, new(any))
		window, _ = s.ollamaWindow(ctx, id)
	}
	return window
}

func (s server) ollamaWindow(ctx context.Context, id string) (window int, isOllama bool) {
	var loaded struct {
		Models []struct {
			Name   string
			Window int `json:"context_length"`
		}
	}
	s.ask(ctx, askTimeout, s.root.JoinPath("api/ps"), nil, &loaded)
	for _, m := range loaded.Models {
		if sameInOllama(m.Name, id) {
			return cmp.Or(m.Window, oldOllamaWindow), true
		}
	}
	return 0, loaded.Models != nil
}

func sameInOllama(name, id string) bool {
	return strings.EqualFold(name, id) || strings.EqualFold(name, id+":latest")
}
