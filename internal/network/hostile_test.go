package network

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"belay/internal/testenv"
)

// reply returns all that comes back, once the proxy has closed the connection.
func reply(conn net.Conn) string {
	text, _ := io.ReadAll(conn)
	return string(text)
}

func TestBadRequestsAreCutOff(t *testing.T) {
	const fetch = "POST /git-upload-pack HTTP/1.1\r\nHost: a.test\r\n"
	for name, c := range map[string]struct{ first, forever string }{
		"a huge header":     {"GET / HTTP/1.1\r\nHost: a.test\r\nX: ", "xxxxxxxx"},
		"a slow header":     {"GET / HTTP/1.1\r\nHost: a.test\r\n", ""},
		"a slow body":       {fetch + "Content-Length: 9\r\n\r\nx", ""},
		"an endless fetch":  {fetch + "Transfer-Encoding: chunked\r\n\r\n", "3\r\nxxx\r\n"},
		"an endless upload": {"PUT / HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n", "3\r\nxxx\r\n"},
		"a slow handshake":  {"\x16\x03\x01\x10\x00", ""},
		"a huge handshake":  {"\x16\x03\x01\x10\x00\x01\xff\xff\xff", "xxxxxxxx"},
		"silence":           {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newInternet(t, Guarded)
			if c.forever == "" {
				n.proxy.patience = 50 * time.Millisecond
			}
			conn := n.dial("a.test:80")
			go func() {
				_, err := io.WriteString(conn, c.first)
				for err == nil && c.forever != "" {
					_, err = io.WriteString(conn, strings.Repeat(c.forever, 1000))
				}
			}()
			if text := reply(conn); len(n.dialled) > 0 {
				t.Errorf("dialled %v, and the reply is %q", n.dialled, text)
			}
		})
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	n := newInternet(t, Guarded)
	var open []net.Conn
	for range maxConnections {
		open = append(open, n.dial("a.test:80"))
	}
	testenv.Eventually(t, "a refusal", func() bool {
		_, err := n.proxy.Connect(t.Context(), 1, netip.MustParseAddrPort("203.0.113.5:80"))
		return err != nil
	})
	for _, conn := range open {
		conn.Close()
	}
	testenv.Eventually(t, "a request to work again", func() bool { return n.do("GET http://a.test/") == "served" })
}

func TestANameThatChangesItsAddress(t *testing.T) {
	n := newInternet(t, Guarded)
	conn := n.dial("a.test:80")
	n.mu.Lock()
	n.names["a.test"] = "10.0.0.1"
	n.mu.Unlock()
	n.proxy.names.mu.Lock()
	clear(n.proxy.names.found)
	n.proxy.names.mu.Unlock()
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n")
	if text := reply(conn); !strings.Contains(text, "private network") || len(n.dialled) > 0 {
		t.Errorf("dialled %v, and the reply is %q", n.dialled, text)
	}
}

func TestANameThatDiffersFromTheTarget(t *testing.T) {
	n := newInternet(t, Guarded, "a.test")
	n.want("another host", "GET https://b.test/", "Host: c.test")
	if got := n.do("POST http://a.test/ x", "Host: c.test"); !strings.Contains(got, "another host") {
		t.Errorf("got %q", got)
	}
	for name, works := range map[string]bool{"a.test": true, "c.test": false} {
		tunnel, err := connect(n.dial(Address().String()), nil, "a.test:443")
		testenv.Must(t, err)
		for _, conn := range []net.Conn{n.dial("a.test:443"), tunnel} {
			if err := tls.Client(conn, &tls.Config{ServerName: name, RootCAs: n.roots}).Handshake(); (err == nil) != works {
				t.Errorf("a handshake for %s with a.test: %v", name, err)
			}
		}
	}
	// An allowed name does not open another address.
	conn := n.dial("10.0.0.1:80")
	fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n")
	if text := reply(conn); !strings.Contains(text, "another host") || n.take() != "" {
		t.Errorf("got %q", text)
	}
}

func TestOtherBytesInsideTLS(t *testing.T) {
	n := newInternet(t, Guarded)
	conn := tls.Client(n.dial("a.test:443"), &tls.Config{ServerName: "a.test", RootCAs: n.roots})
	fmt.Fprint(conn, "not http")
	if reply(conn); len(n.dialled) > 0 || !strings.Contains(fmt.Sprint(n.command.Notes()), "not HTTP") {
		t.Errorf("dialled %v", n.dialled)
	}
}

func TestAWebSocketRunsOnceAllowed(t *testing.T) {
	n := newInternet(t, Guarded)
	n.answering(nil)
	n.handler = func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.CopyN(conn, buffered, 4)
	}
	conn := tls.Client(n.dial("a.test:443"), &tls.Config{ServerName: "a.test", RootCAs: n.roots})
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	_, err := conn.Read(make([]byte, 1000))
	testenv.Must(t, err)
	fmt.Fprint(conn, "ping")
	if got, _ := io.ReadAll(io.LimitReader(conn, 4)); string(got) != "ping" || len(n.asked()) != 1 {
		t.Errorf("got %q after %v", got, n.asked())
	}
}

func TestTheServerIsAlwaysVerified(t *testing.T) {
	n := newInternet(t, Guarded)
	n.proxy.opts.Roots = x509.NewCertPool
	n.want("verifies every server", "GET https://a.test/")
}

func TestAClientThatPinsIsToldTheWayOut(t *testing.T) {
	n := newInternet(t, Guarded)
	n.roots = x509.NewCertPool()
	n.want("passed through untouched with `belay allow --host a.test`", "GET https://a.test/")
}

func TestNamesCarryOutOnlySoMuch(t *testing.T) {
	n := newInternet(t, Guarded, "c.test")
	if reply := n.query("none.test", dnsmessage.TypeA); reply.RCode != dnsmessage.RCodeNameError {
		t.Errorf("a name that does not exist gave %v", reply.RCode)
	}
	const each = 90
	for range 3 * Budget / 2 / each {
		if n.query(noise(30)+"."+noise(30)+"."+noise(30)+".test", dnsmessage.TypeA).RCode == dnsmessage.RCodeSuccess {
			break // a placeholder
		}
	}
	if n.resolved*each > Budget {
		t.Errorf("%d names were looked up", n.resolved)
	}
	before := n.resolved
	n.want("128 KiB", "GET https://"+noise(30)+"."+noise(30)+"."+noise(30)+"."+noise(25)+".test/")
	if n.resolved != before {
		t.Error("a name was looked up past the budget")
	}
	n.want(served, "GET https://c.test/")
}

func TestEveryNameServerIsTheProxy(t *testing.T) {
	n := newInternet(t, Guarded)
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer udp.Close()
	go n.proxy.ServeDNS(udp)
	for _, dial := range []func() (net.Conn, error){
		func() (net.Conn, error) { return n.connect(t.Context(), "tcp", "203.0.113.6:53") },
		func() (net.Conn, error) { return net.Dial("udp", udp.LocalAddr().String()) },
	} {
		resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return dial() }}
		if addrs, err := resolver.LookupHost(t.Context(), "A.test."); fmt.Sprint(addrs) != "[203.0.113.5]" || len(n.dialled) > 0 {
			t.Errorf("got %v, %v, and dialled %v", addrs, err, n.dialled)
		}
	}
}

func FuzzConnection(f *testing.F) {
	for _, seed := range []string{"POST / HTTP/1.1\r\nHost: a.test\r\n\r\n", "CONNECT a.test:80 HTTP/1.1\r\n\r\nx", "PUT http://[::1]:80 HTTP/1.0\r\n\r\n", "\x16\x03"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		n := newInternet(t, Allowlist)
		n.proxy.opts.Serves = func(netip.AddrPort) bool { return false }
		for _, to := range []string{"a.test:80", "127.0.0.1:53", Address().String()} {
			conn := n.dial(to)
			fmt.Fprint(conn, input)
			_ = closeWrite(conn)
			reply(conn)
		}
		if len(n.dialled)+n.resolved > 0 {
			t.Errorf("dialled %v and resolved %d", n.dialled, n.resolved)
		}
	})
}

func TestAnOwnServerOpensNoOtherAddressOnItsPort(t *testing.T) {
	n := newInternet(t, Guarded)
	n.want(served, "GET http://localhost:3000/")
	n.want("a service of this machine", "GET http://[::1]:3000/")
	if sent := n.proxy.Sent(); sent != 0 {
		t.Errorf("%d requests count as sent", sent)
	}

	d := &Dialer{Serves: n.proxy.opts.Serves}
	if addrs, err := d.addresses(t.Context(), "localhost:3000"); err != nil || len(addrs) != 1 || addrs[0] != localhost() {
		t.Errorf("localhost leads to %v, %v", addrs, err)
	}
	if addrs, err := d.addresses(t.Context(), "[::1]:3000"); err == nil {
		t.Errorf("the other family leads to %v", addrs)
	}
}

func TestOnlyWhatMayChangeSomethingCountsAsSent(t *testing.T) {
	n := newInternet(t, Guarded, "c.test")
	for _, request := range []string{"GET https://a.test/", "POST https://a.test/git-upload-pack x", "POST https://a.test/ refused", "POST http://c.test/ x"} {
		if n.do(request); (n.proxy.Sent() > 0) != strings.Contains(request, "c.test") {
			t.Errorf("after %s, %d count as sent", request, n.proxy.Sent())
		}
	}
}
