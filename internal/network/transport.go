package network

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"time"
)

// NewTransport returns a transport for a server that the user chose, which may be
// anywhere. It goes through the proxy that getenv names.
func NewTransport(getenv func(string) string) *http.Transport {
	const timeout = 10 * time.Second
	proxy := ProxyFromEnv(getenv)
	return &http.Transport{
		Proxy:               func(req *http.Request) (*url.URL, error) { return proxy(req.URL) },
		DialContext:         (&net.Dialer{Timeout: timeout}).DialContext,
		TLSHandshakeTimeout: timeout,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost: 16, // sibling calls are judged side by side
		IdleConnTimeout:     5 * time.Minute,
	}
}

// A Transport sends HTTP requests through a Dialer. It follows no redirect and
// decompresses nothing.
type Transport struct {
	dialer          *Dialer
	direct, proxied *http.Transport
}

// Transport returns a new Transport. tlsConfig may be nil.
func (d *Dialer) Transport(tlsConfig *tls.Config) *Transport {
	direct := newTransport(d.DialContext)
	direct.TLSClientConfig = tlsConfig
	proxied := direct.Clone()
	proxied.DialContext = d.dial
	proxied.Proxy = func(req *http.Request) (*url.URL, error) { return d.Proxy(req.URL) }
	return &Transport{d, direct, proxied}
}

func newTransport(dial func(ctx context.Context, network, addr string) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext: dial, TLSHandshakeTimeout: dialTimeout, ForceAttemptHTTP2: true, DisableCompression: true,
		IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 16, MaxResponseHeaderBytes: 1 << 20,
	}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	proxy, err := t.dialer.via(req.Context(), req.URL)
	switch {
	case err != nil:
		return nil, err
	case proxy != nil:
		return t.proxied.RoundTrip(req)
	}
	return t.direct.RoundTrip(req)
}

// CloseIdleConnections drops the connections that are kept for reuse.
func (t *Transport) CloseIdleConnections() {
	t.direct.CloseIdleConnections()
	t.proxied.CloseIdleConnections()
}
