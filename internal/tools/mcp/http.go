package mcp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/internal/network"
)

const challengeHeader = "Www-Authenticate"

// A delivery records how far a request got, which the SDK's errors do not say.
type delivery struct {
	posted, connected atomic.Bool
	status            atomic.Int32
	challenge         atomic.Pointer[[]string]
}

type deliveryKey struct{}

func track(ctx context.Context) (context.Context, *delivery) {
	d := new(delivery)
	return context.WithValue(ctx, deliveryKey{}, d), d
}

// turnedAway reports whether the request certainly was not acted on.
func (d *delivery) turnedAway() bool {
	return d.posted.Load() && !d.connected.Load() || d.status.Load()/100 == 4
}

// A roundTripper adds a server's headers and token, on its own origin alone.
type roundTripper struct {
	next    *http.Transport
	origin  *url.URL
	headers map[string]scalar
	tokens  *tokenStore // nil if the server is not signed in to
}

func (h Host) dial(s *Server, tokens *tokenStore) (_ sdk.Transport, stop func(), err error) {
	origin, err := url.Parse(s.URL)
	if err != nil {
		return nil, nil, err
	}
	next := network.NewTransport(h.Getenv)
	client := &http.Client{Transport: &roundTripper{next, origin, s.Headers, tokens}}
	return &sdk.StreamableClientTransport{Endpoint: s.URL, HTTPClient: client, MaxRetries: 2}, next.CloseIdleConnections, nil
}

func (t *roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	d, _ := ctx.Value(deliveryKey{}).(*delivery)
	// Later requests in the same context resume or cancel the first.
	if d == nil || req.Method != http.MethodPost || d.posted.Swap(true) && d.status.Load()/100 != 3 {
		d = new(delivery)
	}
	req = req.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { d.connected.Store(true) },
	}))
	send := t.next.RoundTrip
	if req.URL.Scheme == t.origin.Scheme && strings.EqualFold(req.URL.Host, t.origin.Host) {
		for name, value := range t.headers {
			req.Header.Set(name, string(value))
		}
		if t.tokens != nil {
			send = t.sendSignedIn
		}
	}
	resp, err := send(req)
	if err != nil {
		return nil, err
	}
	d.challenge.Store(new(resp.Header[challengeHeader]))
	d.status.Store(int32(resp.StatusCode))
	// The SDK bounds each event of a stream, but reads any other body whole.
	if resp.StatusCode/100 != 2 || !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		resp.Body = boundedBody{http.MaxBytesReader(nil, resp.Body, maxMessage)}
	}
	return resp, nil
}

// sendSignedIn sends req with the stored token, and once more if the server rejects
// that and another can be had.
func (t *roundTripper) sendSignedIn(req *http.Request) (*http.Response, error) {
	token, err := t.tokens.token("")
	if err != nil {
		return nil, err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := t.next.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusUnauthorized || req.Body != nil && req.GetBody == nil {
		return resp, err
	}
	// If this fails, the 401 stands, and tells the user to sign in.
	if fresh, _ := t.tokens.token(token); fresh != "" && fresh != token {
		resp.Body.Close()
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+fresh)
		if req.Body != nil {
			req.Body, _ = req.GetBody() // it is in memory
		}
		return t.next.RoundTrip(req)
	}
	return resp, nil
}

// A boundedBody names the limit that its reader stopped at.
type boundedBody struct{ io.ReadCloser }

func (b boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		err = errTooLarge
	}
	return n, err
}
