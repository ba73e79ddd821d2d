package wire_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"belay/internal/llm"
	"belay/internal/llm/chat"
	"belay/internal/llm/wire"
)

const (
	key   = "sk-made-up-Zq81Lm04Xv77Tb"
	hello = `data: {"choices":[{"delta":{"content":"hello"},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"
)

// A fixture is a client, and a server that answers its nth request with handle.
type fixture struct {
	*wire.Client
	server                *httptest.Server
	requests, connections atomic.Int32
}

func start(t *testing.T, handle func(n int, w http.ResponseWriter, r *http.Request)) *fixture {
	f := &fixture{}
	f.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		handle(int(f.requests.Add(1)), w, r)
	}))
	f.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			f.connections.Add(1)
		}
	}
	f.server.Start()
	t.Cleanup(f.server.Close)
	ep := llm.Endpoint{BaseURL: f.server.URL + "/v1?token=query-secret", Key: key, KeyVar: "MY_KEY", Headers: map[string]string{"X-Team": "Bearer header-secret"}}
	var err error
	if f.Client, err = wire.New(ep, chat.New(ep)); err != nil {
		t.Fatal(err)
	}
	f.Hurry(time.Minute)
	return f
}

func answer(status int, body string) func(int, http.ResponseWriter, *http.Request) {
	return func(_ int, w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func prompt(text string) *llm.Request {
	return &llm.Request{Messages: []*llm.Message{{Role: llm.User, Text: text}}}
}

func (f *fixture) fails(t *testing.T, req *llm.Request) *llm.Error {
	t.Helper()
	reply, err := f.Stream(t.Context(), req, llm.Observer{})
	e, ok := errors.AsType[*llm.Error](err)
	if !ok || reply != nil {
		t.Fatalf("got %+v, %v; want only an *llm.Error", reply, err)
	}
	return e
}

func TestFailuresAreSorted(t *testing.T) {
	for _, c := range []struct {
		name     string
		status   int
		body     string
		kind     llm.Kind
		attempts int32
		says     string
	}{
		{"bad key", 401, `{"error":{"message":"nope"}}`, llm.KindAuth, 1, "MY_KEY"},
		{"forbidden", 403, ``, llm.KindAuth, 1, "MY_KEY"},
		{"Gemini's bad key", 400, `[{"error":{"code":400,"message":"API key not valid."}}]`, llm.KindAuth, 1, "MY_KEY"},
		{"rate limit", 429, `{"error":{"message":"slow down"}}`, llm.KindRateLimit, 5, "gave up after 5 attempts"},
		{"overloaded", 529, `{"type":"error","error":{"type":"overloaded_error"}}`, llm.KindRateLimit, 5, "overloaded"},
		{"no quota", 429, `{"error":{"code":"insufficient_quota"}}`, llm.KindRateLimit, 1, "billing"},
		{"gateway page", 502, "<html>\n<b>Bad\x1b[2J gateway</b>", llm.KindNetwork, 5, "<html> <b>Bad [2J gateway"},
		{"unknown model", 404, `{"error":"model x not found"}`, llm.KindRequest, 1, "model x not found"},
		{"OpenAI overflow", 400, `{"error":{"message":"too long","code":"context_length_exceeded"}}`, llm.KindOverflow, 1, "context_window"},
		{"Anthropic overflow", 400, `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 9 tokens > 8 maximum"}}`, llm.KindOverflow, 1, "9 tokens"},
		{"Gemini overflow", 400, `[{"error":{"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}}]`, llm.KindOverflow, 1, ""},
		{"llama.cpp overflow", 400, `{"error":{"code":400,"type":"exceed_context_size_error"}}`, llm.KindOverflow, 1, ""},
		{"llama.cpp overflow as a 500", 500, `{"error":{"message":"Context size has been exceeded."}}`, llm.KindOverflow, 1, ""},
		{"vLLM overflow", 400, `{"object":"error","message":"This model's maximum context length is 8 tokens."}`, llm.KindOverflow, 1, ""},
		{"body too large", 413, ``, llm.KindOverflow, 1, ""},
		{"overflow in a stream", 200, `data: {"error":{"code":"context_length_exceeded"}}`, llm.KindOverflow, 1, ""},
		{"error in a stream", 200, `data: {"error":{"message":"boom"}}`, llm.KindNetwork, 5, "boom"},
		{"rate limit in a stream", 200, `data: {"error":{"code":429,"message":"wait"}}`, llm.KindRateLimit, 5, ""},
		{"error in a 200 body", 200, `{"error":{"code":401}}`, llm.KindAuth, 1, "MY_KEY"},
		{"a web page", 200, `<html>Sign in</html>`, llm.KindDecode, 5, "base_url"},
		{"an empty body", 200, ``, llm.KindDecode, 5, ""},
		{"another API's body", 200, `{"content":[]}`, llm.KindDecode, 5, "api_type"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := start(t, answer(c.status, c.body))
			e := f.fails(t, prompt("hi"))
			if e.Kind != c.kind || e.Status != c.status || f.requests.Load() != c.attempts || !strings.Contains(e.Message, c.says) {
				t.Errorf("got %+v after %d attempts", e, f.requests.Load())
			}
		})
	}
}

func TestErrorsHoldNoCredential(t *testing.T) {
	echo := fmt.Sprintf("bad %s, or %s***, or ...%s; header-secret; query-secret", key, key[:15], key[len(key)-9:])
	for status, body := range map[int]string{
		401: `{"error":{"message":"` + echo + `"}}`,
		400: strings.Repeat("x", 385) + echo,
		500: strings.ReplaceAll(`{"error":"`+echo+`"}`, "Z", `\u005a`),
		200: `data: {"error":"` + echo + `"}`,
	} {
		message := start(t, answer(status, body)).fails(t, prompt("hi")).Message
		for _, secret := range []string{key[:9], "Zq81", "Xv77Tb", "header-secret", "query-secret"} {
			if strings.Contains(message, secret) || !strings.Contains(message, "bad [redacted]") {
				t.Errorf("%d: %s", status, message)
			}
		}
	}
}

func TestADeadServerIsGivenUp(t *testing.T) {
	f := start(t, nil)
	f.server.Close()
	e := f.fails(t, prompt("hi"))
	if e.Kind != llm.KindNetwork || !strings.Contains(e.Message, "server is running") || strings.Contains(e.Message, "query-secret") {
		t.Errorf("got %+v", e)
	}
}

func TestRetryAfterIsHonouredAndAnnounced(t *testing.T) {
	f := start(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		if n == 1 {
			w.Header().Set("Retry-After", "0.02")
			w.WriteHeader(429)
		}
		fmt.Fprint(w, hello)
	})
	var waits []time.Duration
	reply, err := f.Stream(t.Context(), prompt("hi"), llm.Observer{Retry: func(_ int, wait time.Duration, _ error) { waits = append(waits, wait) }})
	if err != nil || reply.Message.Text != "hello" || len(waits) != 1 || waits[0] != 20*time.Millisecond {
		t.Errorf("got %v after waits of %v", err, waits)
	}

	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, now.Add(time.Minute).Format(http.TimeFormat): time.Minute,
		"": 0, "-3": 0, "NaN": 0, "soon": 0, "1e300": 365 * 24 * time.Hour,
	} {
		if got := wire.RetryAfter(http.Header{"Retry-After": {value}}, now); got != want {
			t.Errorf("Retry-After %q: got %v, want %v", value, got, want)
		}
	}
}

func TestLongWaits(t *testing.T) {
	waitFor := func(seconds string) *fixture {
		return start(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", seconds)
			w.WriteHeader(429)
		})
	}
	if e := waitFor("3600").fails(t, prompt("hi")); !strings.Contains(e.Message, "1h0m0s") {
		t.Errorf("an hour's wait: %v", e)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := waitFor("100").Stream(ctx, prompt("hi"), llm.Observer{Retry: func(int, time.Duration, error) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted wait: %v", err)
	}
}

func TestNoRetry(t *testing.T) {
	f := start(t, answer(503, ""))
	if e := f.fails(t, &llm.Request{NoRetry: true}); !e.Retryable || f.requests.Load() != 1 {
		t.Errorf("got %+v after %d attempts", e, f.requests.Load())
	}
}

func TestSilence(t *testing.T) {
	for _, first := range []string{"", `data: {"choices":[{"delta":{"content":"he"}}]}` + "\n\n"} {
		f := start(t, func(_ int, w http.ResponseWriter, r *http.Request) {
			if first != "" {
				fmt.Fprint(w, first)
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		})
		f.Hurry(30 * time.Millisecond)
		if e := f.fails(t, prompt("hi")); !strings.Contains(e.Message, "sent nothing for") || !strings.Contains(e.Message, "after 2 attempts") {
			t.Errorf("got %v", e)
		}
	}
}

func TestAStreamLeftOpenAfterItsEndIsNotWaitedFor(t *testing.T) {
	f := start(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, hello)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	f.Hurry(time.Hour)
	if _, err := f.Stream(t.Context(), prompt("hi"), llm.Observer{}); err != nil {
		t.Error(err)
	}
}

func TestConnectionsAreReused(t *testing.T) {
	f := start(t, answer(200, hello+strings.Repeat(": padding\n", 1000)))
	for range 20 {
		if _, err := f.Stream(t.Context(), prompt("hi"), llm.Observer{}); err != nil {
			t.Fatal(err)
		}
	}
	if n := f.connections.Load(); n > 10 { // A loaded machine may miss a few.
		t.Errorf("20 requests took %d connections", n)
	}
}

func TestRedirects(t *testing.T) {
	other := start(t, answer(200, hello))
	f := start(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.server.URL, http.StatusTemporaryRedirect)
	})
	if e := f.fails(t, prompt("hi")); other.requests.Load() != 0 || !strings.Contains(e.Message, "redirects to "+other.server.URL) {
		t.Errorf("got %v, and the other server got %d requests", e, other.requests.Load())
	}

	f = start(t, func(n int, w http.ResponseWriter, r *http.Request) {
		if n == 1 {
			http.Redirect(w, r, "/moved", http.StatusPermanentRedirect)
		} else if r.Header.Get("Authorization") == "Bearer "+key {
			fmt.Fprint(w, hello)
		}
	})
	if _, err := f.Stream(t.Context(), prompt("hi"), llm.Observer{}); err != nil {
		t.Errorf("a redirect within the origin: %v", err)
	}
}

func TestRefusedOptionsAreDroppedForGood(t *testing.T) {
	f := start(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for field, complaint := range map[string]string{
			"stream_options":  "unknown field stream_options",
			"response_format": "response_format is not supported",
			`"max_tokens"`:    "use max_completion_tokens instead",
		} {
			if strings.Contains(string(body), field) {
				http.Error(w, complaint, http.StatusBadRequest)
				return
			}
		}
		fmt.Fprint(w, hello)
	})
	for _, want := range []int32{4, 5} {
		_, err := f.Stream(t.Context(), &llm.Request{Schema: []byte(`{}`), MaxTokens: 9}, llm.Observer{})
		if err != nil || f.requests.Load() != want {
			t.Errorf("got %v after %d requests, want %d", err, f.requests.Load(), want)
		}
	}

	f = start(t, answer(400, "stream_options, whatever you send"))
	if e := f.fails(t, prompt("hi")); e.Kind != llm.KindRequest || f.requests.Load() != 2 {
		t.Errorf("got %v after %d requests", e, f.requests.Load())
	}
}

func TestACutPromptIsNoticed(t *testing.T) {
	words := func(bytes int) string { return strings.Repeat("some words", bytes/10) }
	for _, c := range []struct {
		name, text string
		tokens     int
		warns      bool
	}{
		{"read whole", words(40000), 9000, false},
		{"no usage", words(400000), 0, false},
		{"a placeholder for a small prompt", words(12000), 1, false},
		{"a small window, not exceeded", words(16000), 4096, false},
		{"mostly indentation", strings.Repeat(strings.Repeat(" ", 99)+"\n", 1000), 2500, false},
		{"cut to a small window", words(24000), 4096, true},
		{"cut to an odd window", words(40000), 3000, true},
		{"next to nothing read", words(100000), 100, true},
	} {
		f := start(t, answer(200, fmt.Sprintf(`{"choices":[{"message":{"content":"ok"}}],"usage":{"prompt_tokens":%d}}`, c.tokens)))
		reply, err := f.Stream(t.Context(), prompt(c.text), llm.Observer{})
		if err != nil || strings.Contains(reply.Warning, "--ctx-size") != c.warns {
			t.Errorf("%s: got %+v, %v", c.name, reply, err)
		}
	}
}

func TestCacheKeepsBytesAsLongAsTheMessage(t *testing.T) {
	var cache wire.Cache
	encodings := 0
	encode := func(m *llm.Message) []byte { encodings++; return []byte(m.Text) }
	kept := &llm.Message{Text: "kept"}
	for range 50 {
		cache.Encode([]*llm.Message{kept, {Text: "dropped"}}, encode)
	}
	for deadline := time.Now().Add(time.Minute); cache.Len() > 1; time.Sleep(time.Millisecond) {
		if runtime.GC(); time.Now().After(deadline) {
			t.Fatalf("%d entries outlived their messages", cache.Len()-1)
		}
	}
	if got := cache.Encode([]*llm.Message{kept}, encode); string(got[0]) != "kept" || encodings != 51 {
		t.Errorf("got %q after %d encodings", got, encodings)
	}
}
