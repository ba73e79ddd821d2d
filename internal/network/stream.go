package network

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// A stream is one connection of a command, on its way to a target.
type stream struct {
	*Command
	ctx     context.Context
	decided func()

	// The command connected to asked, and may have meant any of aliases by it.
	asked   netip.AddrPort
	aliases []string
	// wantsProxy is set for what the user's proxy would have carried on any port: TLS, and a tunnel.
	wantsProxy bool
}

// serve finds out what a new connection carries.
func (s *stream) serve(conn net.Conn, to netip.AddrPort) {
	near := newBufferedConn(conn)
	if to == Address() {
		s.serveHTTP(near, nil, false)
		return
	}
	s.asked = to
	if zoneOf(to.Addr()) < loopback {
		s.aliases = s.proxy.names.of(to.Addr())
	}
	t := &target{host: to.Addr().String(), port: to.Port()}
	if i := slices.IndexFunc(s.aliases, func(name string) bool { return s.allows(t.on(name)) }); i >= 0 {
		t.host = s.aliases[i]
	} else if len(s.aliases) > 0 {
		t.host = s.aliases[0]
	}
	s.inspect(near, t)
}

func isWebPort(port uint16) bool { return port == 80 || port == 443 }

// inspect passes a connection on by its protocol. t is the best guess at its target.
func (s *stream) inspect(near *bufferedConn, t *target) {
	// In other protocols the server may speak first, and nothing names the host.
	if !isWebPort(t.port) && !s.bound(t) && s.trustsUnasked(t) {
		s.tunnel(near, t, "a connection", false)
		return
	}
	switch s.sniff(near, t) {
	case nothing:
	case handshake:
		s.serveTLS(near, t)
	case request:
		s.serveHTTP(near, t, false)
	default:
		s.tunnel(near, t, "a connection that is not HTTP", false)
	}
}

// trustsUnasked is trusts for a target that may not be resolved yet. It asks nobody.
func (s *stream) trustsUnasked(t *target) bool {
	addr, err := netip.ParseAddr(t.host)
	local := isLocalhost(t.host) || err == nil && zoneOf(addr) >= loopback
	return (local || s.allows(t.String())) && s.locate(s.ctx, t, "") == nil && s.trusts(t)
}

// What a client sends first.
type opening int

const (
	nothing opening = iota
	handshake
	request
	other
)

// sniff looks at the first bytes, and leaves them to be read.
func (s *stream) sniff(near *bufferedConn, t *target) opening {
	// Browsers connect long before they send. Elsewhere, a silent client waits for the server.
	wait := s.proxy.patience
	if !isWebPort(t.port) {
		wait = min(wait, time.Second)
	}
	_ = near.SetReadDeadline(time.Now().Add(wait)) // on a closed connection the read fails too
	defer near.SetReadDeadline(time.Time{})        //nolint:errcheck // the same
	for n := 1; ; n++ {
		head, err := near.reader.Peek(n)
		switch {
		case len(head) == 0 && (isWebPort(t.port) || !errors.Is(err, os.ErrDeadlineExceeded)):
			return nothing
		case err != nil:
			return other
		case head[0] == 0x16:
			return handshake
		case head[n-1] == ' ' && slices.Contains(strings.Fields(methods), string(head[:n-1])):
			return request
		case head[n-1] < 'A' || head[n-1] > 'Z' || n > len("CONNECT"):
			return other
		}
	}
}

// methods are those that the proxy takes for HTTP. PRI opens HTTP/2.
const methods = "GET HEAD POST PUT PATCH DELETE OPTIONS TRACE CONNECT PRI"

// named returns the target of a connection on which the client named host, in a
// handshake or a header. The name must be one of the address that it connected to.
func (s *stream) named(ctx context.Context, guess *target, host string) (*target, error) {
	host, _ = split(host)
	t := &target{host: host, port: guess.port, via: guess.via}
	addr := s.asked.Addr()
	switch {
	case host == "" || host == guess.host:
		return guess, nil
	case !addr.IsValid(): // the client named its target to the proxy
	case host == addr.String(), slices.Contains(s.aliases, host):
		return t, nil
	case isPlaceholder(addr):
		// The resolver tried a search domain first, and was given a placeholder for that.
		if strings.HasPrefix(guess.host, host+".") {
			return t, nil
		}
	case zoneOf(addr) == loopback && !s.bound(t):
		return guess, nil // the name decides nothing there
	case isName(host):
		if err := s.locate(ctx, t, "a connection"); err != nil || slices.Contains(t.addrs, addr) {
			return t, err
		}
	}
	return nil, s.mismatch(guess, host)
}

func (s *stream) mismatch(t *target, host string) error {
	return s.note(&badRequest{fmt.Sprintf("a connection to %s was refused, because it names another host, %.80q", t, host)})
}

// A badRequest is refused whatever is allowed.
type badRequest struct{ text string }

func (b *badRequest) Error() string { return b.text }

// tunnel joins near to t, once anything may go there. With secure it speaks TLS to t.
func (s *stream) tunnel(near net.Conn, t *target, what string, secure bool) {
	err := s.authorize(s.ctx, t, act{what: what})
	if s.decided(); err != nil {
		return
	}
	s.proxy.sending(t)
	scheme := ""
	if s.wantsProxy {
		scheme = "https"
	}
	far, err := s.proxy.dial(s.ctx, t, scheme)
	if err != nil {
		_ = s.note(fmt.Errorf("cannot reach %s: %w", t, err)) // the client only sees the connection close
		return
	}
	if secure {
		far = tls.Client(far, s.proxy.clientConfig(t))
	}
	defer far.Close()
	join(s.ctx, near, far)
}

// A bufferedConn is a connection that can be read ahead.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func newBufferedConn(conn net.Conn) *bufferedConn { return &bufferedConn{conn, bufio.NewReader(conn)} }

func (c *bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *bufferedConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

// join copies both ways, until both directions or ctx have ended.
func join(ctx context.Context, near, far net.Conn) {
	defer context.AfterFunc(ctx, func() { near.Close(); far.Close() })()
	var sending sync.WaitGroup
	sending.Go(func() { relay(far, near) })
	relay(near, far)
	sending.Wait()
}

// relay copies one direction of a tunnel and passes its end on.
func relay(to net.Conn, from io.Reader) {
	if _, err := io.Copy(to, from); err != nil {
		to.Close()
		return
	}
	_ = closeWrite(to) // the other direction reports a broken connection
}
