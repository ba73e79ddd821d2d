package network

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"belay/internal/testenv"
)

// An internet is a proxy in a world where one pair of servers answers at every
// address, so that a missing guard shows as something that arrived.
type internet struct {
	*world
	t       testing.TB
	proxy   *Proxy
	command *Command
	roots   *x509.CertPool // the servers' authority and the proxy's
	handler http.HandlerFunc

	state     sync.Mutex
	rules     Rules
	mirrors   []string
	arrived   []string
	questions []Question
}

const ownPort = 3000

func newInternet(t testing.TB, mode Mode, hosts ...string) *internet {
	n := &internet{t: t, rules: Rules{mode, hosts}, roots: x509.NewCertPool(), world: &world{routes: map[string]string{}, names: map[string]string{
		"a.test": "203.0.113.5", "b.test": "203.0.113.5", "c.test": "203.0.113.6", "inside.test": "10.0.0.1",
		"link.test": "169.254.7.7", "rebind.test": "127.0.0.1", "mixed.test": "203.0.113.6 127.0.0.1",
	}}}
	site := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n.handler != nil {
			n.handler(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		n.arrive(fmt.Sprintf("%s %s%s %v %s", r.Method, r.Host, r.RequestURI, r.Header, body))
		fmt.Fprint(w, "served")
	})
	ca, err := newAuthority()
	testenv.Must(t, err)
	plain, secure := httptest.NewServer(site), httptest.NewUnstartedServer(site)
	secure.Config.ErrorLog, secure.EnableHTTP2 = quiet(), true
	secure.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: func(h *tls.ClientHelloInfo) (*tls.Certificate, error) { return ca.issue(h.ServerName) }}
	secure.StartTLS()
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	raw := listen(t)
	go func() {
		for conn, err := raw.Accept(); err == nil; conn, err = raw.Accept() {
			fmt.Fprint(conn, "hello")
			data, _ := io.ReadAll(conn)
			n.arrive(string(data))
			conn.Close()
		}
	}()
	for _, addr := range strings.Fields("203.0.113.5 203.0.113.6 10.0.0.1 169.254.7.7 127.0.0.1") {
		for port, server := range map[int]net.Listener{80: plain.Listener, ownPort: plain.Listener, 443: secure.Listener, 7000: raw} {
			n.routes[fmt.Sprintf("%s:%d", addr, port)] = server.Addr().String()
		}
	}
	upstream := x509.NewCertPool()
	upstream.AddCert(ca.root)
	n.proxy, err = NewProxy(Options{
		Dialer: *n.dialer(), Roots: func() *x509.CertPool { return upstream }, Serves: func(at netip.AddrPort) bool { return at == netip.AddrPortFrom(localhost(), ownPort) },
		Rules:   func() Rules { n.state.Lock(); defer n.state.Unlock(); return n.rules },
		Mirrors: func() []string { return n.mirrors },
	})
	testenv.Must(t, err)
	n.roots.AddCert(ca.root)
	n.roots.AddCert(n.proxy.Root())
	n.begin(Asker{})
	return n
}

func listen(t testing.TB) net.Listener {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	t.Cleanup(func() { ln.Close() })
	return ln
}

func (n *internet) begin(a Asker) { n.command = n.proxy.Begin(1, a) }

// answering starts a command whose questions all get this answer.
func (n *internet) answering(answer error, credentials ...Credential) {
	n.begin(Asker{Credentials: credentials, Ask: func(_ context.Context, q Question) error {
		n.state.Lock()
		defer n.state.Unlock()
		n.questions = append(n.questions, q)
		return answer
	}})
}

func (n *internet) asked() []Question {
	n.state.Lock()
	defer n.state.Unlock()
	return n.questions
}

func (n *internet) arrive(text string) {
	n.state.Lock()
	defer n.state.Unlock()
	n.arrived = append(n.arrived, text)
}

// take returns what has arrived since the last call.
func (n *internet) take() string {
	n.state.Lock()
	defer n.state.Unlock()
	all := strings.Join(n.arrived, "\n")
	n.arrived = nil
	return all
}

func (n *internet) query(name string, kind dnsmessage.Type) (reply dnsmessage.Message) {
	query := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name + "."), Type: kind, Class: dnsmessage.ClassINET}}}
	packed, err := query.Pack()
	testenv.Must(n.t, err)
	testenv.Must(n.t, reply.Unpack(n.proxy.answer(n.t.Context(), packed, maxDatagram)))
	return reply
}

// connect does what a sandboxed program and the sandbox do: it looks the name up at
// the proxy, and hands the proxy the far end of a connection.
func (n *internet) connect(_ context.Context, _, hostport string) (net.Conn, error) {
	host, port := split(hostport)
	if isName(host) {
		reply := n.query(host, dnsmessage.TypeA)
		if len(reply.Answers) == 0 {
			return nil, fmt.Errorf("no address for %s", host)
		}
		host = netip.AddrFrom4(reply.Answers[0].Body.(*dnsmessage.AResource).A).String()
	}
	serve, err := n.proxy.Connect(n.t.Context(), 1, netip.MustParseAddrPort(net.JoinHostPort(host, port)))
	if err != nil {
		return nil, err
	}
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer ln.Close()
	near, err := net.Dial("tcp", ln.Addr().String())
	if err != nil {
		return nil, err
	}
	n.t.Cleanup(func() { near.Close() })
	far, err := ln.Accept()
	if err == nil {
		go serve(far)
	}
	return near, err
}

func (n *internet) dial(hostport string) net.Conn {
	conn, err := n.connect(n.t.Context(), "tcp", hostport)
	testenv.Must(n.t, err)
	return conn
}

// clients are the ways in which a program can come: straight or by the proxy
// variables, with HTTP/1.1 or HTTP/2.
func (n *internet) clients() map[string]*http.Client {
	clients := map[string]*http.Client{}
	for _, name := range []string{"direct", "direct h2", "proxied", "proxied h2"} {
		transport := &http.Transport{DialContext: n.connect, TLSClientConfig: &tls.Config{RootCAs: n.roots}, ForceAttemptHTTP2: strings.HasSuffix(name, "h2")}
		if strings.HasPrefix(name, "proxied") {
			transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: Address().String()})
		}
		clients[name] = &http.Client{Transport: transport}
	}
	return clients
}

// send makes a request such as "POST https://a.test/ body", with headers as
// "Name: value", and returns the reply's text or the error's.
func (n *internet) send(client *http.Client, request string, headers ...string) string {
	words := append(strings.SplitN(request, " ", 3), "")
	req, err := http.NewRequestWithContext(n.t.Context(), words[0], words[1], strings.NewReader(words[2]))
	testenv.Must(n.t, err)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			req.Host = value
		} else {
			req.Header.Set(name, value)
		}
	}
	resp, err := client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return string(body) + resp.Header.Get("Echo")
}

func (n *internet) do(request string, headers ...string) string {
	return n.send(n.clients()["direct"], request, headers...)
}

// want checks that a request is served, if note is "", or else that nothing arrives
// and the command is told why.
func (n *internet) want(note, request string, headers ...string) {
	n.t.Helper()
	for name, client := range n.clients() {
		reply := n.send(client, request, headers...)
		arrived, notes := n.take(), fmt.Sprint(n.command.Notes())
		if note == "" && (arrived == "" || notes != "[]") || note != "" && (arrived != "" || !strings.Contains(notes, note)) {
			n.t.Errorf("%.80s, %s: the reply is %q, %.200q arrived, and the notes are %s", request, name, reply, arrived, notes)
		}
	}
}
