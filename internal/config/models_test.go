package config

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"belay/internal/llm"
)

// dialing makes the given addresses reach servers of the test, which answer by
// path, and refuses every other. It counts the connections.
func dialing(t *testing.T, c *Config, servers map[string]map[string]string) *atomic.Int32 {
	started := map[string]string{}
	for address, pages := range servers {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, pages[r.URL.Path]) }))
		t.Cleanup(server.Close)
		started[address] = server.Listener.Addr().String()
	}
	dials := new(atomic.Int32)
	c.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if dials.Add(1); started[address] == "" {
			return nil, errors.New("refused")
		}
		return new(net.Dialer).DialContext(ctx, network, started[address])
	}
	return dials
}

func TestConfiguredModels(t *testing.T) {
	s := newSite(t, userFile, `default_model = "b"
[[models]]
name = "a"
model = "id-a"
base_url = "http://a.test/v1/"
[[models]]
name = "b"
base_url = "http://b.test"
api_key_env = "B_KEY"
headers = {X = "to ${B_EXTRA}", Y = "$5"}
[profiles.unused]
models = [{api_key_env = "OPENAI_API_KEY"}, {name = "c", base_url = "http://c.test", api_key_env = "C_KEY"}]`)
	_, _, err := s.load().Endpoint(t.Context(), "")
	if e, ok := errors.AsType[*llm.Error](err); !ok || e.Kind != llm.KindAuth {
		t.Errorf("with no key: got %v", err)
	}
	s.Env = append(s.Env, "B_KEY=k\n", "B_EXTRA=x", "C_KEY=c", "GEMINI_API_KEY=g", "GH_TOKEN=t")
	for flag, want := range map[string]string{"": "b http://b.test k", "a": "id-a http://a.test/v1 ", "id-a": "id-a http://a.test/v1 ", "big-2": "big-2 http://b.test k"} {
		s.Flags.Model = flag
		ep, notice, err := s.load().Endpoint(t.Context(), "")
		s.ok(err)
		s.equal(ep.Model+" "+ep.BaseURL+" "+ep.Key+notice, want)
	}
	c := s.load()
	s.holds(c.Show(), "settings.toml:2\nname = \"a\"", "settings.toml:6\nname = \"b\"")
	ep, err := c.JudgeEndpoint(t.Context(), "b")
	s.ok(err)
	s.equal(ep.Headers, map[string]string{"X": "to x", "Y": "$5"})
	s.holds(strings.Join(c.KeyVars(), " "), "B_KEY", "B_EXTRA", "C_KEY", "GH_TOKEN", "ANTHROPIC_API_KEY")
	s.holds(strings.Join(c.HostEnv(), " "), "!_KEY", "!B_EXTRA", "GH_TOKEN", "HOME")

	c.Tools.Bash.Judge.Model = "big-2"
	_, err = c.JudgeEndpoint(t.Context(), "b")
	s.holds(fmt.Sprint(err), `unknown model "big-2"`)
	s.Flags.Model = "typo"
	s.fails("--model", "choose one of a, b")
}

func TestDiscoverKeys(t *testing.T) {
	s := newSite(t)
	s.Env = append(s.Env, "ANTHROPIC_API_KEY=", "GEMINI_API_KEY=g", "OPENAI_API_KEY=o", "OPENROUTER_API_KEY=r")
	c := s.load()
	dials := dialing(t, c, nil)
	for name, want := range map[string]string{"": "OPENAI_API_KEY", "gemini": "GEMINI_API_KEY", "gemini-9": "GEMINI_API_KEY", "a/b": "OPENROUTER_API_KEY", "o9": "OPENAI_API_KEY"} {
		ep, notice, err := c.Endpoint(t.Context(), name)
		s.ok(err)
		s.equal(ep.KeyVar, want)
		s.holds(notice, want, ep.Model)
	}
	s.equal(dials.Load(), int32(0))
}

func TestDiscoverLocalServers(t *testing.T) {
	s := newSite(t)
	ollama := map[string]string{"/v1/models": `{"data": [{"id": "nomic-embed-text"}, {"id": "qwen"}]}`}
	c := s.load()
	dials := dialing(t, c, map[string]map[string]string{"127.0.0.1:8080": {"/v1/models": "<html>"}, "127.0.0.1:11434": ollama})
	for range 2 {
		ep, notice, err := c.Endpoint(t.Context(), "")
		s.ok(err)
		s.equal([]any{ep.Model, ep.BaseURL, dials.Load()}, []any{"qwen", "http://127.0.0.1:11434/v1", int32(3)})
		s.holds(notice, "Ollama")
	}

	c = s.load()
	dialing(t, c, map[string]map[string]string{"127.0.0.1:11434": ollama,
		"127.0.0.1:8080": {"/v1/models": `{"data": [{"id": "m.gguf"}]}`, "/props": `{"default_generation_settings": {"n_ctx": 8192}}`}})
	ep, _, _ := c.Endpoint(t.Context(), "")
	s.equal([]any{ep.Model, ep.ContextWindow}, []any{"m.gguf", 8192})
	ep, _, _ = c.Endpoint(t.Context(), "qwen")
	s.holds(ep.BaseURL, "11434")

	c = s.load()
	dialing(t, c, nil)
	_, _, err := c.Endpoint(t.Context(), "")
	s.equal(err, ErrNoModel)
}
