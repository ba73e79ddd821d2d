package network

import (
	"context"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	nameLifetime = 30 * time.Second
	// maxNames bounds each table of names. A full table starts afresh.
	maxNames = 4096
)

// names remembers what was looked up and what commands were told. A connection
// comes with an address alone, and the rules are about names.
type names struct {
	lookups singleflight.Group

	mu           sync.Mutex
	found        map[string]found
	given        map[netip.Addr][]string // the latest name first
	placeholders map[string]netip.Addr
	last         uint16 // numbers the placeholders
}

type found struct {
	addrs []netip.Addr
	until time.Time
}

// lookup resolves a name or an address.
func (p *Proxy) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	n := &p.names
	if addrs := n.fresh(host); addrs != nil {
		return addrs, nil
	}
	addrs, err, _ := n.lookups.Do(host, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dialTimeout)
		defer cancel()
		addrs, err := p.opts.Dialer.resolve(ctx, host)
		if err == nil {
			n.mu.Lock()
			defer n.mu.Unlock()
			put(&n.found, host, found{addrs, time.Now().Add(nameLifetime)})
		}
		return addrs, err
	})
	return addrs.([]netip.Addr), err
}

func put[K comparable, V any](table *map[K]V, key K, value V) {
	if *table == nil || len(*table) >= maxNames {
		*table = map[K]V{}
	}
	(*table)[key] = value
}

func (n *names) fresh(host string) []netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	if f := n.found[host]; time.Now().Before(f.until) {
		return f.addrs
	}
	return nil
}

// known reports whether a lookup of host would send nothing.
func (n *names) known(host string) bool { return n.fresh(host) != nil }

// behindProxy reports whether the user's proxy is the way to hostport.
func (p *Proxy) behindProxy(hostport string) bool {
	plain, _ := p.opts.Dialer.proxyFor(&url.URL{Scheme: "http", Host: hostport})
	secure, _ := p.opts.Dialer.proxyFor(&url.URL{Scheme: "https", Host: hostport})
	return plain != nil || secure != nil
}

// gave notes that a command was given addr for name.
func (n *names) gave(addr netip.Addr, name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(n.given[addr]), func(old string) bool { return old == name })
	if isPlaceholder(addr) {
		others = nil
	}
	put(&n.given, addr, append([]string{name}, others[:min(len(others), 31)]...))
}

// placeholder returns an address that stands for name. It is in a reserved block, so
// no real host has it.
func (n *names) placeholder(name string) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	addr, ok := n.placeholders[name]
	if !ok {
		n.last++
		addr = netip.AddrFrom4([4]byte{240, 0, byte(n.last >> 8), byte(n.last)})
		put(&n.placeholders, name, addr)
	}
	return addr
}

func isPlaceholder(addr netip.Addr) bool { return inAny(addr, "240.0.0.0/16") }

// of returns the names by which a command may have come to addr.
func (n *names) of(addr netip.Addr) []string {
	n.mu.Lock()
	given := n.given[addr]
	n.mu.Unlock()
	if len(given) > 0 {
		return given
	}
	// Commands read this file themselves. A reverse lookup would also ask a name
	// server, which would learn the address and could claim any name for it.
	text, _ := os.ReadFile("/etc/hosts")
	for line := range strings.Lines(strings.ToLower(string(text))) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == addr.String() {
			given = append(given, slices.DeleteFunc(fields[1:], func(name string) bool { return !isName(name) })...)
		}
	}
	return given
}
