package network

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxConnections bounds the proxy's memory. Package managers open up to 256.
	maxConnections = 512
	// The ports on the sandbox's loopback at which the proxy answers by itself.
	dnsPort, proxyPort = 53, 1023
)

// Options are for [NewProxy].
type Options struct {
	// Rules gives the mode and the allowed hosts, which may grow during a session.
	Rules func() Rules
	// Mirrors gives each host:port that the user's tool settings name. It may be
	// read from although its address is private.
	Mirrors func() []string
	// Roots gives the certificates that a server's must lead to.
	Roots func() *x509.CertPool
	// Serves reports whether a server of the session answers at this loopback address.
	Serves func(netip.AddrPort) bool
	// Dialer gives the resolver, the network and the user's proxy.
	Dialer Dialer
}

// A Proxy carries the connections of one session's commands. It is safe for
// concurrent use.
type Proxy struct {
	opts      Options
	authority *authority
	budget    budget
	names     names
	sent      atomic.Uint64
	// patience is how long a client may take over a handshake, a header or the
	// body of a read.
	patience time.Duration

	// Each of these channels is a semaphore.
	connections chan struct{}
	bodies      chan struct{} // the bodies of reads that are held in memory
	asking      chan struct{} // the one open question

	mu       sync.Mutex
	commands map[uint32]*Command
	stray    *Command // for a connection whose command has ended, or was never announced
}

// NewProxy returns a proxy with a new certificate authority.
func NewProxy(o Options) (*Proxy, error) {
	authority, err := newAuthority()
	if err != nil {
		return nil, fmt.Errorf("make the session's certificate authority: %w", err)
	}
	p := &Proxy{
		opts: o, authority: authority, patience: 20 * time.Second, commands: map[uint32]*Command{},
		connections: make(chan struct{}, maxConnections), bodies: make(chan struct{}, 4), asking: make(chan struct{}, 1),
	}
	p.stray = p.newCommand(Asker{})
	return p, nil
}

// Address returns where a sandboxed program finds the proxy, if it is told to use one.
func Address() netip.AddrPort { return netip.AddrPortFrom(localhost(), proxyPort) }

// Answers reports whether the proxy itself answers at this loopback address.
func (p *Proxy) Answers(to netip.AddrPort) bool {
	return to == Address() || to == netip.AddrPortFrom(localhost(), dnsPort)
}

// Connect takes a command's attempt to connect to an address, and does not block.
// With no error, the caller must pass the connection to serve, which closes it and
// returns when it or ctx has ended.
func (p *Proxy) Connect(ctx context.Context, command uint32, to netip.AddrPort) (serve func(net.Conn), err error) {
	c := p.command(command)
	to = netip.AddrPortFrom(to.Addr().Unmap(), to.Port())
	if zoneOf(to.Addr()) == linkLocal {
		if err := c.checkLinkLocal(to.Addr(), to.Port()); err != nil {
			return nil, err
		}
	}
	if len(p.connections) == maxConnections {
		return nil, c.tooMany()
	}
	return func(conn net.Conn) {
		defer conn.Close()
		select {
		case p.connections <- struct{}{}:
			defer func() { <-p.connections }()
		default:
			_ = c.tooMany() // the client sees the connection close
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		// Every name server is the proxy, so that no query leaves as it was written.
		if to.Port() == dnsPort {
			p.serveDNSStream(ctx, conn)
			return
		}
		s := &stream{Command: c, ctx: ctx, decided: c.undecided()}
		defer s.decided()
		s.serve(conn, to)
	}, nil
}

func (c *Command) tooMany() error {
	return c.note(fmt.Errorf("a connection was refused, because the session's commands have %d open; open fewer at a time", maxConnections))
}

// Serve takes the connections of ln as if they were made to the address to, by an
// unknown command. It is for a sandbox that cannot report connections. It returns
// once ln is closed, and ends the connections then.
func (p *Proxy) Serve(ln net.Listener, to netip.AddrPort) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for {
		conn, err := ln.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, until a connection ends
			continue
		}
		if serve, err := p.Connect(ctx, Unknown, to); err != nil {
			conn.Close()
		} else {
			go serve(conn)
		}
	}
}

// Sent returns how many requests and connections may have changed something beyond the session.
func (p *Proxy) Sent() uint64 { return p.sent.Load() }

// sending counts one of those, if t is not the session's own.
func (p *Proxy) sending(t *target) {
	if !p.isOwn(t) {
		p.sent.Add(1)
	}
}

// Spent returns how many bytes of [Budget] the session's reads have used.
func (p *Proxy) Spent() int { return p.budget.used() }
