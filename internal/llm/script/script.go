// Package script is a scripted model on loopback. It speaks Chat Completions,
// Responses and Anthropic Messages, chosen by the request's path, so that the
// demo and the tests drive the real clients and the real loop.
package script

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"belay/internal/llm"
)

const maxBody = 256 << 20

// A Call is a tool call. Args is encoded as JSON, unless it is a string or a
// json.RawMessage: those are sent as they are, and so may be malformed.
type Call struct {
	Name string
	Args any
}

// A Step is one reply.
type Step struct {
	Text, Reasoning string
	Calls           []Call
	// Usage is estimated from the sizes of request and reply when it is zero.
	Usage llm.Usage
	// Length ends the reply as cut off by the output limit.
	Length bool

	// Expect must be in the request's Input, Reject must not, and Check must
	// return nil. Otherwise the reply is a 400, and Server.Err reports it.
	Expect, Reject string
	Check          func(Request) error

	// Delay comes before the reply, and Pace between the events of its stream.
	Delay, Pace time.Duration
	// Wait holds the reply until it is closed. Hang holds it until the client
	// goes away.
	Wait <-chan struct{}
	Hang bool

	// Status makes the reply an HTTP error with Text as its message.
	Status int
	Header map[string]string
	// Raw replaces the body.
	Raw string
	// Cut ends the stream half way, with no closing event.
	Cut bool
}

// Verdict is a judge's reply.
func Verdict(verdict, code, message string) Step {
	return Step{Text: encode(object{"verdict": verdict, "code": code, "message": message})}
}

// A Server plays steps. Set its fields before Start; later, use Play and
// SetJudge.
type Server struct {
	// Steps answer the requests in order. Next answers when they have run out;
	// without it, one more request is an error.
	Steps []Step
	Next  func(Request) Step
	// Judge answers the judge's requests, which use up no step. By default every
	// command is allowed. Judge and Next may be called concurrently.
	Judge func(Request) Step

	mu       sync.Mutex
	played   int
	requests []Request
	errs     []error
	url      string
	http     *http.Server
}

// Start listens on a free loopback port.
func (s *Server) Start() error {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("starting the scripted model: %w", err)
	}
	s.url = "http://" + ln.Addr().String() + "/v1"
	s.http = &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
	go s.http.Serve(ln) //nolint:errcheck // it ends with ErrServerClosed
	return nil
}

// URL is the base_url for any of the three APIs. It ends in /v1.
func (s *Server) URL() string { return s.url }

// Close stops the server and drops its connections.
func (s *Server) Close() { _ = s.http.Close() }

// Play adds steps after those not yet played.
func (s *Server) Play(steps ...Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Steps = append(s.Steps, steps...)
}

// SetJudge replaces Judge.
func (s *Server) SetJudge(judge func(Request) Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Judge = judge
}

// Drop removes the steps that have not been played, and returns them.
func (s *Server) Drop() []Step {
	s.mu.Lock()
	defer s.mu.Unlock()
	rest := slices.Clone(s.Steps[s.played:])
	s.Steps = s.Steps[:s.played:s.played]
	return rest
}

// Requests returns the requests so far, but for the judge's.
func (s *Server) Requests() []Request { return s.seen(false) }

// Judged returns the judge's requests so far.
func (s *Server) Judged() []Request { return s.seen(true) }

func (s *Server) seen(judge bool) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return r.Judge != judge })
}

// Err reports every request that the script did not expect.
func (s *Server) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.errs...)
}

// ServeHTTP answers one request.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api := apiOf(r.URL.Path)
	if api == "" || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return
	}
	req, err := parse(api, r.Header, body)
	var step Step
	var serial int
	if err == nil {
		step, serial, err = s.pick(req)
	}
	if err != nil {
		err = fmt.Errorf("scripted model: %w", err)
		s.mu.Lock()
		s.errs = append(s.errs, err)
		s.mu.Unlock()
		step = Step{Status: http.StatusBadRequest, Text: err.Error()}
	}
	reply(r.Context(), w, req, step, serial)
}

// pick records the request and chooses its step. The serial number makes ids
// unique.
func (s *Server) pick(req Request) (step Step, serial int, err error) {
	s.mu.Lock()
	s.requests = append(s.requests, req)
	serial = len(s.requests)
	answer := s.Next
	switch {
	case req.Judge && s.Judge != nil:
		answer = s.Judge
	case req.Judge:
		answer = func(Request) Step { return Verdict("allow", "safe", "") }
	case s.played < len(s.Steps):
		next := s.Steps[s.played]
		s.played++
		answer = func(Request) Step { return next }
	}
	played := s.played
	s.mu.Unlock()

	if answer == nil {
		return Step{}, serial, fmt.Errorf("no step is left after %d; the input was:\n%s", played, req.Input)
	}
	step = answer(req)
	if err := step.check(req); err != nil {
		return Step{}, serial, fmt.Errorf("step %d: %w; the input was:\n%s", played, err, req.Input)
	}
	return step, serial, nil
}

func (s Step) check(req Request) error {
	switch {
	case !strings.Contains(req.Input, s.Expect):
		return fmt.Errorf("expected %q", s.Expect)
	case s.Reject != "" && strings.Contains(req.Input, s.Reject):
		return fmt.Errorf("did not expect %q", s.Reject)
	case s.Check != nil:
		return s.Check(req)
	}
	return nil
}

type object = map[string]any

func encode(v any) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		panic(err) // a script holds a value that JSON cannot
	}
	return strings.TrimSuffix(b.String(), "\n")
}
