package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const (
	dialTimeout = 20 * time.Second
	// stagger is the head start of each address over the next.
	stagger = 250 * time.Millisecond
)

// An AddressError is a host that a Dialer refuses for its address.
type AddressError struct {
	HostPort string
	// Why completes a sentence that starts with the host.
	Why string
}

func (r *AddressError) Error() string { return r.HostPort + " " + r.Why }

// A Dialer connects to public addresses only. It resolves a name once and dials
// the addresses that it checked, so a changing DNS answer gains nothing. The
// zero value uses the system's resolver and network.
type Dialer struct {
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, addr string) (net.Conn, error)
	// AllowPrivate lists each exact host:port that need not be public.
	AllowPrivate []string
	// Serves, if set, reports whether a server of the session answers at this
	// loopback address, which need not be listed then.
	Serves func(netip.AddrPort) bool
	// Proxy picks the user's own proxy for a URL, or nil. Behind one, a Dialer
	// can check only what a name resolves to here; the proxy resolves it again.
	Proxy func(*url.URL) (*url.URL, error)
}

// resolve returns the addresses of a name, or the address that host is.
func (d *Dialer) resolve(ctx context.Context, host string) (addrs []netip.Addr, err error) {
	switch literal, notLiteral := netip.ParseAddr(host); {
	case notLiteral == nil:
		addrs = []netip.Addr{literal}
	case !isName(host):
		return nil, &AddressError{host, "is neither a host name nor an address in its usual form"}
	case isLocalhost(host):
		addrs = []netip.Addr{localhost(), netip.IPv6Loopback()}
	case d.Resolve != nil:
		addrs, err = d.Resolve(ctx, host)
	default:
		addrs, err = net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		for i := range addrs {
			addrs[i] = addrs[i].Unmap() // the resolver may give plain IPv4 in 16 bytes
		}
	}
	if err == nil && len(addrs) == 0 {
		err = &net.DNSError{Err: "no address", Name: host, IsNotFound: true}
	}
	return addrs, err
}

// addresses returns where hostport leads, or an *AddressError if any of it is not public.
func (d *Dialer) addresses(ctx context.Context, hostport string) ([]netip.Addr, error) {
	host, port := split(hostport)
	_, notLiteral := netip.ParseAddr(host)
	addrs, err := d.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	if own := d.own(addrs, port); len(own) > 0 && (notLiteral == nil || isLocalhost(host)) {
		return own, nil
	}
	if listedExactly(d.AllowPrivate, hostport) {
		return addrs, nil
	}
	for _, addr := range addrs {
		if notLiteral == nil && !Public(addr) {
			return nil, &AddressError{hostport, "is not a public address"}
		} else if !Public(addr) {
			return nil, &AddressError{hostport, fmt.Sprintf("resolves to %s, which is not a public address", addr)}
		}
	}
	return addrs, nil
}

// own returns those of addrs at which a server of the session has this port.
func (d *Dialer) own(addrs []netip.Addr, port string) []netip.Addr {
	number, _ := strconv.ParseUint(port, 10, 16) // no server has port 0
	return slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool {
		return d.Serves == nil || !addr.IsLoopback() || !d.Serves(netip.AddrPortFrom(addr, uint16(number)))
	})
}

// DialContext connects to hostport directly, or returns a *AddressError.
func (d *Dialer) DialContext(ctx context.Context, _, hostport string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs, err := d.addresses(ctx, hostport)
	if err != nil {
		return nil, err
	}
	_, port := split(hostport)
	return d.dialAny(ctx, addrs, port)
}

// dialAny connects to one of addrs. The attempts overlap, so that an address family
// that the network drops in silence costs a moment and not the whole timeout.
func (d *Dialer) dialAny(ctx context.Context, addrs []netip.Addr, port string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conns, errs := make(chan net.Conn), make(chan error, len(addrs))
	attempt := func(addr netip.Addr) {
		conn, err := d.dial(ctx, "tcp", net.JoinHostPort(addr.String(), port))
		if err != nil {
			errs <- err
			return
		}
		select {
		case conns <- conn:
		case <-ctx.Done():
			conn.Close()
			errs <- ctx.Err()
		}
	}
	var first error
	for started, failed := 0, 0; failed < len(addrs); {
		var next <-chan time.Time
		if started < len(addrs) {
			go attempt(addrs[started])
			started, next = started+1, time.After(stagger)
		}
		select {
		case conn := <-conns:
			return conn, nil
		case err := <-errs:
			if failed++; first == nil {
				first = err
			}
		case <-next:
		}
	}
	return nil, first
}

func (d *Dialer) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if d.Dial != nil {
		return d.Dial(ctx, network, addr)
	}
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, addr)
}

// HostPort returns the host and port that an http or https URL leads to.
func HostPort(u *url.URL) string {
	port := u.Port()
	if port == "" && u.Scheme == "https" {
		port = "443"
	} else if port == "" {
		port = "80"
	}
	return net.JoinHostPort(u.Hostname(), port)
}
