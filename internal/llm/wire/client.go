// Package wire is what the three model APIs have in common: the HTTP exchange,
// retries, the sorting of failures, and the assembly of a reply. A Dialect
// supplies the rest.
package wire

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"belay/internal/llm"
	"belay/internal/network"
)

// A Dialect is one API's format. It is safe for concurrent use.
type Dialect interface {
	// Path gives the path to post to, from the path of the base URL.
	Path(base string) string
	// Header adds the key and any other header that the API requires.
	Header(http.Header)
	// Encode returns the request's body. It includes an Option only if use
	// returns true for it.
	Encode(req *llm.Request, use func(Option) bool) []byte
	// NewDecoder returns the decoder of one reply, which fills in d.
	NewDecoder(d *Draft) Decoder
}

// A Decoder reads one reply, from either a stream or a plain body.
type Decoder interface {
	// Event reads one event, and reports whether it completes the reply.
	Event(name string, data []byte) (done bool, err error)
	// Whole reports whether the reply is complete although the stream has ended
	// without its last event.
	Whole() bool
	// Body reads a reply that was not streamed.
	Body(data []byte) error
}

const (
	maxAttempts   = 5
	maxRetryAfter = 2 * time.Minute
	dialTimeout   = 10 * time.Second
)

// A Client is an llm.Model that speaks a Dialect over HTTP.
type Client struct {
	ep      llm.Endpoint
	dialect Dialect
	url     *url.URL
	http    *http.Client
	idle    time.Duration // the longest silence that is waited out
	backoff time.Duration // the first wait between attempts; each next one doubles
	refused sync.Map      // the Options that this server does not take
}

// New returns a client of ep. It makes no connection until it is used.
func New(ep llm.Endpoint, dialect Dialect) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(ep.BaseURL))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New(`the model's base_url is not an http or https address; write it like "http://127.0.0.1:8080/v1"`)
	}
	u.Path, u.RawPath = dialect.Path(strings.TrimRight(u.Path, "/")), ""
	return &Client{
		ep: ep, dialect: dialect, url: u,
		http: &http.Client{Transport: network.NewTransport(os.Getenv), CheckRedirect: sameOrigin},
		idle: 10 * time.Minute, backoff: 500 * time.Millisecond,
	}, nil
}

// sameOrigin follows a redirect only where the key and the prompt were already
// meant to go. net/http alone would hand on x-api-key and the body to any host.
func sameOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > 3 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

// Stream implements llm.Model. If ctx ends first, it returns ctx.Err().
func (c *Client) Stream(ctx context.Context, req *llm.Request, obs llm.Observer) (*llm.Reply, error) {
	start := time.Now()
	for attempt := 1; ; {
		reply, failure := c.attempt(ctx, req, obs)
		switch {
		case failure == nil:
			return reply, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case req.NoRetry || !failure.Retryable:
			return nil, failure
		case errors.Is(failure, ErrOptionRefused):
			continue // Each Option is refused at most once.
		case failure.RetryAfter > maxRetryAfter:
			failure.Message += fmt.Sprintf(" (it asks for a wait of %s)", failure.RetryAfter.Round(time.Second))
			return nil, failure
		case attempt == maxAttempts,
			errors.Is(failure, errUnreachable) && time.Since(start) >= dialTimeout && attempt > 1,
			errors.Is(failure, errNoAnswer),
			errors.Is(failure, errSilent) && attempt > 1:
			if attempt > 1 {
				failure.Message += fmt.Sprintf(" (gave up after %d attempts)", attempt)
			}
			return nil, failure
		}
		wait := failure.RetryAfter
		if wait <= 0 {
			wait = c.backoff << (attempt - 1)
			wait -= rand.N(wait / 4)
		}
		if obs.Retry != nil {
			obs.Retry(attempt, wait, failure)
		}
		select {
		case <-time.After(wait):
			attempt++
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// A Trace watches the HTTP exchanges made under a context. It is never shown a
// header. Either field may be nil.
type Trace struct {
	// Request is given the address, without credentials or query, and the body.
	Request func(address string, body []byte)
	// Response is called when the response's headers have arrived.
	Response func(status int)
}

type traceKey struct{}

// WithTrace returns a context under which a Client reports to t.
func WithTrace(ctx context.Context, t Trace) context.Context {
	return context.WithValue(ctx, traceKey{}, t)
}

// address is the URL without the parts that can hold a credential.
func address(u *url.URL) string { return u.Scheme + "://" + u.Host + u.Path }
