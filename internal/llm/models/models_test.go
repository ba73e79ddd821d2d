package models

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"belay/internal/config"
	"belay/internal/llm"
)

// A rig is a Finder that can reach only the servers of its test.
type rig struct {
	*Finder
	t       *testing.T
	said    string
	dials   atomic.Int32
	servers map[string]string // from the address that is asked for to the real one
}

func newRig(t *testing.T, settings string, env ...string) *rig {
	dir := t.TempDir()
	r := &rig{t: t, servers: map[string]string{}}
	r.ok(os.WriteFile(filepath.Join(dir, "settings.toml"), []byte(settings), 0o600))
	cfg, err := config.Load(config.Options{Dir: t.TempDir(), Env: append(env, "HOME="+dir, "BELAY_CONFIG_DIR="+dir)})
	r.ok(err)
	r.Finder = &Finder{Config: cfg, Notify: func(s string) { r.said += s + "\n" }}
	r.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if r.dials.Add(1); r.servers[address] == "" {
			return nil, errors.New("refused")
		}
		return new(net.Dialer).DialContext(ctx, network, r.servers[address])
	}
	return r
}

// serve answers by path. A page whose path ends in "!" replaces the one without
// once Ollama has been asked to load a model.
func (r *rig) serve(address string, pages map[string]string) {
	var loaded atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if body, _ := io.ReadAll(req.Body); req.URL.Path == "/api/generate" && string(body) == `{"model":"m1"}` {
			loaded.Store(true)
		}
		if page, ok := pages[req.URL.Path+"!"]; ok && loaded.Load() {
			fmt.Fprint(w, page)
		} else {
			fmt.Fprint(w, pages[req.URL.Path])
		}
	}))
	r.t.Cleanup(server.Close)
	r.servers[address] = server.Listener.Addr().String()
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) open(name string) llm.Endpoint {
	r.t.Helper()
	_, ep, err := r.Open(r.t.Context(), name)
	r.ok(err)
	return ep
}

func (r *rig) equal(got, want any) {
	r.t.Helper()
	if !reflect.DeepEqual(got, want) {
		r.t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func (r *rig) holds(text any, part string) {
	r.t.Helper()
	if !strings.Contains(fmt.Sprint(text), part) {
		r.t.Errorf("want %q in: %v", part, text)
	}
}

func TestKeysAndHeaders(t *testing.T) {
	const settings = `models = [{name = "b", base_url = "https://b.test", api_key_env = "B_KEY", headers = {X = "to ${B_EXTRA}", Y = "$5"}}]`
	_, _, err := newRig(t, settings).Open(t.Context(), "")
	if e, ok := errors.AsType[*llm.Error](err); !ok || e.Kind != llm.KindAuth {
		t.Errorf("with no key: got %v", err)
	}
	r := newRig(t, settings, "B_KEY=k\n", "B_EXTRA=x")
	ep := r.open("")
	r.equal([]any{ep.Key, ep.Headers, r.dials.Load()}, []any{"k", map[string]string{"X": "to x", "Y": "$5"}, int32(0)})
}

func TestAnotherIDGetsItsOwnFacts(t *testing.T) {
	r := newRig(t, `models = [{model = "own-1", base_url = "https://a.test", context_window = 5000, images = true, price = {input = 7, output = 7}}]`)
	ep := r.open("")
	r.equal([]any{ep.ContextWindow, ep.Images, *ep.Price}, []any{5000, true, llm.Price{Input: 7, Output: 7, CacheRead: 7, CacheWrite: 7}})
	ep = r.open("own-2")
	r.equal([]any{ep.ContextWindow, ep.Images, ep.Price == nil}, []any{5000, false, true})
	ep = r.open("gemini-flash-latest")
	r.equal([]any{ep.ContextWindow >= 1000000, ep.Images, ep.Price.Input < 7}, []any{true, true, true})
}

func TestEffort(t *testing.T) {
	r := newRig(t, "", "OPENAI_API_KEY=o")
	r.Config.Effort = "high"
	_, judge, err := r.OpenJudge(t.Context(), "")
	r.ok(err)
	r.equal([]string{r.open("").ReasoningEffort, judge.ReasoningEffort}, []string{"high", "low"})
	r.Config.Effort = "minimal"
	_, _, err = r.Open(t.Context(), "gpt-6.2-sol")
	r.holds(err, "takes one of low, medium, high")
}

func TestLowestEffort(t *testing.T) {
	for _, c := range [][3]string{
		{"gpt-6.2-sol", "high", "low"}, {"own", "high", "low"}, {"own", "none", "none"}, {"own", "", ""},
		{"gemini-flash-latest", "", "low"}, {"gemini-flash-lite-latest", "", ""},
	} {
		if got := LowestEffort(c[0], c[1]); got != c[2] {
			t.Errorf("%s at %q: %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestDiscoverKeys(t *testing.T) {
	r := newRig(t, "", "ANTHROPIC_API_KEY=", "GEMINI_API_KEY=g", "OPENAI_API_KEY=o", "OPENROUTER_API_KEY=r")
	for name, want := range map[string]string{"": "OPENAI_API_KEY", "gemini": "GEMINI_API_KEY", "gemini-9": "GEMINI_API_KEY", "a/b": "OPENROUTER_API_KEY", "o9": "OPENAI_API_KEY"} {
		r.said = ""
		r.equal(r.open(name).KeyVar, want)
		r.holds(r.said, want)
	}
	r.equal(r.dials.Load(), int32(0))
}

func TestDiscoverLocalServers(t *testing.T) {
	r := newRig(t, "")
	_, _, err := r.Open(t.Context(), "")
	r.equal(err, config.ErrNoModel)

	r.serve("127.0.0.1:8080", map[string]string{"/v1/models": "<html>"})
	r.serve("127.0.0.1:11434", map[string]string{"/v1/models": `{"data": [{"id": "nomic-embed-text"}, {"id": "qwen"}]}`})
	r.serve("127.0.0.1:1234", map[string]string{"/v1/models": `{"data": [{"id": "other"}]}`})
	ep := r.open("")
	r.equal([]any{ep.Model, ep.BaseURL, ep.ContextWindow}, []any{"qwen", "http://127.0.0.1:11434/v1", assumedLocalWindow})
	r.holds(r.said, "using qwen from the Ollama server at 127.0.0.1:11434\nthe server does not state the window")
	r.holds(r.open("other").BaseURL, "1234")
	list, err := r.List(t.Context())
	r.ok(err)
	r.equal([]any{len(list), list[0].Name, list[0].Default, list[1].Name, list[1].Default}, []any{2, "qwen", true, "other", false})
}

func TestLocalWindow(t *testing.T) {
	const list, ps = `{"data": [{"id": "m1"}]}`, `{"models": [{"name": "x", "context_length": 1}, {"name": "m1:latest", "context_length": 4096}]}`
	for name, pages := range map[string]map[string]string{
		"llama.cpp":        {"/v1/models": list, "/props": `{"default_generation_settings": {"n_ctx": 4096}}`},
		"vLLM":             {"/v1/models": `{"data": [{"id": "m1", "max_model_len": 4096}]}`},
		"LM Studio":        {"/v1/models": list, "/api/v0/models": `{"data": [{"id": "m1", "max_context_length": 99999, "loaded_context_length": 4096}]}`},
		"Ollama":           {"/v1/models": list, "/api/ps": ps},
		"Ollama, unloaded": {"/v1/models": list, "/api/ps": `{"models": []}`, "/api/ps!": ps},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, `models = [{model = "m1", base_url = "http://box.test/v1"}, {name = "set", model = "m1", base_url = "http://box.test/v1", context_window = 9000}]`)
			r.serve("box.test:80", pages)
			r.equal([]any{r.open("set").ContextWindow, r.dials.Load()}, []any{9000, int32(0)})
			r.equal(r.open("m1").ContextWindow, 4096)
			r.holds(r.said, "raise it")
		})
	}
}

type missing struct{}

func (missing) Stream(context.Context, *llm.Request, llm.Observer) (*llm.Reply, error) {
	return nil, &llm.Error{Kind: llm.KindNoModel, Message: "no such model"}
}

func TestMissingModelNamesLiveOnes(t *testing.T) {
	r := newRig(t, `models = [{model = "gpt-5", api_key_env = "OPENAI_API_KEY"}, {model = "m0", base_url = "http://box.test/v1"}]`, "OPENAI_API_KEY=o")
	r.serve("box.test:80", map[string]string{"/v1/models": `{"data": [{"id": "m1"}, {"id": "m2"}]}`})
	for name, want := range map[string]string{"gpt-5": "include gpt-6", "m0": "include m1, m2."} {
		_, err := suggesting{missing{}, r.open(name), r.Finder}.Stream(t.Context(), nil, llm.Observer{})
		r.holds(err, want)
	}
	r.holds(r.said, "gpt-5 has the retirement date 2026-12-11")
}
