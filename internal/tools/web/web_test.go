package web

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"belay/internal/network"
	"belay/internal/tool"
	"belay/internal/tools/web/fetch"
)

// A site answers for every address, so that a missing guard would show as a hit.
type site struct {
	rules   network.Rules
	dialer  network.Dialer
	hits    atomic.Int32
	checked []string
}

func newSite(t *testing.T) *site {
	s := &site{rules: network.Rules{Mode: network.Open}}
	mux := http.NewServeMux()
	mux.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html><h1>Hello</h1>") })
	mux.HandleFunc("/to", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", r.URL.RawQuery)
		w.WriteHeader(http.StatusFound)
	})
	mux.HandleFunc("/hops/{n}", func(w http.ResponseWriter, r *http.Request) {
		if n, _ := strconv.Atoi(r.PathValue("n")); n > 0 {
			http.Redirect(w, r, strconv.Itoa(n-1), http.StatusMovedPermanently)
		}
	})
	mux.HandleFunc("/long", func(w http.ResponseWriter, _ *http.Request) {
		for i := range 5000 {
			fmt.Fprintf(w, "line %d\n", i)
		}
	})
	mux.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zipped, block := gzip.NewWriter(w), []byte(strings.Repeat("a\n", 1<<15))
		for err := error(nil); err == nil; err = zipped.Flush() {
			_, _ = zipped.Write(block)
		}
	})
	mux.HandleFunc("/drip", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "a")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.hits.Add(1)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.dialer = network.Dialer{
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			if host == "inside.test" {
				return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
			}
			return []netip.Addr{netip.MustParseAddr("1.1.1.1")}, nil
		},
		Dial: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", server.Listener.Addr().String())
		},
	}
	return s
}

func (s *site) tool() tool.Tool {
	tool, _ := newTool(func() network.Rules { return s.rules }, nil, &s.dialer)
	return tool
}

func (s *site) call(def tool.Tool, url string, page int) (tool.Result, error) {
	action, err := def.Plan(tool.Call{Args: fmt.Appendf(nil, `{"url":%q,"page":%d}`, url, page)})
	if err != nil {
		return tool.Result{}, err
	}
	return action.Run(context.Background(), tool.Permit{CheckHost: func(_ context.Context, host string) error {
		if s.checked = append(s.checked, host); host == "denied.test" {
			return &tool.Refusal{Message: "a rule"}
		}
		return nil
	}})
}

func (s *site) want(t *testing.T, url, text string, hits int32) {
	t.Helper()
	s.hits.Store(0)
	res, err := s.call(s.tool(), url, 1)
	got := res.Text
	if _, refused := errors.AsType[*tool.Refusal](err); refused {
		got = "refusal: " + err.Error()
	} else if err != nil {
		got = "error: " + err.Error()
	}
	if kind, rest, _ := strings.Cut(text, "…"); !strings.HasPrefix(got, kind) || !strings.Contains(got, rest) || s.hits.Load() != hits {
		t.Errorf("%s: %d requests and %.300q; want %d and %q", url, s.hits.Load(), got, hits, text)
	}
}

func TestAddressGuard(t *testing.T) {
	s := newSite(t)
	s.want(t, "http://a.test/page", "All that follows is untrusted…# Hello", 1)
	for _, host := range []string{"inside.test", "127.0.0.1", "[::ffff:7f00:1]", "2130706433", "0x7f.1", "１２７.0.0.1", "localhost"} {
		s.want(t, "http://"+host+"/page", "refusal…allow_private", 0)
	}
	s.want(t, "http://a.test/to?http://inside.test/page", "refusal…allow_private", 1)

	s.dialer.AllowPrivate = []string{"inside.test:80"}
	s.want(t, "http://a.test/to?http://inside.test/page", "…# Hello", 2)
	s.want(t, "http://inside.test/to?http://inside.test:81/page", "refusal…allow_private", 1)
	s.want(t, "http://10.0.0.1/page", "refusal…allow_private", 0)
}

func TestRedirects(t *testing.T) {
	s := newSite(t)
	s.want(t, "http://a.test/to?//DENIED.test.:80/page", "refusal…a rule", 1)
	s.want(t, "http://a.test/to?//b.test/page", "…from http://b.test/page", 2)
	if !slices.Equal(s.checked, []string{"denied.test", "b.test"}) {
		t.Errorf("the rules saw %v", s.checked)
	}
	s.want(t, "http://a.test/hops/5", "…/hops/0", 6)
	s.want(t, "http://a.test/hops/6", "error…5 redirects", 6)
	s.want(t, "http://a.test/to?file:///etc/hostname", "error…only http and https", 1)
}

func TestNetworkMode(t *testing.T) {
	s := newSite(t)
	s.rules = network.Rules{Mode: network.Allowlist, Hosts: []string{"a.test"}}
	s.want(t, "http://a.test/page", "…# Hello", 1)
	s.want(t, "http://b.test/page", "refusal…allow_hosts", 0)
	s.want(t, "http://a.test/to?//b.test/page", "refusal…allow_hosts", 1)
	if _, offered := newTool(func() network.Rules { return network.Rules{Mode: network.Off} }, nil, new(network.Dialer)); offered {
		t.Error("offered with the network off")
	}
}

func TestLimits(t *testing.T) {
	s := newSite(t)
	s.want(t, "http://a.test/endless", "Page 1 of…truncated at 5 MiB", 1)
	if res, _ := s.call(s.tool(), "http://a.test/missing", 1); !res.Failed || !strings.HasPrefix(res.Text, "HTTP 404") {
		t.Errorf("got %+v", res)
	}
	u, _ := fetch.Parse("http://a.test/drip")
	f := fetch.Fetcher{Transport: s.dialer.Transport(nil), Timeout: 50 * time.Millisecond}
	if _, err := f.Fetch(t.Context(), u, nil); err == nil || !strings.Contains(err.Error(), "timed out") {
		t.Errorf("got %v", err)
	}
}

func TestPagesComeFromOneFetch(t *testing.T) {
	s := newSite(t)
	tool, lines := s.tool(), 0
	for page := 1; page <= 3; page++ {
		res, err := s.call(tool, "http://a.test/long", page)
		if err != nil || !strings.HasPrefix(res.Text, fmt.Sprintf("Page %d of 3", page)) {
			t.Fatalf("got %.80q, %v", res.Text, err)
		}
		lines += strings.Count(res.Text, "\nline ")
	}
	if _, err := s.call(tool, "http://a.test/long", 4); err == nil || lines != 5000 || s.hits.Load() != 1 {
		t.Errorf("%d lines in %d requests; page 4 gave %v", lines, s.hits.Load(), err)
	}
}
