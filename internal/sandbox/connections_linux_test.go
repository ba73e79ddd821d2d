package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"

	"belay/internal/network"
	"belay/internal/testenv"
)

// A switchboard stands in for the proxy. It dials nothing, and tells each client who asked for what.
type switchboard struct{}

func (switchboard) Answers(to netip.AddrPort) bool { return to.Port() == 53 }

func (switchboard) Connect(_ context.Context, command CommandID, to netip.AddrPort) (func(net.Conn), error) {
	return func(conn net.Conn) {
		fmt.Fprintf(conn, "command %d wants %s", command, to)
		conn.Close()
	}, nil
}

func TestConnectionsReachTheNetwork(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		f.policy.Network.Mode, f.options.network = network.Off, switchboard{}
		service := f.serve("tcp", "127.0.0.1:0", canary)
		f.open()
		_, port, _ := net.SplitHostPort(service)
		for dialled, wanted := range map[string]string{service: service, "0.0.0.0:" + port: service, "127.0.0.1:53": "127.0.0.1:53"} {
			p := f.start(bash("$PROBE probe dial tcp " + dialled + " > said"))
			_, _ = p.Wait()
			if got, want := f.read("said"), fmt.Sprintf("command %d wants %s", p.ID(), wanted); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		f.works(bash(`grep -q use-vc /etc/resolv.conf || test ! -e /etc/resolv.conf`))

		// The session's own server is reached directly, also from the host.
		server := f.start(bash(`$PROBE probe serve tcp 127.0.0.1:0 address`))
		own := f.await("address")
		if got := f.works(bash("$PROBE probe dial tcp " + own)); got != "hello" || !f.box.OwnServer(netip.MustParseAddrPort(own)) {
			t.Errorf("the session's own server said %q", got)
		}
		conn, err := net.Dial("tcp", own)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(conn); string(got) != "hello" || f.box.OwnServer(netip.MustParseAddrPort(service)) {
			t.Errorf("the host was told %q", got)
		}
		conn.Close()
		server.Kill()
		testenv.Eventually(t, "the port to close", func() bool { return !f.box.OwnServer(netip.MustParseAddrPort(own)) })
		if got := f.fails(bash("$PROBE probe dial tcp " + own)); !strings.Contains(got, "refused") {
			t.Errorf("a closed port gave %q", got)
		}

		// The same port at another address does not make the host's service the session's own.
		f.start(bash(`$PROBE probe serve tcp 127.0.0.2:` + port + ` decoy`))
		f.await("decoy")
		if got := f.works(bash("$PROBE probe dial tcp " + service)); !strings.Contains(got, "wants") {
			t.Errorf("got %q", got)
		}
		if got := f.works(bash(`$PROBE probe race connect 127.0.0.2:` + port + " " + service)); strings.Contains(got, canary) || !strings.Contains(got, "hello") {
			t.Errorf("a changing address gave %q", got)
		}
		f.fails(bash("$PROBE probe fastopen " + service))
	})
}

func TestNoDatagramLeaves(t *testing.T) {
	for _, open := range []bool{true, false} {
		tiers(t, func(t *testing.T, f *fixture) {
			if !open {
				f.policy.Network.Mode, f.options.network = network.Off, switchboard{}
			}
			server, err := net.ListenPacket("udp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer server.Close()
			f.open().output(bash("$PROBE probe datagram " + server.LocalAddr().String()))
			if _, err := server.WriteTo([]byte("end"), server.LocalAddr()); err != nil {
				t.Fatal(err)
			}
			first := make([]byte, 9)
			if n, _, _ := server.ReadFrom(first); (string(first[:n]) == "sent") != open {
				t.Errorf("the first datagram is %q", first[:n])
			}
		})
	}
}
