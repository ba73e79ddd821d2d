package script

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"belay/internal/llm"
)

// An answer is a step made concrete for one request.
type answer struct {
	Step
	serial int
	model  string
	calls  []llm.ToolCall
}

func newAnswer(req Request, step Step, serial int) answer {
	a := answer{Step: step, serial: serial, model: req.Model}
	size := len(step.Text) + len(step.Reasoning)
	for i, c := range step.Calls {
		call := llm.ToolCall{ID: fmt.Sprintf("call_%d_%d", serial, i), Name: c.Name}
		switch args := c.Args.(type) {
		case nil:
			call.Args = "{}"
		case string:
			call.Args = args
		case json.RawMessage:
			call.Args = string(args)
		default:
			call.Args = encode(args)
		}
		size += len(call.Args)
		a.calls = append(a.calls, call)
	}
	if a.Usage == (llm.Usage{}) {
		a.Usage = llm.Usage{InputTokens: len(req.Body)/4 + 1, OutputTokens: size/4 + 1}
	}
	return a
}

func (a answer) id(prefix string) string { return fmt.Sprintf("%s%d", prefix, a.serial) }

// stop picks the API's word for the way in which the reply ends.
func (a answer) stop(end, calls, length string) string {
	switch {
	case a.Length:
		return length
	case len(a.calls) > 0:
		return calls
	}
	return end
}

func reply(ctx context.Context, w http.ResponseWriter, req Request, step Step, serial int) {
	if step.Hang || step.Wait != nil {
		select {
		case <-step.Wait:
		case <-ctx.Done():
			return
		}
	}
	if !sleep(ctx, step.Delay) {
		return
	}
	status := cmp.Or(step.Status, http.StatusOK)
	var frames []string
	w.Header().Set("Content-Type", "text/event-stream")
	if status != http.StatusOK {
		w.Header().Set("Content-Type", "application/json")
	}
	switch a := newAnswer(req, step, serial); {
	case step.Raw != "":
		frames = []string{step.Raw}
	case status != http.StatusOK:
		message := cmp.Or(step.Text, http.StatusText(status))
		frames = []string{encode(object{"type": "error", "error": object{"type": errorType(status), "message": message}})}
	case req.API == Chat:
		frames = a.chat()
	case req.API == Responses:
		frames = a.responses()
	default:
		frames = a.anthropic()
	}
	if step.Cut {
		frames = frames[:len(frames)/2]
	}
	for name, value := range step.Header {
		w.Header().Set(name, value)
	}
	w.WriteHeader(status)
	for _, frame := range frames {
		if _, err := io.WriteString(w, frame); err != nil {
			return
		}
		if step.Pace > 0 && (http.NewResponseController(w).Flush() != nil || !sleep(ctx, step.Pace)) {
			return
		}
	}
}

func errorType(status int) string {
	switch {
	case status == http.StatusUnauthorized:
		return "authentication_error"
	case status == http.StatusTooManyRequests:
		return "rate_limit_error"
	case status == 529:
		return "overloaded_error"
	case status >= 500:
		return "api_error"
	}
	return "invalid_request_error"
}

func sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// pieces splits text as a stream would: into short runs of whole characters,
// longer ones for a long text.
func pieces(text string) []string {
	size := max(12, len(text)/256)
	var out []string
	start := 0
	for i := range text {
		if i-start >= size {
			out, start = append(out, text[start:i]), i
		}
	}
	if start < len(text) {
		out = append(out, text[start:])
	}
	return out
}
