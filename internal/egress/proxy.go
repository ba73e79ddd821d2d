package egress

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
	"time"
)

// ProxyOptions configure Serve.
type ProxyOptions struct {
	// AllowHosts is the allow list, as for Allowed. An entry reaches an address
	// that is not public only if it is localhost or that very address, with a port.
	AllowHosts []string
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
	for _, entry := range o.AllowHosts {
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
	switch target := HostPort(r.URL); {
	case !Allowed(p.AllowHosts, target):
		p.refuse(w, target, NotAllowed(target))
	case tunnel:
		p.connect(w, target)
	default:
		p.forward.ServeHTTP(w, r)
	}
}

// NotAllowed says that the allow list lacks hostport, and how to add it.
func NotAllowed(hostport string) string {
	entry, port := split(hostport)
	if _, err := netip.ParseAddr(entry); err == nil || isLocalhost(entry) {
		entry = net.JoinHostPort(entry, port)
	}
	return fmt.Sprintf("%s is not on the network allowlist. To allow it, add %q to [sandbox] allow_hosts, or pass --allow-host %s", hostport, entry, entry)
}

func (p *proxy) refuse(w http.ResponseWriter, target, message string) {
	if p.Refused != nil {
		p.Refused(target, message)
	}
	http.Error(w, "belay: "+message, http.StatusForbidden)
}

func (p *proxy) fail(w http.ResponseWriter, target string, err error) {
	var refusal *Refusal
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
	defer context.AfterFunc(p.ctx, func() { near.Close(); far.Close() })()

	if _, err := io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		relay(far, io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), near))
	}()
	relay(near, far)
	<-done
}

// relay copies one direction of a tunnel and passes its end on.
func relay(to net.Conn, from io.Reader) {
	if _, err := io.Copy(to, from); err != nil {
		to.Close()
		return
	}
	_ = closeWrite(to) // the other direction reports a broken connection
}
