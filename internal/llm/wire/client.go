// Package wire is what the three model APIs have in common: the HTTP exchange,
// retries, the sorting of failures, and the assembly of a reply. A Dialect
// supplies the rest. How providers differ is kept as rows of data: rules.go has
// what they take and send, and causes.go how they word their failures.
package wire

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"belay/internal/llm"
	"belay/internal/network"
)

// A Dialect is one API's format. It is safe for concurrent use.
type Dialect interface {
	// Path gives the path to post to, from the path of the base URL.
	Path(base string) string
	// Header adds the key and any other header that the API requires.
	Header(h http.Header, key string)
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

const leastIdle = 10 * time.Minute

// A Client is an llm.Model that speaks a Dialect over HTTP.
type Client struct {
	ep       llm.Endpoint
	dialect  Dialect
	url      *url.URL
	http     *http.Client
	idle     time.Duration // the longest wait for a reply to start or to grow
	backoff  time.Duration // the first wait between attempts; each next one doubles
	refused  sync.Map      // the Options that this server does not take
	verdicts sync.Map      // by digest, whether this server takes an image or a PDF
	warned   sync.Map      // what the user has been told once
	reached  atomic.Bool   // the server has answered once, so its address is right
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
		idle: max(leastIdle, ep.RetryFor), backoff: 500 * time.Millisecond,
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
