package sandbox

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"belay/internal/network"
	"belay/internal/testenv"
)

func TestServerOutlivesItsCommand(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		p, ended := f.open().holding(bash(`$PROBE probe serve tcp 127.0.0.1:0 address & echo $! > pid`))
		if _, err := p.Wait(); err != nil {
			t.Fatal(err)
		}
		if got := f.works(bash(`$PROBE probe dial tcp ` + f.await("address"))); got != "hello" {
			t.Errorf("the server said %q", got)
		}
		if runtime.GOOS == "linux" {
			f.works(bash(`kill "$(cat pid)"`))
		} else {
			p.Kill()
		}
		testenv.Eventually(t, "the server to end", ended)
	})
}

func TestNetworkOpenAndOff(t *testing.T) {
	for _, mode := range []network.Mode{network.Open, network.Off} {
		t.Run(string(mode), func(t *testing.T) {
			tiers(t, func(t *testing.T, f *fixture) {
				f.policy.Network.Mode = mode
				dial := bash(`$PROBE probe dial tcp ` + f.serve("tcp", "127.0.0.1:0", canary))
				if f.open(); mode == network.Open {
					f.works(dial)
					return
				}
				if why := f.box.Explain(f.fails(dial)); !strings.Contains(why, "--network open") {
					t.Errorf("the denial is explained as %q", why)
				}
				if f.box.backend.abilities().privateTemp {
					f.start(bash(`$PROBE probe serve tcp 127.0.0.1:0 address`))
					f.works(bash(`$PROBE probe dial tcp ` + f.await("address")))
				}
			})
		})
	}
}

func TestAllowlist(t *testing.T) {
	site := func(text string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	allowed, other := site("allowed"), site(canary)
	tiers(t, func(t *testing.T, f *fixture) {
		f.policy.Network = network.Rules{Mode: network.Allowlist, Hosts: []string{allowed}}
		if err := f.tryOpen(); f.options.Tier == Basic || runtime.GOOS != "linux" {
			if err == nil || !strings.Contains(err.Error(), "needs the full sandbox tier") {
				t.Fatalf("Open: %v", err)
			}
			return
		} else if err != nil {
			t.Fatal(err)
		}
		for _, proxy := range []string{"", " $HTTPS_PROXY"} {
			if got := f.works(bash("$PROBE probe get http://" + allowed + proxy)); got != "allowed" {
				t.Errorf("got %q", got)
			}
			f.fails(bash("$PROBE probe get http://" + other + proxy))
		}
		_, exit := f.output(bash("$PROBE probe get https://" + other + " $HTTPS_PROXY"))
		if len(exit.Notes) != 1 || !strings.Contains(exit.Notes[0], "--allow-host "+other) {
			t.Errorf("the notes are %q", exit.Notes)
		}
	})
}
