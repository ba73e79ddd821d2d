package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"belay/internal/llm"
)

// A Fault is a failure in the server's own words. Its text may hold a key, so
// it never leaves a Client as it is.
type Fault struct {
	status  int    // the HTTP status that the server says it amounts to, or 0
	labels  string // its type, code and parameter
	message string
}

func (f *Fault) Error() string { return f.message }

// IsSet reports whether an optional JSON field holds anything.
func IsSet(field json.RawMessage) bool {
	switch string(field) {
	case "", "null", `""`, "{}", "[]", "false":
		return false
	}
	return true
}

// ParseFault reads an error in any of the shapes that servers use: an object,
// an object under "error" or in a list, a string, or plain text.
func ParseFault(data []byte) *Fault {
	f := &Fault{}
	data = data[:min(len(data), maxErrorBytes)]
	var value any
	if json.Unmarshal(data, &value) != nil {
		f.message = string(bytes.TrimSpace(data))
		return f
	}
	f.read(value)
	if f.message == "" {
		f.message = cmp.Or(strings.TrimSpace(f.labels), string(bytes.TrimSpace(data)))
	}
	return f
}

func (f *Fault) read(value any) {
	switch v := value.(type) {
	case string:
		f.message = v
	case []any:
		if len(v) > 0 {
			f.read(v[0])
		}
	case map[string]any:
		for _, key := range []string{"type", "code", "status", "param"} {
			label := fmt.Sprint(v[key])
			if n, err := strconv.Atoi(label); err == nil && n >= 400 && n < 600 {
				f.status = n
			} else if v[key] != nil {
				f.labels += " " + label
			}
		}
		f.read(v["error"])
		for _, key := range []string{"message", "detail"} {
			if text, ok := v[key].(string); ok {
				f.message = text
			}
		}
		// OpenRouter passes on the upstream provider's own words here.
		if metadata, ok := v["metadata"].(map[string]any); ok && metadata["raw"] != nil {
			f.message += ": " + fmt.Sprint(metadata["raw"])
		}
	}
}

// mentions reports whether the fault holds one of the phrases, which are in
// lower case and separated by "|".
func (f *Fault) mentions(phrases string) bool {
	text := strings.ToLower(f.labels + " " + f.message)
	for phrase := range strings.SplitSeq(phrases, "|") {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}

// overflowPhrases is how each server says that the prompt does not fit.
var overflowPhrases = []struct{ server, phrases string }{
	{"OpenAI", "context_length_exceeded|exceeds the context window"},
	{"vLLM, OpenRouter, DeepSeek, Mistral", "maximum context length|maximum model length"},
	{"Anthropic", "prompt is too long|exceed context limit|request_too_large"},
	{"Gemini", "exceeds the maximum number of tokens"},
	{"llama.cpp", "exceed_context_size|available context size|context size has been exceeded"},
	{"LM Studio, Ollama", "context length|context overflow"},
	{"Bedrock", "input is too long"},
	{"Groq", "reduce the length of the messages"},
	{"xAI", "maximum prompt length"},
	{"others", "context window|prompt too long"},
}

// statusPhrases gives the status that a fault amounts to, for those that arrive
// inside a 200 response or under a misleading status. The first match counts.
var statusPhrases = []struct {
	phrases string
	status  int
	always  bool // even when the server gave a status
}{
	{"insufficient_quota|billing_error|credit balance is too low", http.StatusPaymentRequired, true},
	{"invalid_api_key|api_key_invalid|api key not valid|pass a valid api key|authentication_error", http.StatusUnauthorized, true},
	{"permission_error", http.StatusForbidden, false},
	{"rate_limit|rate limit|overloaded|resource_exhausted", http.StatusTooManyRequests, false},
	{"invalid_request_error|invalid_prompt|not_found_error", http.StatusBadRequest, false},
}

// sort says what kind of failure f is, and whether another attempt could help.
// status is 0 for a fault inside a 200 response.
func (f *Fault) sort(status int) (kind llm.Kind, retryable bool) {
	status = cmp.Or(status, f.status)
	for _, row := range statusPhrases {
		if (status == 0 || row.always) && f.mentions(row.phrases) {
			status = row.status
			break
		}
	}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return llm.KindAuth, false
	case http.StatusPaymentRequired:
		return llm.KindRateLimit, false
	case http.StatusTooManyRequests, 529:
		return llm.KindRateLimit, true
	case http.StatusRequestEntityTooLarge:
		return llm.KindOverflow, false
	}
	for _, row := range overflowPhrases {
		if f.mentions(row.phrases) {
			return llm.KindOverflow, false
		}
	}
	if status == 0 || status == http.StatusRequestTimeout || status == http.StatusConflict ||
		status >= 500 && status != http.StatusNotImplemented {
		return llm.KindNetwork, true
	}
	return llm.KindRequest, false
}
