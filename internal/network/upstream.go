package network

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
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

// via returns the user's proxy for u, once the address has been checked as far as it
// can be from here, or nil for a direct connection.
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
	var refusal *AddressError
	if _, err := d.addresses(ctx, HostPort(u)); errors.As(err, &refusal) {
		return nil, err
	}
	return proxy, nil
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
