package judge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"belay/internal/llm"
	"belay/internal/llm/wire"
	"belay/internal/safefile"
)

const telemetryVersion = 1

// The records hold numbers, settings and belay's own words. Nothing from a
// prompt, a command or a response may be added to them.
type header struct {
	Version int       `json:"version"`
	Type    string    `json:"type"`
	Time    time.Time `json:"time"`
	ID      string    `json:"id"`
}

type attemptRecord struct {
	header
	API             string    `json:"api"`
	Model           string    `json:"model"`
	MaxTokens       int       `json:"max_tokens"`
	ReasoningEffort string    `json:"reasoning_effort,omitempty"`
	PromptBytes     int       `json:"prompt_bytes"`
	Ordinal         int       `json:"ordinal"`
	RetryReason     string    `json:"retry_reason,omitempty"`
	BackoffMS       int64     `json:"backoff_ms"`
	DeadlineMS      int64     `json:"deadline_ms"`
	Phases          phases    `json:"phases_ms"`
	Status          int       `json:"status"`
	RequestDigest   string    `json:"request_id_digest,omitempty"`
	Termination     string    `json:"termination"`
	Class           string    `json:"class,omitempty"`
	Usage           llm.Usage `json:"usage"`
}

// phases are milliseconds from the attempt's start. One never reached is left out.
type phases struct {
	Connected  float64 `json:"connected,omitempty"`
	Headers    float64 `json:"headers,omitempty"`
	FirstToken float64 `json:"first_token,omitempty"`
	Total      float64 `json:"total"`
}

type decisionRecord struct {
	header
	Outcome    string `json:"outcome"`
	Code       string `json:"code,omitempty"`
	Class      string `json:"class,omitempty"`
	Overridden bool   `json:"overridden"`
	LatencyMS  int64  `json:"latency_ms"`
	Attempts   int    `json:"attempts"`
}

func decisionOf(r Ruling) decisionRecord {
	return decisionRecord{
		header:  header{telemetryVersion, "judge_decision", time.Now().UTC(), r.id},
		Outcome: r.Outcome, Code: r.logCode, Class: r.Class, Overridden: r.Overridden,
		LatencyMS: r.Latency.Milliseconds(), Attempts: r.attempts,
	}
}

// loggable returns a code as telemetry may hold it. A user's rubric can define
// more codes, but the model could also copy its input there, so any other code
// is kept only if it is a short lower-case label that the request does not hold.
func loggable(code string, req Request) string {
	input := strings.ToLower(req.Command + "\n" + req.Reason + "\n" + req.Dir + "\n" + req.Facts.Branch + "\n" + req.Facts.Upstream)
	switch {
	case code == "", code == "environment", code == "settings", strings.Contains(verdictSchema, `"`+code+`"`):
		return code
	case len(code) <= 32 && strings.Trim(code, "abcdefghijklmnopqrstuvwxyz_-") == "" && !strings.Contains(input, code):
		return code
	}
	return "other"
}

// A probe watches one attempt.
type probe struct {
	start               time.Time
	connected           atomic.Int64 // set from the transport's goroutines
	headers, firstToken time.Duration
	address             string
	body                []byte
	status              int
}

func newProbe() *probe { return &probe{start: time.Now()} }

func (p *probe) watch(ctx context.Context) context.Context {
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { p.connected.Store(int64(time.Since(p.start))) },
	})
	return wire.WithTrace(ctx, wire.Trace{
		Request:  func(address string, body []byte) { p.address, p.body = address, body },
		Response: func(status int) { p.status, p.headers = status, time.Since(p.start) },
	})
}

func (p *probe) observer() llm.Observer {
	token := func(string) { p.firstToken = cmp.Or(p.firstToken, time.Since(p.start)) }
	return llm.Observer{Text: token, Reasoning: token}
}

func (p *probe) record(q *question, reply *llm.Reply, err error) attemptRecord {
	ms := func(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
	record := attemptRecord{
		header: header{telemetryVersion, "judge_attempt", p.start.UTC(), q.id},
		API:    q.ep.API, Model: q.ep.Model, MaxTokens: q.req.MaxTokens, ReasoningEffort: q.ep.ReasoningEffort,
		PromptBytes: len(q.req.System) + len(q.req.Messages[0].Text),
		Phases:      phases{ms(time.Duration(p.connected.Load())), ms(p.headers), ms(p.firstToken), ms(time.Since(p.start))},
		Status:      p.status,
	}
	var requestID string
	if e, ok := errors.AsType[*llm.Error](err); ok {
		requestID, record.Termination = e.RequestID, string(e.Kind)
	} else if err == nil {
		requestID, record.Termination, record.Usage = reply.RequestID, string(reply.Stop), reply.Usage
	}
	if requestID != "" {
		sum := sha256.Sum256([]byte(requestID))
		record.RequestDigest = hex.EncodeToString(sum[:8])
	}
	return record
}

// telemetry opens its file at the first record. A failure to write is reported
// once and stops no command.
type telemetry struct {
	path   string
	notify func(string)

	mu             sync.Mutex
	log            *safefile.Journal
	warned, closed bool
}

func (t *telemetry) write(record any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.path == "" || t.closed {
		return
	}
	var err error
	if t.log == nil {
		t.log, err = safefile.OpenJournal(t.path)
	}
	if err == nil {
		err = t.log.Append(record)
	}
	if err != nil && !t.warned && t.notify != nil {
		t.warned = true
		t.notify("the judge's telemetry is not being recorded: " + err.Error() + "; check the data directory's space and permissions")
	}
}

func (t *telemetry) close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	if t.log == nil {
		return nil
	}
	return t.log.Close()
}
