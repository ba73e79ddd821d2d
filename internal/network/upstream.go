package network

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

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

// proxyFor returns the user's proxy for u, or nil for a direct connection.
func (d *Dialer) proxyFor(u *url.URL) (*url.URL, error) {
	if d.Proxy == nil {
		return nil, nil
	}
	proxy, err := d.Proxy(u)
	if err != nil {
		// The error quotes the proxy's URL, which may hold a password.
		return nil, errors.New("HTTP_PROXY or HTTPS_PROXY is not a valid URL")
	}
	return proxy, nil
}

// via is proxyFor, once the address has been checked as far as it can be from here.
func (d *Dialer) via(ctx context.Context, u *url.URL) (*url.URL, error) {
	proxy, err := d.proxyFor(u)
	if proxy == nil {
		return nil, err
	}
	// Behind a proxy, outside names often do not resolve at all.
	var refusal *AddressError
	if _, err := d.addresses(ctx, HostPort(u)); errors.As(err, &refusal) {
		return nil, err
	}
	return proxy, nil
}

// upstream returns the proxy that leads to t, or nil.
func (p *Proxy) upstream(t *target, scheme string) (*url.URL, error) {
	if t.via != nil || t.zone >= loopback {
		return t.via, nil
	}
	// A company's proxy seldom passes other protocols, and a client that knows the address does not ask it to.
	if scheme == "" && len(t.addrs) > 0 && !isWebPort(t.port) {
		return nil, nil
	}
	return p.opts.Dialer.proxyFor(&url.URL{Scheme: cmp.Or(scheme, "https"), Host: t.String()})
}

// dial connects to t, which is resolved. scheme is "" for what is not HTTP.
func (p *Proxy) dial(ctx context.Context, t *target, scheme string) (net.Conn, error) {
	d := &p.opts.Dialer
	via, err := p.upstream(t, scheme)
	switch {
	case err != nil:
		return nil, err
	case via == nil && len(t.addrs) == 0:
		return nil, &net.DNSError{Err: "no such host", Name: t.host, IsNotFound: true}
	case via == nil:
		return d.dialAny(ctx, t.addrs, strconv.Itoa(int(t.port)))
	case via.Scheme != "http" && via.Scheme != "https":
		socks, err := proxy.FromURL(via, nil)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", t.String())
	}
	conn, err := p.dialProxy(ctx, via)
	if err == nil {
		conn, err = connect(conn, via.User, t.String())
	}
	if err != nil {
		return nil, fmt.Errorf("the proxy at %s: %w", via.Host, err)
	}
	return conn, nil
}

func (p *Proxy) dialProxy(ctx context.Context, via *url.URL) (net.Conn, error) {
	conn, err := p.opts.Dialer.dial(ctx, "tcp", HostPort(via))
	if err == nil && via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: via.Hostname(), RootCAs: p.opts.Roots()})
	}
	return conn, err
}

// transport returns one that reaches t alone, once t is resolved.
func (p *Proxy) transport(t *target, scheme string) *http.Transport {
	transport := newTransport(func(ctx context.Context, _, _ string) (net.Conn, error) { return p.dial(ctx, t, scheme) })
	transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 2 << 20, MaxReadFrameSize: 64 << 10}
	if scheme == "https" {
		transport.TLSClientConfig = p.clientConfig(t)
		return transport
	}
	// Proxies take plain HTTP as requests, and often refuse a tunnel for it.
	plain := func() *url.URL {
		if via, _ := p.upstream(t, scheme); via != nil && via.Scheme == "http" {
			return via
		}
		return nil
	}
	transport.Proxy = func(*http.Request) (*url.URL, error) { return plain(), nil }
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		if via := plain(); via != nil {
			return p.dialProxy(ctx, via)
		}
		return p.dial(ctx, t, scheme)
	}
	return transport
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
	return &bufferedConn{conn, reader}, conn.SetDeadline(time.Time{})
}
