package network

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

const maxHeader = 64 << 10

// An exchange serves the HTTP requests of one connection.
type exchange struct {
	*stream
	// guess is where the connection leads. It is nil if the client chose belay's proxy.
	guess  *target
	secure bool
	// Each request holds busy for reading, also one that has taken the connection over.
	busy sync.RWMutex

	mu    sync.Mutex
	route *route // of the last request
}

// A route is a target with the connections to it.
type route struct {
	*target
	scheme    string
	transport *http.Transport
}

// serveHTTP returns when the client has gone. secure says that near was TLS.
func (s *stream) serveHTTP(near net.Conn, guess *target, secure bool) {
	e := &exchange{stream: s, guess: guess, secure: secure}
	ln := &oneConn{conn: near, done: make(chan struct{})}
	server := &http.Server{
		Handler: e, ErrorLog: quiet(), ReadHeaderTimeout: s.proxy.patience, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxHeader,
		DisableGeneralOptionsHandler: true,
		Protocols:                    new(http.Protocols),
		HTTP2:                        &http.HTTP2Config{MaxConcurrentStreams: 100, MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: 256 << 10},
		BaseContext:                  func(net.Listener) context.Context { return s.ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				ln.Close()
			}
		},
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true) // TLS has already been taken off
	_ = server.Serve(ln)                       // its only error is the end of ln
	e.busy.Lock()
	defer e.busy.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.route != nil {
		e.route.transport.CloseIdleConnections()
	}
}

func quiet() *log.Logger { return log.New(io.Discard, "", 0) }

func (e *exchange) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.busy.RLock()
	defer e.busy.RUnlock()
	if r.Method == http.MethodConnect {
		e.connect(w, r)
		return
	}
	route, err := e.routeOf(r)
	if err == nil {
		err = e.admit(w, r, route)
	}
	if e.decided(); err != nil {
		e.fail(w, r, err)
		return
	}
	if !fetches(r) {
		e.proxy.sending(route.target)
	}
	e.forward(w, r, route)
}

// admit returns nil once r may leave.
func (e *exchange) admit(w http.ResponseWriter, r *http.Request, route *route) error {
	// Java and curl offer this on every plain request, and do as well without.
	if strings.EqualFold(r.Header.Get("Upgrade"), "h2c") {
		r.Header.Del("Upgrade")
	}
	r.URL.Scheme, r.URL.Host, r.URL.User = route.scheme, route.String(), nil
	a := act{what: describe(r)}
	if err := e.bind(r, route); err != nil {
		return err
	}
	if e.trustsUnasked(route.target) {
		return nil
	}
	if postsToFetch(r) {
		select {
		case e.proxy.bodies <- struct{}{}:
			defer func() { <-e.proxy.bodies }()
		case <-r.Context().Done():
			return r.Context().Err()
		}
	}
	a.read = e.asRead(w, r)
	return e.authorize(r.Context(), route.target, a)
}

// routeOf returns where r leads. Its Host header must agree with the connection.
func (e *exchange) routeOf(r *http.Request) (*route, error) {
	var t *target
	var err error
	scheme := "http"
	switch {
	case e.secure:
		t, scheme = e.guess, "https"
		if host, _ := split(r.Host); host != t.host && host != "" && !e.trustsLocal(t) {
			return nil, e.mismatch(t, host)
		}
	case r.URL.IsAbs() && (r.URL.Scheme == "http" || r.URL.Scheme == "https") && !e.trustsLocal(e.guess):
		scheme = r.URL.Scheme
		t, err = e.proxied(r, HostPort(r.URL))
	case e.guess == nil || r.URL.Opaque != "":
		err = &badRequest{"this is belay's proxy; it takes CONNECT host:port or an absolute http URL"}
	default:
		t, err = e.named(r.Context(), e.guess, r.Host)
	}
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if old := e.route; old != nil && old.String() == t.String() && old.scheme == scheme {
		return old, nil
	} else if old != nil {
		old.transport.CloseIdleConnections()
	}
	e.route = &route{t, scheme, e.proxy.transport(t, scheme)}
	return e.route, nil
}

// trustsLocal reports whether t is a service of this machine that may get anything.
func (e *exchange) trustsLocal(t *target) bool {
	return t != nil && zoneOf(e.asked.Addr()) == loopback && !e.bound(t) && e.trustsUnasked(t)
}

// proxied returns the target of a request that is addressed to a proxy. Besides
// belay's own, that may be one in the user's tool settings: belay then applies its
// rules to the request, and sends it on through that proxy.
func (e *exchange) proxied(r *http.Request, hostport string) (*target, error) {
	host, port := split(hostport)
	number, err := strconv.ParseUint(port, 10, 16)
	if _, notLiteral := netip.ParseAddr(host); err != nil || notLiteral != nil && !isName(host) {
		return nil, &badRequest{fmt.Sprintf("%.80q is neither a host name nor an address in its usual form, with a port", hostport)}
	}
	t := &target{host: host, port: uint16(number)}
	if via := e.guess; via != nil {
		if err := e.locate(r.Context(), via, "a connection"); err != nil {
			return nil, err
		}
		if e.proxy.isOwn(via) {
			return nil, &badRequest{fmt.Sprintf("%s is a command's own server, so belay sends nothing through it; connect to it directly", via)}
		}
		if via.zone == linkLocal || !e.proxy.isMirror(via) {
			if err := e.authorize(r.Context(), via, act{what: "a proxy request"}); err != nil {
				return nil, err
			}
		}
		t.via = &url.URL{Scheme: "http", Host: via.String()}
		if len(via.addrs) > 0 {
			t.via.Host = via.on(via.addrs[0].String())
		}
		login := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
		if user, password, ok := login.BasicAuth(); ok {
			t.via.User = url.UserPassword(user, password)
		}
	}
	return t, nil
}

// connect opens a tunnel to the proxy itself, which then looks at what comes through.
func (e *exchange) connect(w http.ResponseWriter, r *http.Request) {
	const what = "a connection"
	var t *target
	var err error
	if e.secure || r.ProtoMajor != 1 || !e.asked.IsValid() && e.guess != nil {
		err = &badRequest{"a tunnel inside a tunnel is refused"}
	} else {
		t, err = e.proxied(r, r.Host)
	}
	// Not the request's context: that ends when a client closes its sending half.
	if err == nil {
		err = e.locate(e.ctx, t, what)
	}
	if err == nil && !e.mayRead(t) {
		err = e.authorize(e.ctx, t, act{what: what})
	}
	if err != nil {
		e.decided()
		e.fail(w, r, err)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		ahead := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
		inner := &stream{Command: e.Command, ctx: e.ctx, decided: e.decided, wantsProxy: true}
		inner.inspect(&bufferedConn{conn, bufio.NewReader(io.MultiReader(ahead, conn))}, t)
	}
}

// forward sends an admitted request on, and streams the reply back.
func (e *exchange) forward(w http.ResponseWriter, r *http.Request, route *route) {
	secrets := e.credentialsFor(route)
	w.Header()["Content-Type"] = nil // or the server would guess one
	(&httputil.ReverseProxy{
		Transport: route.transport, ErrorLog: quiet(), ErrorHandler: e.fail,
		Rewrite: func(r *httputil.ProxyRequest) {
			// The query goes on as the client wrote it, even where Go would not parse it.
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			secrets.insert(r.Out)
		},
		ModifyResponse: func(resp *http.Response) error {
			err := secrets.conceal(resp)
			// A server on this machine may be a command's, and would put what it likes in the address.
			if next, missing := resp.Location(); missing == nil && resp.StatusCode/100 == 3 && route.zone != loopback {
				e.proxy.budget.redirected(next)
			}
			return err
		},
	}).ServeHTTP(w, r)
}

// fail answers in place of the server.
func (e *exchange) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusForbidden
	_, refused := errors.AsType[*Refusal](err)
	if _, bad := errors.AsType[*badRequest](err); !refused && !bad {
		status, err = http.StatusBadGateway, fmt.Errorf("cannot reach %s: %w", cmp.Or(r.URL.Host, r.Host), err)
	}
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		_ = e.note(fmt.Errorf("%w. belay verifies every server; the user can add its CA to SSL_CERT_FILE, or allow the host", err))
	}
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close") // or the server would read the body first
	}
	http.Error(w, "belay: "+err.Error(), status)
}

// A oneConn is a listener that has one connection.
type oneConn struct {
	conn  net.Conn
	taken bool
	once  sync.Once
	done  chan struct{}
}

func (l *oneConn) Accept() (net.Conn, error) {
	if !l.taken {
		l.taken = true
		return l.conn, nil
	}
	<-l.done
	return nil, net.ErrClosed
}

func (l *oneConn) Close() error {
	l.once.Do(func() { close(l.done) })
	return nil
}

func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }
