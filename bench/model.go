//go:build linux

package main

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	"belay/internal/llm/script"
)

// A step is one reply of the model, and what the request after it must hold.
type step struct {
	calls  []script.Call
	expect []string
	// before runs while the agent waits for this reply, outside all that is timed.
	before func(pid int) error
}

// A play is one agent's session with the model, and what was measured in it.
type play struct {
	steps      []step
	judgeDelay time.Duration

	pid     chan int
	began   time.Time
	replied time.Time
	asked   int
	err     error

	start     time.Duration   // from the exec to the first request
	firstBody []byte          // that request
	calls     []time.Duration // for each step, from its reply to the next request
	judged    int
}

func (p *play) judgedAtLeast(commands int) error {
	if p.judged < commands {
		return fmt.Errorf("belay judged %d commands of %d", p.judged, commands)
	}
	return nil
}

// A model answers at once. It does not parse requests, since that would take a
// core from the agent for longer and longer as the conversation grows.
type model struct {
	url     string
	server  *http.Server
	verdict []byte
	buffers sync.Pool

	mu     sync.Mutex
	play   *play
	writer script.Server
}

func startModel() (*model, error) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m := &model{url: "http://" + ln.Addr().String() + "/v1"}
	m.buffers.New = func() any { return new(bytes.Buffer) }
	m.verdict = m.render("/v1/chat/completions", script.Verdict("allow", "safe", ""))
	m.server = &http.Server{Handler: m, ReadHeaderTimeout: time.Minute}
	go m.server.Serve(ln) //nolint:errcheck // it ends with ErrServerClosed
	return m, nil
}

// render returns the stream of a reply, in the API that path belongs to.
func (m *model) render(path string, s script.Step) []byte {
	w := httptest.NewRecorder()
	m.writer.Play(s)
	m.writer.ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, strings.NewReader(`{"model":"scripted"}`)))
	return w.Body.Bytes()
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	body := m.buffers.Get().(*bytes.Buffer)
	defer m.buffers.Put(body)
	body.Reset()
	body.Grow(int(r.ContentLength) + bytes.MinRead)
	if _, err := body.ReadFrom(r.Body); err != nil {
		return
	}
	arrived := time.Now()

	m.mu.Lock()
	p, reply, delay := m.play, m.verdict, time.Duration(0)
	switch {
	case p == nil:
	case bytes.Contains(body.Bytes(), []byte(`"tools":[`)):
		reply = m.render(r.URL.Path, p.next(body.Bytes(), arrived))
		p.replied = time.Now()
	default:
		p.judged++
		delay = p.judgeDelay
	}
	m.mu.Unlock()

	time.Sleep(delay)
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
	_, _ = w.Write(reply) // an agent that has gone is reported by its exit
}

// next records a request and chooses the reply. After a fault it ends the turn.
func (p *play) next(body []byte, arrived time.Time) script.Step {
	n := p.asked
	if p.asked++; n == 0 {
		p.start, p.firstBody = arrived.Sub(p.began), bytes.Clone(body)
	} else if n <= len(p.steps) {
		p.calls = append(p.calls, arrived.Sub(p.replied))
		for _, want := range p.steps[n-1].expect {
			if !bytes.Contains(body, []byte(want)) {
				p.err = fmt.Errorf("call %d did not give %q", n, want)
			}
		}
	}
	if n < len(p.steps) && p.err == nil && p.steps[n].before != nil {
		pid := <-p.pid
		p.pid <- pid
		p.err = p.steps[n].before(pid)
	}
	if n >= len(p.steps) || p.err != nil {
		return script.Step{Text: "Done."}
	}
	return script.Step{Calls: p.steps[n].calls}
}

func (m *model) use(p *play) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.play = p; p != nil {
		p.pid, p.began = make(chan int, 1), time.Now()
	}
}
