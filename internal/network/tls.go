package network

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"
)

// serveTLS passes a TLS connection on untouched if anything may go to its host. It
// ends TLS itself only where it has to see the requests.
func (s *stream) serveTLS(near *bufferedConn, guess *target) {
	_ = near.SetReadDeadline(time.Now().Add(s.proxy.patience)) // on a closed connection the read fails too
	hello := peekHello(near)
	_ = near.SetReadDeadline(time.Time{})
	if hello == nil {
		s.tunnel(near, guess, "a connection that is not HTTP", false)
		return
	}
	const what = "a TLS connection"
	s.wantsProxy = true
	t, err := s.named(s.ctx, guess, hello.ServerName)
	if err != nil {
		return
	}
	// With no name in the handshake, the client expects a certificate for the address.
	if addr := s.asked.Addr(); hello.ServerName == "" && addr.IsValid() && !isPlaceholder(addr) && !s.allows(t.String()) {
		t = &target{host: addr.String(), port: t.port}
	}
	if err := s.locate(s.ctx, t, what); err != nil {
		return
	}
	if !s.bound(t) && (s.trusts(t) || !s.mayRead(t)) {
		s.tunnel(near, t, what, false)
		return
	}
	protocols := []string{"h2", "http/1.1"}
	speaksHTTP := len(hello.SupportedProtos) == 0 || slices.ContainsFunc(protocols, func(p string) bool { return slices.Contains(hello.SupportedProtos, p) })
	if !speaksHTTP {
		s.tunnel(near, t, what+" that is not HTTP", false)
		return
	}

	conn := tls.Server(near, &tls.Config{
		NextProtos:     protocols,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.proxy.authority.issue(t.host) },
	})
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(s.proxy.patience))
	if err := conn.HandshakeContext(s.ctx); err != nil {
		if !errors.Is(err, io.EOF) && strings.Contains(err.Error(), "tls: ") {
			_ = s.note(fmt.Errorf("a program did not accept belay's certificate for %s (%w). If it trusts only its own, "+
				"the user can have that host passed through untouched with `belay allow --host %s`", t, err, entryFor(t.String())))
		}
		return
	}
	_ = conn.SetDeadline(time.Time{})
	switch inner := newBufferedConn(conn); s.sniff(inner, t) {
	case nothing:
	case request:
		s.serveHTTP(inner, t, true)
	default:
		s.tunnel(inner, t, what+" that is not HTTP", true)
	}
}

// peekHello returns the client's first message, or nil if that is not TLS. Either
// way it leaves the bytes to be read.
func peekHello(near *bufferedConn) (hello *tls.ClientHelloInfo) {
	var seen bytes.Buffer
	watched := muteConn{near, io.TeeReader(io.LimitReader(near.reader, 128<<10), &seen)}
	_ = tls.Server(watched, &tls.Config{GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
		hello = h
		return nil, errors.ErrUnsupported // ends the handshake
	}}).Handshake()
	near.reader = bufio.NewReader(io.MultiReader(&seen, near.reader))
	return hello
}

// A muteConn drops what is written to it.
type muteConn struct {
	net.Conn
	reader io.Reader
}

func (c muteConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c muteConn) Write(p []byte) (int, error) { return len(p), nil }

// clientConfig verifies the server, whatever the command's own client would accept.
func (p *Proxy) clientConfig(t *target) *tls.Config {
	return &tls.Config{ServerName: t.host, RootCAs: p.opts.Roots()}
}
