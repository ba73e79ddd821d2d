package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
)

// TestMain lets scripts run the test binary as "$PROBE probe NAME ARG...", which
// does one thing that a shell cannot, and fails if that fails.
func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "probe" {
		if err := probe(os.Args[2], os.Args[3:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	os.Exit(m.Run())
}

var errNoSuchProbe = errors.New("syntax error: no such probe")

func probe(name string, args []string) error {
	switch name {
	case "dial": // NETWORK ADDRESS: print what the server says
		conn, err := net.Dial(args[0], args[1])
		if err == nil {
			_, err = io.Copy(os.Stdout, conn)
		}
		return err
	case "serve": // NETWORK ADDRESS FILE: write the address to FILE and greet
		ln, err := net.Listen(args[0], args[1])
		if err == nil {
			err = os.WriteFile(args[2], []byte(ln.Addr().String()), 0o600)
		}
		if err == nil {
			greet(ln, "hello")
		}
		return err
	case "get": // URL [PROXY]
		transport := &http.Transport{}
		if len(args) > 1 {
			proxy, err := http.NewRequest(http.MethodGet, args[1], nil)
			if err != nil {
				return err
			}
			transport.Proxy = http.ProxyURL(proxy.URL)
		}
		resp, err := (&http.Client{Transport: transport}).Get(args[0])
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if _, err = io.Copy(os.Stdout, resp.Body); resp.StatusCode != http.StatusOK {
			return errors.New(resp.Status)
		}
		return err
	}
	return systemProbe(name, args)
}

func greet(ln net.Listener, text string) {
	for {
		conn, err := ln.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(conn, text)
		conn.Close()
	}
}

// serve starts a server on the host that tells each client text, and returns its address.
func (f *fixture) serve(network, address, text string) string {
	f.Helper()
	ln, err := net.Listen(network, address)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { ln.Close() })
	go greet(ln, text)
	return ln.Addr().String()
}
