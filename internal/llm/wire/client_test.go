package wire_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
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
	ep := llm.Endpoint{RetryFor: 10 * time.Minute, BaseURL: f.server.URL + "/v1?token=query-secret", Key: key, KeyVar: "MY_KEY", Headers: map[string]string{"X-Team": "Bearer header-secret"}}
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
		name    string
		status  int
		body    string
		kind    llm.Kind
		retried bool
		says    string
	}{
		{"bad key", 401, `{"error":{"message":"nope"}}`, llm.KindAuth, false, "MY_KEY"},
		{"forbidden", 403, ``, llm.KindAuth, false, "MY_KEY"},
		{"Gemini's bad key", 400, `[{"error":{"code":400,"message":"API key not valid."}}]`, llm.KindAuth, false, "MY_KEY"},
		{"rate limit", 429, `{"error":{"message":"slow down"}}`, llm.KindRateLimit, true, "rate limit"},
		{"overloaded", 529, `{"type":"error","error":{"type":"overloaded_error"}}`, llm.KindRateLimit, true, "overloaded"},
		{"no quota", 429, `{"error":{"code":"insufficient_quota"}}`, llm.KindRateLimit, false, "billing"},
		{"a limit for a minute", 429, `{"error":{"code":"insufficient_quota","message":"see error-code#token-limit"}}`, llm.KindRateLimit, true, "rate limit"},
		{"a month's limit", 429, `{"error":{"message":"over the monthly spend limit"}}`, llm.KindRateLimit, false, "billing"},
		{"Vertex AI's overflow", 400, `{"error":{"message":"the input token count is 9 but model only supports up to 8"}}`, llm.KindOverflow, false, "window"},
		{"gateway page", 502, "<html>\n<b>Bad\x1b[2J gateway</b>", llm.KindNetwork, true, "<html> <b>Bad [2J gateway"},
		{"unknown model", 404, `{"error":"model x not found"}`, llm.KindNoModel, false, "model x not found"},
		{"Anthropic's unknown model", 404, `{"type":"error","error":{"type":"not_found_error","message":"model: x"}}`, llm.KindNoModel, false, "model's id"},
		{"wrong path", 404, `404 page not found`, llm.KindRequest, false, "base_url"},
		{"spend limit", 429, `{"error":{"type":"rate_limit_error","message":"no","details":{"error_code":"enforced_spend_limit_reached"}}}`, llm.KindRateLimit, false, "spending limits"},
		{"policy", 400, `{"error":{"code":"content_policy_violation","message":"no"}}`, llm.KindRequest, false, "usage policy"},
		{"policy in a stream", 200, `data: {"error":{"code":"misalignment_policy_violation","message":"no"}}`, llm.KindRequest, false, "usage policy"},
		{"moderation", 403, `{"error":{"message":"Your input was flagged for x"}}`, llm.KindRequest, false, "usage policy"},
		{"region", 403, `{"error":{"code":"unsupported_country_region_territory"}}`, llm.KindAuth, false, "region or network"},
		{"temperature", 400, `{"error":{"message":"temperature is deprecated for this model"}}`, llm.KindRequest, false, "remove temperature"},
		{"a call that Groq cannot parse", 400, `{"error":{"code":"tool_use_failed","message":"bad"}}`, llm.KindDecode, true, "tool call"},
		{"no tools", 400, `{"error":"x does not support tools"}`, llm.KindRequest, false, "cannot call tools"},
		{"any other 400", 400, `{"error":"odd"}`, llm.KindRequest, false, "new session"},
		{"Kimi overflow", 400, `{"error":"Your request exceeded model token limit: 9"}`, llm.KindOverflow, false, ""},
		{"more than a minute's tokens", 429, `{"error":"Request too large for x on tokens per min"}`, llm.KindOverflow, false, ""},
		{"Bedrock's throttle", 429, `{"message":"Too many tokens, please wait before trying again."}`, llm.KindRateLimit, true, ""},
		{"OpenAI overflow", 400, `{"error":{"message":"too long","code":"context_length_exceeded"}}`, llm.KindOverflow, false, "context_window"},
		{"Anthropic overflow", 400, `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 9 tokens > 8 maximum"}}`, llm.KindOverflow, false, "9 tokens"},
		{"Gemini overflow", 400, `[{"error":{"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}}]`, llm.KindOverflow, false, ""},
		{"llama.cpp overflow", 400, `{"error":{"code":400,"type":"exceed_context_size_error"}}`, llm.KindOverflow, false, ""},
		{"llama.cpp overflow as a 500", 500, `{"error":{"message":"Context size has been exceeded."}}`, llm.KindOverflow, false, ""},
		{"vLLM overflow", 400, `{"object":"error","message":"This model's maximum context length is 8 tokens."}`, llm.KindOverflow, false, ""},
		{"body too large", 413, ``, llm.KindOverflow, false, ""},
		{"overflow in a stream", 200, `data: {"error":{"code":"context_length_exceeded"}}`, llm.KindOverflow, false, ""},
		{"error in a stream", 200, `data: {"error":{"message":"boom"}}`, llm.KindNetwork, true, "boom"},
		{"rate limit in a stream", 200, `data: {"error":{"code":429,"message":"wait"}}`, llm.KindRateLimit, true, ""},
		{"error in a 200 body", 200, `{"error":{"code":401}}`, llm.KindAuth, false, "MY_KEY"},
		{"a web page", 200, `<html>Sign in</html>`, llm.KindDecode, true, "base_url"},
		{"an empty body", 200, ``, llm.KindDecode, true, ""},
		{"another API's body", 200, `{"content":[]}`, llm.KindDecode, true, "api_type"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := start(t, answer(c.status, c.body))
			e := f.fails(t, &llm.Request{NoRetry: true})
			if e.Kind != c.kind || e.Status != c.status || e.Retryable != c.retried || !strings.Contains(e.Message, c.says) {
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
		message := start(t, answer(status, body)).fails(t, &llm.Request{NoRetry: true}).Message
		for _, secret := range []string{key[:9], "Zq81", "Xv77Tb", "header-secret", "query-secret"} {
			if strings.Contains(message, secret) || !strings.Contains(message, "bad [REDACTED]") {
				t.Errorf("%d: %s", status, message)
			}
		}
	}
}

func TestOnlyAServerThatHasAnsweredIsWaitedFor(t *testing.T) {
	for _, answered := range []bool{false, true} {
		f := start(t, answer(200, hello))
		if answered {
			_, _ = f.Stream(t.Context(), prompt("hi"), llm.Observer{})
		}
		f.server.Close()
		e := f.fails(t, &llm.Request{NoRetry: true})
		if e.Kind != llm.KindNetwork || e.Retryable != answered || !strings.Contains(e.Message, "server is running") || strings.Contains(e.Message, "query-secret") {
			t.Errorf("got %+v", e)
		}
	}
}

func TestAnOutageIsWaitedOutUntilTheTimeIsUp(t *testing.T) {
	f := start(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		switch {
		case n == 1:
			panic(http.ErrAbortHandler)
		case n != 10:
			w.WriteHeader(529)
		}
		fmt.Fprint(w, hello)
	})
	if _, err := f.Stream(t.Context(), prompt("hi"), llm.Observer{}); err != nil {
		t.Error(err)
	}
	f.RetryFor(20 * time.Millisecond)
	if e := f.fails(t, prompt("hi")); !strings.Contains(e.Message, "limits.retry_secs") {
		t.Error(e)
	}
	f = start(t, answer(200, "<html>"))
	if e := f.fails(t, prompt("hi")); e.Kind != llm.KindDecode || f.requests.Load() != 3 {
		t.Errorf("a web page was asked for %d times", f.requests.Load())
	}
}

func TestTheServerSaysWhetherToRetry(t *testing.T) {
	for status, should := range map[int]bool{429: false, 500: false, 400: true} {
		f := start(t, func(n int, w http.ResponseWriter, _ *http.Request) {
			if n == 1 {
				w.Header().Set("X-Should-Retry", fmt.Sprint(should))
				w.WriteHeader(status)
			}
			fmt.Fprint(w, hello)
		})
		if _, err := f.Stream(t.Context(), prompt("hi"), llm.Observer{}); (err == nil) != should {
			t.Errorf("%d: %v", status, err)
		}
	}
}

func TestWaitsInBodiesAndStreams(t *testing.T) {
	for body, want := range map[string]time.Duration{
		`{"details":[{"retryDelay": "12s"}]}`: 12 * time.Second, `{"retry_after":1.5}`: 1500 * time.Millisecond,
		`{"retry_after_ms":20}`: 20 * time.Millisecond, `{"headers":{"Retry-After":"3"}}`: 3 * time.Second,
		`Please try again in 1m3.5s.`: 63500 * time.Millisecond, `try again in 859ms`: 859 * time.Millisecond,
		`Please retry after 2 minutes`: 2 * time.Minute, `Retry after 7 seconds`: 7 * time.Second,
		`{"retry_after_seconds":4}`: 4 * time.Second, `try again later`: 0, `retry in 99999999999999999999h`: 0,
	} {
		if got := wire.WaitIn([]byte(body)); got != want {
			t.Errorf("%s: got %v", body, got)
		}
	}
	for _, status := range []int{429, 200} {
		f := start(t, answer(status, `data: {"error":{"code":429,"message":"Try again in 2h"}}`))
		if e := f.fails(t, prompt("hi")); !strings.Contains(e.Message, "wait of 2h0m0s") {
			t.Error(e)
		}
	}
}

func TestAnExpiredKeyIsFetchedAgainOnce(t *testing.T) {
	f := start(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("Authorization"); given != "Bearer made-up-key-2" {
			http.Error(w, "expired: "+given, http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, hello)
	})
	for first, works := range map[int]bool{1: true, 3: false} {
		n := first
		ep := llm.Endpoint{BaseURL: f.server.URL, FetchKey: func(_ context.Context, refused string) (string, error) {
			if refused == fmt.Sprint("made-up-key-", n) {
				n++
			}
			return fmt.Sprint("made-up-key-", n, "\n"), nil
		}}
		client, _ := wire.New(ep, chat.New(ep))
		_, err := client.Stream(t.Context(), prompt("hi"), llm.Observer{})
		if (err == nil) != works || n != first+1 || strings.Contains(fmt.Sprint(err), "made-up") {
			t.Errorf("got %v with key %d", err, n)
		}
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

func TestAReplyThatDoesNotGrowTimesOut(t *testing.T) {
	for _, keepAlive := range []string{"", " ", ": busy\n\n", "event: ping\ndata: {}\n\n", `data: {"choices":[{"delta":{"content":""}}]}` + "\n\n"} {
		f := start(t, func(_ int, w http.ResponseWriter, r *http.Request) {
			for ; r.Context().Err() == nil; time.Sleep(time.Millisecond) {
				fmt.Fprint(w, keepAlive)
				w.(http.Flusher).Flush()
			}
		})
		f.Hurry(50 * time.Millisecond)
		if e := f.fails(t, &llm.Request{NoRetry: true}); !strings.Contains(e.Message, "sent nothing of a reply for") || !e.Retryable {
			t.Errorf("%q: %v", keepAlive, e)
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
