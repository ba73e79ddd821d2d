package network

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"sync"
)

// Why a request needs a person.
const (
	whyUnlisted = "the host is not on the network allowlist"
	whySends    = "it sends data to a host that is not allowed"
	whyPrivate  = "the host is on a private network"
	whyLocal    = "it is a service of this machine"
	whyBudget   = "downloads have carried out as much as they may in their addresses and headers"
)

// A target is where one connection leads.
type target struct {
	host string // a name or an address, as split spells it
	port uint16
	via  *url.URL // a proxy that the command chose from the user's tool settings

	// The addresses are looked up once. What is authorised is what is dialled, so a
	// name that changes its address gains nothing.
	once  sync.Once
	addrs []netip.Addr // none if only the user's proxy can resolve the name
	zone  zone
	at    netip.Addr // the address that gives the zone
	err   error
}

func (t *target) String() string { return t.on(t.host) }

func (t *target) on(host string) string { return net.JoinHostPort(host, strconv.Itoa(int(t.port))) }

// An act is what a command wants to do at a target.
type act struct {
	// what names it for a person, as in "POST of 2.0 KiB".
	what string
	// read holds all that a read carries out. It is nil for anything else.
	read []string
}

// authorize returns nil once the command may do a at t, and has then resolved t. It
// holds the request while a person is asked.
func (c *Command) authorize(ctx context.Context, t *target, a act) error {
	if err := c.locate(ctx, t, a.what); err != nil {
		return err
	}
	switch {
	case c.trusts(t):
		return nil
	case t.zone == linkLocal:
		return c.checkLinkLocal(t.at, t.port)
	case a.read != nil && c.mayRead(t):
		return c.charge(ctx, t.String(), a)
	}
	name, why := t.String(), whySends
	switch t.zone {
	case private:
		why = whyPrivate
	case loopback:
		name, why = t.local(), whyLocal
	}
	return c.askFor(ctx, name, a.what, why, func() bool { return c.trusts(t) })
}

// locate resolves t. The lookup itself tells a name server the name, so an
// allowlist and the budget apply first.
func (c *Command) locate(ctx context.Context, t *target, what string) (err error) {
	p, name := c.proxy, t.String()
	literal, notLiteral := netip.ParseAddr(t.host)
	switch {
	case isLocalhost(t.host), notLiteral == nil && zoneOf(literal) >= loopback, c.allows(name):
	case p.opts.Rules().Mode != Guarded:
		err = c.askFor(ctx, name, what, whyUnlisted, func() bool { return c.allows(name) })
	case notLiteral != nil && !p.names.known(t.host):
		err = c.charge(ctx, name, act{what, []string{t.host}})
	}
	if err != nil {
		return err
	}
	t.once.Do(func() {
		t.addrs, t.err = p.lookup(context.WithoutCancel(ctx), t.host)
		if t.err != nil && isName(t.host) && (t.via != nil || p.behindProxy(name)) {
			t.err = nil
		}
		t.zone, t.at = nearest(t.addrs)
		// The session may have a port in one address family, and a service of this machine in the other.
		if own := slices.DeleteFunc(slices.Clone(t.addrs), func(addr netip.Addr) bool { return !p.serves(addr, t.port) }); isLocalhost(t.host) && len(own) > 0 {
			t.addrs = own
		}
		// Here the rules go by the address, so the name's other addresses must not be dialled.
		if t.zone >= loopback && !isLocalhost(t.host) {
			t.addrs = []netip.Addr{t.at}
		}
	})
	return t.err
}

// local spells a target on loopback the way that a user would allow it. A name
// does not count there, because whoever owns it can point it at this machine.
func (t *target) local() string {
	if t.at == localhost() || t.at == netip.IPv6Loopback() || t.at.IsUnspecified() {
		return t.on("localhost")
	}
	return t.on(t.at.String())
}

// localNames returns the spellings of a target on loopback.
func (t *target) localNames() []string {
	if name := t.local(); name != t.on("localhost") {
		return []string{name}
	}
	return []string{t.on("localhost"), t.on("127.0.0.1"), t.on("::1")}
}

// trusts reports whether the command may send anything to t, which is resolved.
func (c *Command) trusts(t *target) bool {
	switch t.zone {
	case linkLocal:
		return c.namesAddress(t.at, t.port)
	case loopback:
		return c.proxy.isOwn(t) || slices.ContainsFunc(t.localNames(), c.names)
	}
	return c.allows(t.String()) || len(t.addrs) > 0 && !slices.ContainsFunc(t.addrs, func(addr netip.Addr) bool { return !c.names(t.on(addr.String())) })
}

// isOwn reports whether t, which is resolved, is a server of the session.
func (p *Proxy) isOwn(t *target) bool {
	return t.zone == loopback && !slices.ContainsFunc(t.addrs, func(addr netip.Addr) bool { return !p.serves(addr, t.port) })
}

// serves reports whether a server of the session answers at this address.
func (p *Proxy) serves(addr netip.Addr, port uint16) bool {
	return addr.IsLoopback() && p.opts.Serves(netip.AddrPortFrom(addr, port))
}

// mayRead reports whether a read from t, which is resolved, needs no person.
func (c *Command) mayRead(t *target) bool {
	if c.proxy.opts.Rules().Mode != Guarded || t.zone == linkLocal {
		return false
	}
	return t.zone == public || c.proxy.isMirror(t)
}

func (p *Proxy) isMirror(t *target) bool {
	spellings := []string{t.String()}
	if t.zone == loopback {
		spellings = append(spellings, t.localNames()...)
	}
	return slices.ContainsFunc(spellings, func(name string) bool { return listed(p.opts.Mirrors(), name) })
}

// allows reports whether hostport is allowed to the command, by name or by AnyHost.
func (c *Command) allows(hostport string) bool {
	return c.names(hostport) || c.proxy.opts.Rules().Mode == Guarded && slices.Contains(c.asker.Hosts, AnyHost)
}

// names reports whether an entry of the session's or the command's covers hostport.
func (c *Command) names(hostport string) bool {
	rules := c.proxy.opts.Rules()
	c.mu.Lock()
	defer c.mu.Unlock()
	return listed(rules.Hosts, hostport) || listed(c.granted, hostport) || rules.Mode == Guarded && listed(c.asker.Hosts, hostport)
}

// namesAddress reports whether the user allowed this very address.
func (c *Command) namesAddress(addr netip.Addr, port uint16) bool {
	return listed(c.proxy.opts.Rules().Hosts, netip.AddrPortFrom(addr, port).String())
}

// checkLinkLocal never asks: programs probe these addresses for a cloud's
// credentials as a matter of course, and a yes given in passing would hand them over.
func (c *Command) checkLinkLocal(addr netip.Addr, port uint16) error {
	if c.namesAddress(addr, port) {
		return nil
	}
	name := netip.AddrPortFrom(addr, port).String()
	return c.note(&Refusal{Question: Question{Host: name, What: "a connection to " + name, Why: "the address is link-local, where a cloud hands out its credentials"}})
}

// askFor asks a person to allow hostport to the command.
func (c *Command) askFor(ctx context.Context, hostport, what, why string, settled func() bool) error {
	q := Question{Host: entryFor(hostport), What: what + " to " + hostport, Why: why}
	return c.ask(ctx, q, settled, func() { c.grant(q.Host) })
}

func (c *Command) grant(entry string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.granted, entry) {
		c.granted = append(c.granted, entry)
	}
}

// charge takes a read out of the budget. When that is spent, a person's yes renews it.
func (c *Command) charge(ctx context.Context, hostport string, a act) error {
	b := &c.proxy.budget
	if b.charge(a.read) {
		return nil
	}
	if !new(budget).charge(a.read) {
		return c.askFor(ctx, hostport, a.what, whySends, func() bool { return c.allows(hostport) })
	}
	q := Question{Host: entryFor(hostport), What: a.what + " to " + hostport, Why: fmt.Sprintf("%s, %s", whyBudget, size(Budget))}
	return c.ask(ctx, q, func() bool { return c.allows(hostport) || b.charge(a.read) }, func() { b.renew(a.read) })
}

// Fetch charges a GET that belay makes for the model to the budget that commands
// use. ask is as in [Asker]. The error is a [*Refusal], or that of ctx.
func (p *Proxy) Fetch(ctx context.Context, u *url.URL, ask func(context.Context, Question) error) error {
	c, hostport := p.newCommand(Asker{Ask: ask}), HostPort(u)
	defer c.End()
	defer context.AfterFunc(ctx, c.End)()
	if p.opts.Rules().Mode != Guarded || c.allows(hostport) {
		return nil
	}
	return c.charge(ctx, hostport, act{http.MethodGet, []string{hostport, u.RequestURI()}})
}

func size(bytes int64) string {
	switch {
	case bytes < 1<<10:
		return fmt.Sprintf("%d B", bytes)
	case bytes < 1<<20:
		return fmt.Sprintf("%.4g KiB", float64(bytes*10>>10)/10)
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
