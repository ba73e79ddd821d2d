// Package llm is the vocabulary shared by the loop, the judge and the provider
// clients: messages, tool calls, and the one thing that a model can do.
package llm

import (
	"context"
	"encoding/json"
	"time"
)

// A Model answers a request with one assistant message. It is safe for
// concurrent use.
type Model interface {
	// Stream returns the whole reply or an error, never a part of a reply.
	// A failure of the provider or of the way to it is an *Error.
	Stream(ctx context.Context, req *Request, obs Observer) (*Reply, error)
}

// An Endpoint says where a model is served and how to ask it.
type Endpoint struct {
	API             string // "chat_completions", "responses" or "anthropic"
	Model           string // the provider's id for the model
	BaseURL         string
	Key             string // never stored or printed; empty for a local server
	KeyVar          string // the variable that Key came from, for error messages
	Headers         map[string]string
	ContextWindow   int
	MaxOutputTokens int
	ReasoningEffort string
	Temperature     *float64 // nil leaves it to the server
	Images          bool     // the model takes images
	Price           *Price   // nil if it is not known
	// FetchKey, if set, gives the key for each request in place of Key. After a
	// server has refused a key it is called once more, with that key as refused,
	// and should get a new one. It is called from any goroutine.
	FetchKey func(ctx context.Context, refused string) (string, error)
	// RetryFor is how long a request is tried again after its first failure.
	RetryFor time.Duration
}

// A Role says who wrote a message.
type Role string

// The roles. A Tool message answers every call of the Assistant message before it.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// A Message is one entry of a conversation. Its JSON form is part of the
// session format. Conversations share messages, so to change one, make a new one.
type Message struct {
	Role    Role         `json:"role"`
	Text    string       `json:"text,omitempty"`
	Media   []Part       `json:"media,omitempty"` // of a User message
	Calls   []ToolCall   `json:"calls,omitempty"`
	Results []ToolResult `json:"results,omitempty"`
	Native  *Native      `json:"native,omitempty"`
}

// Native holds what a provider wants back unchanged with an assistant message:
// reasoning text, signatures, encrypted items. Other APIs and models ignore it.
type Native struct {
	API   string          `json:"api"`
	Model string          `json:"model"`
	Data  json.RawMessage `json:"data"`
	// Restart says that the provider refused the reasoning of earlier messages, and
	// wrote this one without it. That reasoning is not sent again.
	Restart bool `json:"restart,omitempty"`
}

// A ToolCall is the model's request to use a tool. ID is unique within the
// conversation. Args is the text that the model wrote, which may not be JSON;
// clients send back something that the provider accepts either way.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Args string `json:"args"`
}

// A ToolResult answers the ToolCall with the same ID.
type ToolResult struct {
	ID     string `json:"id"`
	Text   string `json:"text"`
	Media  []Part `json:"media,omitempty"`
	Failed bool   `json:"failed,omitempty"`
}

// A ToolSpec offers a tool to the model.
type ToolSpec struct {
	Name        string
	Description string
	Schema      json.RawMessage // a JSON Schema for an object
}

// A Request is everything that a model is told.
type Request struct {
	System   string
	Messages []*Message
	Tools    []ToolSpec
	// Schema asks for a reply in this JSON Schema, where the provider can
	// enforce one. The caller must still validate the text.
	Schema json.RawMessage
	// MaxTokens overrides the endpoint's output limit when it is positive.
	MaxTokens int
	// NoRetry makes exactly one attempt, for callers with their own budget.
	NoRetry bool
}

// An Observer watches a reply arrive. Any field may be nil. What it has seen is
// void when Retry is called or Stream fails, so it must not act on it.
type Observer struct {
	Text      func(delta string)
	Reasoning func(delta string)
	// Call reports a tool call as soon as its arguments are complete.
	Call func(ToolCall)
	// Retry announces the wait before another attempt.
	Retry func(attempt int, wait time.Duration, cause error)
	// Warn reports, once, something that the user asked for and the server refuses.
	Warn func(text string)
}

// A Stop says why a reply ended.
type Stop string

// The ways in which a reply ends. A reply that ends in StopRefusal has no calls.
// After any other ending but StopEnd, a call that was cut off is left out.
const (
	StopEnd     Stop = "end"
	StopLength  Stop = "length"
	StopRefusal Stop = "refusal"
	StopUnknown Stop = "unknown" // a reason that belay does not know; see Reply.Reason
)

// Usage counts tokens. InputTokens includes CachedTokens, which were read from
// the provider's cache, and CacheWriteTokens, which were written to it.
type Usage struct {
	InputTokens      int `json:"input_tokens"`
	OutputTokens     int `json:"output_tokens"`
	CachedTokens     int `json:"cached_tokens,omitempty"`
	CacheWriteTokens int `json:"cache_write_tokens,omitempty"`
}

// Add adds v to u.
func (u *Usage) Add(v Usage) {
	u.InputTokens += v.InputTokens
	u.OutputTokens += v.OutputTokens
	u.CachedTokens += v.CachedTokens
	u.CacheWriteTokens += v.CacheWriteTokens
}

// A Reply is a model's complete answer.
type Reply struct {
	Message   *Message
	Stop      Stop
	Reason    string // the provider's own word for a StopUnknown, fit to show
	Usage     Usage
	RequestID string
	// Warning, if not empty, tells the user of a fault that did not stop the
	// reply, such as a server that cut the prompt, and names the fix.
	Warning string
}
