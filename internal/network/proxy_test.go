package network

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"

	"belay/internal/testenv"
)

const served = ""

func TestReadsRunAndTheRestNeedsAPerson(t *testing.T) {
	n := newInternet(t, Guarded)
	for _, site := range []string{"http://a.test", "https://a.test"} {
		for _, read := range []string{"GET %s/x?a;b", "HEAD %s/x", "POST %s/r.git/git-upload-pack want", "POST %s/-/npm/v1/security/advisories/bulk {}"} {
			n.want(served, fmt.Sprintf(read, site))
		}
		for _, other := range []string{"POST %s/ x", "PUT %s/ x", "DELETE %s/", "GET %s/ body", "POST %s/r.git/git-receive-pack x", "POST %s/?/git-upload-pack x"} {
			n.want("`belay allow --host a.test`", fmt.Sprintf(other, site))
		}
		n.want("--host a.test", "GET "+site, "X-HTTP-Method-Override: DELETE")
		n.want("WebSocket", "GET "+site, "Connection: Upgrade", "Upgrade: websocket")
	}
	n.want(served, "GET http://203.0.113.5/")
	n.want(served, "POST http://localhost:3000/ x")
	n.want("private network", "GET http://inside.test/")
	n.want("private network", "GET https://inside.test/")
	n.want("--host 10.0.0.1:80", "GET http://10.0.0.1/")
	n.want("--host localhost:80", "GET http://127.0.0.1/")
	n.want("--host 169.254.7.7:80", "GET http://link.test/")
}

func TestWhatAnAllowedHostOpens(t *testing.T) {
	n := newInternet(t, Guarded, "a.test", "inside.test", "link.test", "rebind.test", "mixed.test")
	n.want(served, "POST https://a.test/ x")
	n.want(served, "POST http://inside.test/ x")
	n.want("--host b.test", "POST https://b.test/ x") // it has the address of a.test
	// Whoever owns a name can point it at this machine, or at a cloud's credentials.
	n.want("link-local", "GET http://link.test/")
	n.want("--host localhost:80", "GET http://rebind.test/")

	n = newInternet(t, Guarded, "localhost:80", "169.254.7.7")
	n.want(served, "POST http://127.0.0.1/ x")
	n.want(served, "GET http://169.254.7.7/")
	n.want("--host localhost:443", "GET https://localhost/")
}

func TestANameOnLoopbackLeadsNowhereElse(t *testing.T) {
	n := newInternet(t, Guarded)
	n.send(n.clients()["proxied"], "POST http://mixed.test:3000/ x")
	if got := fmt.Sprint(n.dialled); got != "[127.0.0.1:3000]" {
		t.Errorf("dialled %s", got)
	}
}

func TestAnAllowedHostIsTunnelledUntouched(t *testing.T) {
	n := newInternet(t, Guarded, "a.test")
	for host, untouched := range map[string]bool{"a.test": true, "b.test": false} {
		resp, err := n.clients()["direct"].Get("https://" + host)
		testenv.Must(t, err)
		resp.Body.Close()
		if own := resp.TLS.VerifiedChains[0][1].Equal(n.proxy.Root()); own == untouched {
			t.Errorf("%s: the proxy's certificate was shown: %t", host, own)
		}
	}
}

func TestAMirrorMayBeReadFrom(t *testing.T) {
	n := newInternet(t, Guarded)
	n.mirrors = []string{"inside.test:443", "localhost:80", "link.test:80"}
	n.want(served, "GET https://inside.test/")
	n.want(served, "GET http://127.0.0.1/")
	n.want("--host inside.test", "PUT https://inside.test/ x")
	n.want("--host inside.test", "GET http://inside.test/")
	n.want("link-local", "GET http://link.test/")
}

func TestACommandsOwnHosts(t *testing.T) {
	n := newInternet(t, Guarded)
	n.begin(Asker{Hosts: []string{"a.test"}})
	n.want(served, "POST https://a.test/ x")
	n.want("--host c.test", "POST https://c.test/ x")
	n.begin(Asker{Hosts: []string{AnyHost}})
	n.want(served, "POST https://inside.test/ x")
	n.want("link-local", "GET http://link.test/")
	n.want("this machine", "GET http://localhost/")
	n.begin(Asker{})
	n.want("--host a.test", "POST https://a.test/ x")
}

func TestAllowlist(t *testing.T) {
	n := newInternet(t, Allowlist, "a.test", "inside.test")
	n.begin(Asker{Hosts: []string{AnyHost, "c.test"}})
	for _, scheme := range []string{"http", "https"} {
		n.want("allowlist", "GET "+scheme+"://c.test/")
		n.want("allowlist", "GET "+scheme+"://203.0.113.6/")
	}
	if n.resolved > 0 {
		t.Error("a name that is not listed was looked up")
	}
	n.want(served, "POST https://a.test/ x")
	n.want(served, "GET https://inside.test/")
	n.answering(nil)
	n.want(served, "GET https://c.test/")
}

func TestOtherProtocols(t *testing.T) {
	for _, allowed := range []string{"a.test:7000", "a.test:443"} {
		n := newInternet(t, Guarded, allowed)
		conn := n.dial("a.test:7000")
		fmt.Fprint(conn, "SSH-2.0-x")
		testenv.Must(t, closeWrite(conn))
		reply, _ := io.ReadAll(conn)
		arrived, notes := n.take(), fmt.Sprint(n.command.Notes())
		if open := allowed == "a.test:7000"; open != (string(reply)+arrived == "helloSSH-2.0-x") || open == strings.Contains(notes, "--host a.test:7000") {
			t.Errorf("with %s allowed: the reply is %q, %q arrived, and the notes are %s", allowed, reply, arrived, notes)
		}
	}
}

func TestADatabaseThatSpeaksFirstCostsOneQuestion(t *testing.T) {
	n := newInternet(t, Guarded)
	n.answering(nil)
	for range 3 {
		conn := n.dial("localhost:7000")
		_, err := io.ReadFull(conn, make([]byte, len("hello")))
		testenv.Must(t, errors.Join(err, conn.Close()))
	}
	if asked := n.asked(); len(asked) != 1 || asked[0].Host != "localhost:7000" {
		t.Errorf("asked %v", asked)
	}
}

func TestAQuestionHoldsItsRequests(t *testing.T) {
	for _, answer := range []error{nil, errors.New("The user refused.")} {
		n := newInternet(t, Guarded)
		questions, answers := make(chan Question, 9), make(chan error, 9)
		n.begin(Asker{Ask: func(_ context.Context, q Question) error { questions <- q; return <-answers }})
		var clients sync.WaitGroup
		for range 5 {
			clients.Go(func() { n.do("PUT https://a.test/ " + strings.Repeat("x", 2048)) })
		}
		if q := <-questions; q.What != "PUT of 2 KiB to a.test:443" || q.Host != "a.test" {
			t.Errorf("asked %+v", q)
		}
		if n.do("GET https://c.test/") != "served" || strings.Contains(n.take(), "PUT") {
			t.Error("while the question was open, a read waited or an upload left")
		}
		for range 5 {
			answers <- answer
		}
		clients.Wait()
		if sent := strings.Count(n.take(), "PUT"); len(questions) > 0 || (sent == 5) != (answer == nil) || (sent == 0) != (answer != nil) {
			t.Errorf("after %v, %d were sent and %d more questions asked", answer, sent, len(questions))
		}
		n.begin(Asker{})
		n.want("--host a.test", "PUT https://a.test/ x")
	}
}

func TestAQuestionEndsWithItsCommand(t *testing.T) {
	n := newInternet(t, Guarded)
	n.begin(Asker{Ask: func(ctx context.Context, _ Question) error { n.command.End(); <-ctx.Done(); return ctx.Err() }})
	if reply := n.do("PUT https://a.test/ x"); !strings.Contains(reply, "belay allow") || n.take() != "" {
		t.Errorf("the reply is %q", reply)
	}
}

func noise(n int) string {
	data := make([]byte, n)
	rand.Read(data)
	return fmt.Sprintf("%x", data)
}

func TestReadsCarryOutOnlySoMuch(t *testing.T) {
	for name, request := range map[string]func(string) []string{
		"address": func(s string) []string { return []string{"GET https://a.test/" + s} },
		"header":  func(s string) []string { return []string{"GET https://a.test/", "X-A: " + s} },
		"agent":   func(s string) []string { return []string{"GET https://a.test/", "User-Agent: " + s} },
		"body":    func(s string) []string { return []string{"POST https://a.test/git-upload-pack " + s} },
	} {
		t.Run(name, func(t *testing.T) {
			n := newInternet(t, Guarded, "c.test")
			client, left := n.clients()["direct"], 0
			for range 40 {
				if r := request(noise(4 << 10)); n.send(client, r[0], r[1:]...) == "served" {
					left += 4 << 10
				}
			}
			if left > Budget || left < Budget*3/4 || !strings.Contains(fmt.Sprint(n.command.Notes()), "128 KiB") {
				t.Errorf("%d bytes left", left)
			}
			n.take()
			n.want(served, "GET https://c.test/"+noise(8<<10))
			n.answering(nil)
			n.want(served, "GET https://a.test/"+noise(8<<10))
			if len(n.asked()) != 1 || n.proxy.Spent() > 10<<10 {
				t.Errorf("asked %v, and %d is spent", n.asked(), n.proxy.Spent())
			}
			n.begin(Asker{})
			n.want("sends data", "POST https://a.test/git-upload-pack "+noise(Budget+1))
			n.want(served, "GET https://a.test/")
		})
	}
}

func TestAGzipHeaderCarriesNothing(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	w.Comment = "hidden"
	fmt.Fprint(w, "want")
	testenv.Must(t, w.Close())
	n := newInternet(t, Guarded)
	n.handler = func(w http.ResponseWriter, r *http.Request) {
		if body, err := gzip.NewReader(r.Body); err == nil {
			content, _ := io.ReadAll(body)
			fmt.Fprint(w, body.Comment, string(content))
		}
	}
	if got := n.do("POST https://a.test/git-upload-pack "+packed.String(), "Content-Encoding: gzip"); got != "want" {
		t.Errorf("the server got %q", got)
	}
}

func TestARedirectsAddressIsFreeOnce(t *testing.T) {
	n, signed := newInternet(t, Guarded), "https://c.test/"+noise(2000)
	n.handler = func(w http.ResponseWriter, r *http.Request) {
		if r.Host == "a.test" {
			http.Redirect(w, r, signed, http.StatusFound)
		}
	}
	n.do("GET https://a.test/")
	first := n.proxy.Spent()
	if n.do("GET " + signed); first > 500 || n.proxy.Spent() < 2000 {
		t.Errorf("%d was spent on following it, and %d after asking again", first, n.proxy.Spent())
	}
}

func TestARedirectFromTheSessionsOwnServerIsCharged(t *testing.T) {
	n := newInternet(t, Guarded)
	n.handler = func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "c.test" {
			http.Redirect(w, r, "https://c.test/"+noise(2000), http.StatusFound)
		}
	}
	n.send(n.clients()["proxied"], fmt.Sprintf("GET http://127.0.0.1:%d/", ownPort))
	if spent := n.proxy.Spent(); spent < 2000 {
		t.Errorf("%d was spent on following it", spent)
	}
}

// It would see a token that may go without TLS, and could answer in any server's name.
func TestTheSessionsOwnServerIsNoProxyForBelay(t *testing.T) {
	for _, own := range []bool{true, false} {
		n := newInternet(t, Guarded)
		n.proxy.opts.Serves = func(netip.AddrPort) bool { return own }
		n.rules.Hosts = []string{"localhost:80"}
		conn := n.dial(Address().String())
		fmt.Fprint(conn, "CONNECT 127.0.0.1:80 HTTP/1.1\r\nHost: 127.0.0.1:80\r\n\r\n")
		fmt.Fprint(conn, "GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n")
		if reply, _ := io.ReadAll(conn); own == (n.take() != "") {
			t.Errorf("own is %v, and the reply is %s", own, reply)
		}
	}
}

func TestFetchSharesTheBudget(t *testing.T) {
	n := newInternet(t, Guarded)
	var err error
	for i := 0; err == nil && i < 100; i++ {
		err = n.proxy.Fetch(t.Context(), &url.URL{Scheme: "https", Host: "a.test", Path: noise(2000)}, nil)
	}
	if _, refused := errors.AsType[*Refusal](err); !refused {
		t.Errorf("got %v", err)
	}
	n.want("128 KiB", "GET https://a.test/"+noise(4000))
}

func TestBehindTheUsersProxy(t *testing.T) {
	// A second belay stands in for the company's proxy.
	company := newInternet(t, Allowlist, "*.test")
	company.names["far.test"] = "203.0.113.6"
	ln := listen(t)
	go company.proxy.Serve(ln, Address())

	n := newInternet(t, Guarded)
	n.names["proxy.test"], n.routes["proxy.test:3128"], n.routes["10.0.0.2:3128"] = "10.0.0.2", ln.Addr().String(), ln.Addr().String()
	n.proxy.opts.Roots, n.mirrors = company.proxy.opts.Roots, []string{"proxy.test:3128"}
	check := func(client *http.Client) {
		t.Helper()
		for _, scheme := range []string{"http", "https"} {
			if reply := n.send(client, "GET "+scheme+"://far.test/"); reply != "served" {
				t.Errorf("%s: a name that only the proxy knows gave %q", scheme, reply)
			}
			company.take()
			n.send(client, "POST "+scheme+"://far.test/ x")
			n.send(client, "GET "+scheme+"://inside.test/")
			if arrived := company.take(); arrived != "" {
				t.Errorf("%s arrived", arrived)
			}
		}
	}
	// The proxy is in a tool's settings.
	client := n.clients()["direct"]
	client.Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test:3128"})
	check(client)

	// The proxy is in belay's environment.
	n.proxy.opts.Dialer.Proxy = ProxyFromEnv(func(name string) string {
		return map[string]string{"http_proxy": "proxy.test:3128", "HTTPS_PROXY": "http://proxy.test:3128"}[name]
	})
	for _, client := range n.clients() {
		check(client)
	}
}

func TestZones(t *testing.T) {
	for want, list := range map[zone]string{
		public:    "1.1.1.1 203.0.113.5 198.18.0.1 2606:4700::1111 64:ff9b::101:101 ::ffff:1.1.1.1",
		private:   "10.0.0.1 100.64.0.1 192.168.0.1 224.0.0.1 240.0.0.1 fc00::1 2002:7f00:1:: 64:ff9b::a00:1 ::ffff:10.0.0.1",
		loopback:  "127.0.0.1 127.9.9.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1",
		linkLocal: "169.254.7.7 fe80::1%x 168.63.129.16 100.100.100.200 fd00:ec2::254 64:ff9b::a9fe:707 ::ffff:169.254.7.7",
	} {
		for addr := range strings.FieldsSeq(list) {
			if got := zoneOf(netip.MustParseAddr(addr)); got != want {
				t.Errorf("%s is in zone %d, not %d", addr, got, want)
			}
		}
	}
}
