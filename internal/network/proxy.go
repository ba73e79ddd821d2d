package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"sync"
	"time"
)

// ProxyOptions configure Serve.
type ProxyOptions struct {
	// An entry of the hosts reaches a private address only if it is localhost or
	// that very address, with a port.
	Rules Rules
	// Dialer's AllowPrivate is replaced by those entries.
	Dialer Dialer
	// Refused, if set, is told of each refusal, with the message that the client
	// got. Most clients hide the body of a failed CONNECT. It may be called
	// concurrently.
	Refused func(hostport, message string)
}

// Serve runs an HTTP proxy, CONNECT included, that reaches the allowed hosts
// and no others. It returns once ln is closed, and ends its connections then.
func Serve(ln net.Listener, o ProxyOptions) {
	o.Dialer.AllowPrivate = nil
	for _, entry := range o.Rules.Hosts {
		host, _ := split(entry)
		if _, err := netip.ParseAddr(host); err == nil || isLocalhost(host) {
			o.Dialer.AllowPrivate = append(o.Dialer.AllowPrivate, entry)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	transport := o.Dialer.Transport(nil)
	defer transport.CloseIdleConnections()

	quiet := log.New(io.Discard, "", 0)
	p := &proxy{ProxyOptions: o, ctx: ctx}
	p.forward = &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		// The query goes on as the client wrote it, even where Go would not parse it.
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) { p.fail(w, HostPort(r.URL), err) },
	}
	server := &http.Server{
		Handler: p, ErrorLog: quiet, ReadHeaderTimeout: time.Minute, MaxHeaderBytes: 256 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	defer server.Close()
	_ = server.Serve(ln) // its only errors are the listener's
}

type proxy struct {
	ProxyOptions
	ctx     context.Context
	forward *httputil.ReverseProxy
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tunnel := r.Method == http.MethodConnect && r.URL.Port() != ""
	if !tunnel && r.URL.Scheme != "http" && r.URL.Scheme != "https" {
		http.Error(w, "belay: this is the allowlist proxy; it takes CONNECT host:port or an absolute http URL", http.StatusBadRequest)
		return
	}
	target := HostPort(r.URL)
	switch err := p.Rules.Authorize("a command", target); {
	case err != nil:
		p.refuse(w, target, err.Error())
	case tunnel:
		p.connect(w, target)
	default:
		p.forward.ServeHTTP(w, r)
	}
}

func (p *proxy) refuse(w http.ResponseWriter, target, message string) {
	if p.Refused != nil {
		p.Refused(target, message)
	}
	http.Error(w, "belay: "+message, http.StatusForbidden)
}

func (p *proxy) fail(w http.ResponseWriter, target string, err error) {
	var refusal *AddressError
	if errors.As(err, &refusal) {
		p.refuse(w, target, refusal.Error()+". To reach such an address, [sandbox] allow_hosts must name it with its port, as in \"127.0.0.1:8080\"")
		return
	}
	http.Error(w, fmt.Sprintf("belay: cannot reach %s: %v", target, err), http.StatusBadGateway)
}

func (p *proxy) connect(w http.ResponseWriter, target string) {
	// Not the request's context: that ends when a client closes its sending half.
	far, err := p.Dialer.tunnel(p.ctx, target)
	if err != nil {
		p.fail(w, target, err)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	if _, err := io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		join(p.ctx, bufferedConn{near, buffered.Reader}, far)
	}
}

// Forward joins each connection of ln to hostport, until ln is closed.
func Forward(ln net.Listener, hostport string) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	dialer := Dialer{AllowPrivate: []string{hostport}}
	for {
		near, err := ln.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			if far, err := dialer.DialContext(ctx, "tcp", hostport); err == nil {
				defer far.Close()
				join(ctx, near, far)
			}
		}()
	}
}

// join copies both ways, until both directions or ctx have ended.
func join(ctx context.Context, near, far net.Conn) {
	defer context.AfterFunc(ctx, func() { near.Close(); far.Close() })()
	var sending sync.WaitGroup
	sending.Go(func() { relay(far, near) })
	relay(near, far)
	sending.Wait()
}

// relay copies one direction of a tunnel and passes its end on.
func relay(to net.Conn, from io.Reader) {
	if _, err := io.Copy(to, from); err != nil {
		to.Close()
		return
	}
	_ = closeWrite(to) // the other direction reports a broken connection
}
