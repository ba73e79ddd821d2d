package sandbox

import (
	"context"
	"errors"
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
				if why := f.box.Explain(Exit{Code: 1}, f.fails(dial)); !strings.Contains(why, "--network guarded") {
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

func site(t *testing.T, text string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestAllowlist(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("on macOS a connection that passes the proxy by is not explained")
	}
	allowed, other := site(t, "allowed"), site(t, canary)
	for _, noBroker := range []error{nil, errors.ErrUnsupported} {
		tiers(t, func(t *testing.T, f *fixture) {
			f.policy.Network, f.options.noBroker = network.Rules{Mode: network.Allowlist, Hosts: []string{allowed}}, noBroker
			if err := f.tryOpen(); f.options.Tier == Basic && noBroker != nil {
				if err == nil || !strings.Contains(err.Error(), "cannot be enforced") {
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
				if got, _ := f.output(bash("$PROBE probe get http://" + other + proxy)); strings.Contains(got, canary) {
					t.Errorf("got %q", got)
				}
			}
			_, exit := f.output(bash("$PROBE probe get https://" + other + " $HTTPS_PROXY"))
			if _, port, _ := strings.Cut(other, ":"); len(exit.Notes) != 1 || !strings.Contains(exit.Notes[0], "--host localhost:"+port) {
				t.Errorf("the notes are %q", exit.Notes)
			}
		})
	}
}

func TestARefusalGoesToTheCommandThatTried(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux guards the network")
	}
	service := site(t, canary)
	tiers(t, func(t *testing.T, f *fixture) {
		f.policy.Network.Mode = network.Guarded
		job := f.open().start(bash("$PROBE probe get http://" + service + " > got; echo tried > tried; sleep 60"))
		f.await("tried")
		if _, exit := f.output(bash("true")); len(exit.Notes) > 0 || len(job.Notes()) != 1 || strings.Contains(f.read("got"), canary) {
			t.Errorf("another command's notes are %q, and the job got %q", exit.Notes, f.read("got"))
		}
		get := bash("$PROBE probe get http://" + service)
		get.Reach.Ask = func(context.Context, network.Question) error { return nil }
		if got := f.works(get); got != canary {
			t.Errorf("after a yes, got %q", got)
		}
	})
}

func TestGuardedWhereItCannotBeEnforced(t *testing.T) {
	service := site(t, canary)
	for _, isDefault := range []bool{true, false} {
		tiers(t, func(t *testing.T, f *fixture) {
			var said []string
			f.policy.Network.Mode, f.policy.DefaultNetwork, f.options.noBroker = network.Guarded, isDefault, errors.ErrUnsupported
			f.options.Notify = func(text string) { said = append(said, text) }
			if err := f.tryOpen(); (err == nil) != isDefault {
				t.Fatalf("Open: %v", err)
			} else if err != nil {
				return
			}
			if got := f.works(bash("$PROBE probe get http://" + service)); got != canary || strings.Count(fmt.Sprint(said), "the network is open") != 1 {
				t.Errorf("got %q, and the user was told %q", got, said)
			}
		})
	}
}
