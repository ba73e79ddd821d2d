package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A world stands in for DNS and the network: nothing is dialled but the test's
// own servers.
type world struct {
	names  map[string]string // a name's addresses, apart by spaces
	routes map[string]string // an address, and the server that answers for it

	mu       sync.Mutex
	resolved int
	dialled  []string
}

func (w *world) dialer(allowPrivate ...string) *Dialer {
	return &Dialer{
		AllowPrivate: allowPrivate,
		Resolve: func(_ context.Context, host string) (addrs []netip.Addr, err error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.resolved++
			for addr := range strings.FieldsSeq(w.names[host]) {
				addrs = append(addrs, netip.MustParseAddr(addr))
			}
			return addrs, nil
		},
		Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
			w.mu.Lock()
			w.dialled = append(w.dialled, addr)
			w.mu.Unlock()
			switch w.routes[addr] {
			case "":
				return nil, errors.New("no route")
			case "silence":
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return net.Dial(network, w.routes[addr])
		},
	}
}

func origin(t *testing.T, handler http.HandlerFunc) string {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.Listener.Addr().String()
}

func echo(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, "%s %s %s%s", r.Host, r.RequestURI, r.Header.Get("Proxy-Authorization"), r.Header.Get("X-Forwarded-For"))
}

func TestPublic(t *testing.T) {
	for want, list := range map[bool]string{
		true: "1.1.1.1 93.184.216.34 100.63.255.255 100.128.0.0 172.15.0.1 172.32.0.1 223.255.255.255 2606:4700::1111 2001:4860::1",
		false: `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.9.9.9 169.254.169.254 172.16.0.1 172.31.0.1
			192.0.0.192 192.0.2.1 192.168.0.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 168.63.129.16
			:: ::1 ::1.1.1.1 ::ffff:127.0.0.1 ::ffff:1.1.1.1 64:ff9b::7f00:1 64:ff9b::101:101 64:ff9b:1::1 2001::1 2001:db8::1
			2002:7f00:1:: fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1 2606:4700::1111%eth0`,
	} {
		for addr := range strings.FieldsSeq(list) {
			if Public(netip.MustParseAddr(addr)) != want {
				t.Errorf("Public(%s) is not %t", addr, want)
			}
		}
	}
}

func TestAuthorize(t *testing.T) {
	list := []string{"a.test", "*.b.test", "C.test:8443", "*.d.test:443", "[::1]:80", "*.0.1"}
	for want, hosts := range map[bool]string{
		true:  "a.test:443 A.TEST.:80 x.b.test:1 x.y.b.test:1 c.test:8443 c.test:08443 x.d.test:443 [0::1]:80",
		false: "xa.test:443 x.a.test:443 a.test.evil.test:443 b.test:443 xb.test:443 c.test:443 x.d.test:80 [::1]:81 10.0.0.1:80 :80",
	} {
		for host := range strings.FieldsSeq(hosts) {
			if (Rules{Allowlist, list}.Authorize("curl", host) == nil) != want {
				t.Errorf("Authorize(%s) is not %t", host, want)
			}
		}
	}
}

func TestDialerRefusesWithoutDialling(t *testing.T) {
	w := &world{names: map[string]string{"inside.test": "10.0.0.1", "mixed.test": "1.1.1.1 192.168.0.1", "mapped.test": "::ffff:10.0.0.1"}}
	// A resolver that reads numbers as inet_aton does must not even be asked.
	numeric := strings.Fields("2130706433 0x7f000001 0x7f.1 127.1 0177.0.0.1 127.0.0.1. a.1 １２７.0.0.1")
	for _, host := range numeric {
		w.names[host] = "1.1.1.1"
	}
	for _, host := range append(numeric, strings.Fields("inside.test mixed.test mapped.test 127.0.0.1 [::1] [::ffff:7f00:1] localhost x.LOCALHOST.")...) {
		_, err := w.dialer("127.0.0.1:81", "inside.test", "*.test:80").DialContext(t.Context(), "tcp", host+":80")
		if _, ok := errors.AsType[*AddressError](err); !ok {
			t.Errorf("%s: got %v, want a refusal", host, err)
		}
	}
	if len(w.dialled) > 0 {
		t.Errorf("dialled %v", w.dialled)
	}
}

func TestDialerDialsWhatItChecked(t *testing.T) {
	server := origin(t, echo)
	for host, want := range map[string]string{
		"public.test:80": "1.1.1.1:80", "inside.test:80": "10.0.0.1:80", "second.test:80": "1.1.1.1:80", "dropped.test:80": "1.1.1.1:80",
	} {
		w := &world{
			names:  map[string]string{"public.test": "1.1.1.1", "inside.test": "10.0.0.1", "second.test": "2.2.2.2 1.1.1.1", "dropped.test": "2606:4700::1 1.1.1.1"},
			routes: map[string]string{"1.1.1.1:80": server, "10.0.0.1:80": server, "[2606:4700::1]:80": "silence"},
		}
		conn, err := w.dialer("Inside.test:80").DialContext(t.Context(), "tcp", host)
		if err != nil {
			t.Fatalf("%s: %v", host, err)
		}
		conn.Close()
		w.mu.Lock()
		if w.resolved != 1 || !slices.Contains(w.dialled, want) {
			t.Errorf("%s: resolved %d times, dialled %v", host, w.resolved, w.dialled)
		}
		w.mu.Unlock()
	}
}

func FuzzDialer(f *testing.F) {
	for _, seed := range []string{"a.test:80", "[::1]:80", "0x7f.1:80", "1.1.1.1:80", "[fe80::1%25x]:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, hostport string) {
		w := &world{names: map[string]string{"a.test": "127.0.0.1"}}
		if conn, err := w.dialer().DialContext(t.Context(), "tcp", HostPort(&url.URL{Host: hostport})); err == nil {
			conn.Close()
		}
		for _, addr := range w.dialled {
			if host, _ := split(addr); !Public(netip.MustParseAddr(host)) {
				t.Fatalf("%q dialled %s", hostport, addr)
			}
		}
	})
}
