package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	dialTimeout = 20 * time.Second
	// stagger is the head start of each address over the next.
	stagger = 250 * time.Millisecond
)

// A Refusal is a host that the address guard stops.
type Refusal struct {
	HostPort string
	// Why completes a sentence that starts with the host.
	Why string
}

func (r *Refusal) Error() string { return r.HostPort + " " + r.Why }

// A Dialer connects to public addresses only. It resolves a name once and dials
// the addresses that it checked, so a changing DNS answer gains nothing. The
// zero value uses the system's resolver and network.
type Dialer struct {
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, addr string) (net.Conn, error)
	// AllowPrivate lists each exact host:port that need not be public.
	AllowPrivate []string
	// Proxy picks the user's own proxy for a URL, or nil. Behind one, the guard
	// can check only what a name resolves to here; the proxy resolves it again.
	Proxy func(*url.URL) (*url.URL, error)
}

// ProxyFromEnv reads HTTP_PROXY, HTTPS_PROXY and NO_PROXY, in either case, for
// Dialer.Proxy. Loopback hosts never go through a proxy.
func ProxyFromEnv(getenv func(string) string) func(*url.URL) (*url.URL, error) {
	either := func(name string) string {
		if value := getenv(name); value != "" {
			return value
		}
		return getenv(strings.ToLower(name))
	}
	config := httpproxy.Config{HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY")}
	return config.ProxyFunc()
}

// addresses returns where hostport leads, or a *Refusal if any of it is not public.
func (d *Dialer) addresses(ctx context.Context, hostport string) (addrs []netip.Addr, err error) {
	host, _ := split(hostport)
	literal, notLiteral := netip.ParseAddr(host)
	switch {
	case notLiteral == nil:
		addrs = []netip.Addr{literal}
	case !isName(host):
		return nil, &Refusal{hostport, "is neither a host name nor an address in its usual form"}
	case isLocalhost(host):
		addrs = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	case d.Resolve != nil:
		addrs, err = d.Resolve(ctx, host)
	default:
		addrs, err = net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		for i := range addrs {
			addrs[i] = addrs[i].Unmap() // the resolver may give plain IPv4 in 16 bytes
		}
	}
	if err != nil {
		return nil, err
	}
	if len(addrs) == 0 {
		return nil, fmt.Errorf("%s has no address", host)
	}
	if names(d.AllowPrivate, hostport) {
		return addrs, nil
	}
	for _, addr := range addrs {
		if notLiteral == nil && !Public(addr) {
			return nil, &Refusal{hostport, "is not a public address"}
		} else if !Public(addr) {
			return nil, &Refusal{hostport, fmt.Sprintf("resolves to %s, which is not a public address", addr)}
		}
	}
	return addrs, nil
}

// DialContext connects to hostport directly, or returns a *Refusal.
func (d *Dialer) DialContext(ctx context.Context, network, hostport string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs, err := d.addresses(ctx, hostport)
	if err != nil {
		return nil, err
	}
	_, port := split(hostport)

	// The attempts overlap, so that an address family that the network drops in
	// silence costs a moment and not the whole timeout.
	conns, errs := make(chan net.Conn), make(chan error, len(addrs))
	attempt := func(addr netip.Addr) {
		conn, err := d.dial(ctx, network, net.JoinHostPort(addr.String(), port))
		if err != nil {
			errs <- err
			return
		}
		select {
		case conns <- conn:
		case <-ctx.Done():
			conn.Close()
			errs <- ctx.Err()
		}
	}
	var first error
	for started, failed := 0, 0; failed < len(addrs); {
		var next <-chan time.Time
		if started < len(addrs) {
			go attempt(addrs[started])
			started, next = started+1, time.After(stagger)
		}
		select {
		case conn := <-conns:
			return conn, nil
		case err := <-errs:
			if failed++; first == nil {
				first = err
			}
		case <-next:
		}
	}
	return nil, first
}

func (d *Dialer) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if d.Dial != nil {
		return d.Dial(ctx, network, addr)
	}
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, addr)
}

// HostPort returns the host and port that an http or https URL leads to.
func HostPort(u *url.URL) string {
	port := u.Port()
	if port == "" && u.Scheme == "https" {
		port = "443"
	} else if port == "" {
		port = "80"
	}
	return net.JoinHostPort(u.Hostname(), port)
}

// via returns the user's proxy for u, once the guard has seen all that it can
// from here, or nil for a direct connection.
func (d *Dialer) via(ctx context.Context, u *url.URL) (*url.URL, error) {
	if d.Proxy == nil {
		return nil, nil
	}
	proxy, err := d.Proxy(u)
	if err != nil {
		// The error quotes the proxy's URL, which may hold a password.
		return nil, errors.New("HTTP_PROXY or HTTPS_PROXY is not a valid URL")
	}
	if proxy == nil {
		return nil, nil
	}
	// Behind a proxy, outside names often do not resolve at all.
	var refusal *Refusal
	if _, err := d.addresses(ctx, HostPort(u)); errors.As(err, &refusal) {
		return nil, err
	}
	return proxy, nil
}

// A Transport sends HTTP requests through a Dialer. It follows no redirect and
// decompresses nothing.
type Transport struct {
	dialer          *Dialer
	direct, proxied *http.Transport
}

// Transport returns a new Transport. tlsConfig may be nil.
func (d *Dialer) Transport(tlsConfig *tls.Config) *Transport {
	direct := &http.Transport{
		DialContext: d.DialContext, TLSClientConfig: tlsConfig, ForceAttemptHTTP2: true, DisableCompression: true,
		IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 16, MaxResponseHeaderBytes: 1 << 20,
	}
	proxied := direct.Clone()
	proxied.DialContext = d.dial
	proxied.Proxy = func(req *http.Request) (*url.URL, error) { return d.Proxy(req.URL) }
	return &Transport{d, direct, proxied}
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

// tunnel connects to hostport, through the user's proxy if there is one.
func (d *Dialer) tunnel(ctx context.Context, hostport string) (net.Conn, error) {
	proxy, err := d.via(ctx, &url.URL{Scheme: "https", Host: hostport})
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return d.DialContext(ctx, "tcp", hostport)
	}
	if proxy.Scheme != "http" && proxy.Scheme != "https" {
		return nil, fmt.Errorf("HTTPS_PROXY is a %s proxy; the allowlist can pass through http and https proxies only", proxy.Scheme)
	}
	conn, err := d.dial(ctx, "tcp", HostPort(proxy))
	if err != nil {
		return nil, err
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: proxy.Hostname()})
	}
	if conn, err = connect(conn, proxy.User, hostport); err != nil {
		return nil, fmt.Errorf("the proxy at %s: %w", proxy.Host, err)
	}
	return conn, nil
}

// connect asks the proxy on conn for a tunnel, and closes conn if it gives none.
func connect(conn net.Conn, user *url.Userinfo, hostport string) (_ net.Conn, err error) {
	defer func() {
		if err != nil {
			conn.Close()
		}
	}()
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: hostport}, Host: hostport, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := errors.Join(conn.SetDeadline(time.Now().Add(dialTimeout)), req.Write(conn)); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	resp, err := http.ReadResponse(reader, req) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, errors.New(resp.Status)
	}
	return bufferedConn{conn, reader}, conn.SetDeadline(time.Time{})
}

// A bufferedConn is a connection that has been read ahead.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c bufferedConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
