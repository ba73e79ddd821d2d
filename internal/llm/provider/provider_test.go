package provider_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"belay/internal/llm"
	"belay/internal/llm/provider"
)

const (
	chat      = "chat_completions"
	responses = "responses"
	anthropic = "anthropic"
)

var apis = []string{chat, responses, anthropic}

// A server gives every request the same body, and keeps the last request.
type server struct {
	url string

	mu     sync.Mutex
	body   string
	sent   string
	path   string
	header http.Header
}

func serve(t testing.TB, body string) *server {
	s := &server{body: body}
	h := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.sent, s.path, s.header = string(sent), r.URL.Path, r.Header
		body := s.body
		s.mu.Unlock()
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, body)
	}))
	t.Cleanup(h.Close)
	s.url = h.URL
	return s
}

func (s *server) model(t testing.TB, ep llm.Endpoint) llm.Model {
	ep.BaseURL = s.url + ep.BaseURL
	m, err := provider.New(ep)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// send returns the body that a new client sends for req.
func send(t testing.TB, ep llm.Endpoint, req llm.Request) string {
	s := serve(t, "")
	return s.send(t, s.model(t, ep), req)
}

func (s *server) send(t testing.TB, m llm.Model, req llm.Request) string {
	req.NoRetry = true
	_, _ = m.Stream(t.Context(), &req, llm.Observer{})
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sent
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func user(text string) *llm.Message { return &llm.Message{Role: llm.User, Text: text} }

func TestAddressesAndKeys(t *testing.T) {
	for _, c := range []struct{ api, base, path, header, value string }{
		{chat, "/v1", "/v1/chat/completions", "Authorization", "Bearer k"},
		{"", "", "/v1/chat/completions", "X-Own", "mine"},
		{chat, "/v1beta/openai/", "/v1beta/openai/chat/completions", "X-Api-Key", ""},
		{chat, "/v1/chat/completions", "/v1/chat/completions", "Content-Type", "application/json"},
		{responses, "/v1", "/v1/responses", "Authorization", "Bearer k"},
		{anthropic, "", "/v1/messages", "X-Api-Key", "k"},
		{anthropic, "/v1/", "/v1/messages", "Anthropic-Version", "2023-06-01"},
		{anthropic, "/anthropic", "/anthropic/v1/messages", "Authorization", ""},
	} {
		s := serve(t, "")
		s.send(t, s.model(t, llm.Endpoint{API: c.api, BaseURL: c.base, Key: "k\n", Headers: map[string]string{"x-own": "mine"}}), llm.Request{})
		if s.path != c.path || s.header.Get(c.header) != c.value {
			t.Errorf("%+v: got %s with %v", c, s.path, s.header)
		}
	}
}

func TestBadEndpoints(t *testing.T) {
	for want, ep := range map[string]llm.Endpoint{
		"api_type": {API: "grpc", BaseURL: "http://127.0.0.1/v1"},
		"base_url": {API: chat, BaseURL: "user:hunter2@localhost:8080"},
	} {
		if m, err := provider.New(ep); m != nil || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v", ep, err)
		}
	}
}
