package llm

import "time"

// A Kind sorts a provider's failures by what the caller should do about them.
type Kind string

// The kinds of failure.
const (
	KindAuth      Kind = "auth"       // the key is missing or refused
	KindRateLimit Kind = "rate_limit" // too many requests, or an overloaded service
	KindNetwork   Kind = "network"    // no connection, a server error, or a stream that was cut
	KindDecode    Kind = "decode"     // a body that cannot be decoded
	KindOverflow  Kind = "overflow"   // the prompt does not fit the context window
	KindNoModel   Kind = "no_model"   // the provider has no model of this id
	KindRequest   Kind = "request"    // the provider refuses this request
)

// An Error is a failed request. Its text names the cause and the fix, and never
// holds a key.
type Error struct {
	Kind       Kind
	Status     int // the HTTP status, or 0
	Message    string
	Retryable  bool
	RetryAfter time.Duration
	RequestID  string
	Err        error
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Err }
