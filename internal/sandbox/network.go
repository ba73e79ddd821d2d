package sandbox

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/sandbox/supervisor"
	"belay/internal/tool"
)

// settleNetwork returns the mode that the back end can enforce, or an error if that is
// less than the user asked for.
func (s *Sandbox) settleNetwork() (network.Mode, error) {
	p, can := s.Policy(), s.backend.abilities()
	mode, free := p.Network().Mode, p.Mode() == policy.FullAccess
	switch {
	case free && mode != network.Open && !p.NetworkIsDefault():
		s.notify(fmt.Sprintf("%s leaves the network open: network = %q does not bind commands", policy.FullAccess, mode))
	case free || s.Tier() == None:
	case mode == network.Allowlist && !can.proxy:
		return mode, errors.New(`network = "allowlist" cannot be enforced in this sandbox tier: run ` + "`belay doctor` to see how to get it, or use --network off")
	case mode == network.Guarded && !can.broker && !p.NetworkIsDefault():
		return mode, errors.New(`network = "guarded" cannot be enforced on this machine: run ` + "`belay doctor` to see why, or choose another --network")
	case mode == network.Guarded && !can.broker:
		s.notify("the network is open, because it cannot be guarded on this machine: `belay doctor` says why. " +
			`To choose for yourself, set network = "allowlist", "off" or "open" under [sandbox]`)
	}
	if mode == network.Guarded && !can.broker {
		return network.Open, nil
	}
	return mode, nil
}

// newProxy makes the proxy, which the first supervisor may need.
func (s *Sandbox) newProxy() (err error) {
	p := s.Policy()
	s.proxy, err = network.NewProxy(network.Options{
		Rules:   func() network.Rules { return s.Policy().Network() },
		Mirrors: sync.OnceValue(p.Mirrors),
		Roots:   sync.OnceValue(func() *x509.CertPool { return s.roots().pool() }),
		Serves:  s.OwnServer,
		Dialer:  network.Dialer{Proxy: network.ProxyFromEnv(p.Getenv)},
	})
	if err == nil {
		proxy := s.proxy // the field is cleared if the back end can have none
		s.roots = sync.OnceValue(func() *roots { return readRoots(p, proxy.Root()) })
		s.writtenRoots = sync.OnceValues(s.writeRoots)
	}
	return err
}

// openNetwork decides, once the back end is known, whether commands go through the proxy.
func (s *Sandbox) openNetwork(o Options) error {
	mode, err := s.settleNetwork()
	if err != nil {
		return err
	}
	s.policy.Store(s.Policy().WithNetwork(mode))
	if !mode.Proxied() || !s.backend.abilities().proxy {
		s.proxy = nil
	}
	s.bindCredentials(o.Redactor)
	if s.proxy == nil {
		return nil
	}
	s.network = s.proxy
	if mac, ok := s.backend.(macOS); ok {
		// There is no network of the session's own, so the proxy listens on the host's.
		if s.hostListener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return fmt.Errorf("start the proxy: %w", err)
		}
		mac.proxyPort = s.hostListener.Addr().(*net.TCPAddr).AddrPort().Port()
		s.backend = mac
		go s.proxy.Serve(s.hostListener, network.Address())
	}
	return nil
}

// Proxy returns the session's proxy, or nil if the network is open or off.
func (s *Sandbox) Proxy() *network.Proxy { return s.proxy }

// Sent returns a number that has grown since the last call if a command may have changed
// something over the network. Where no proxy sees the commands, it always has.
func (s *Sandbox) Sent() uint64 {
	switch p := s.Policy(); {
	case p.Mode() == policy.FullAccess, p.Network().Mode == network.Open:
		return s.unseen.Add(1)
	case s.proxy == nil:
		return 0
	}
	return s.proxy.Sent()
}

// AskWith sets who answers for a command that has no Reach of its own.
func (s *Sandbox) AskWith(reachOf func(command string) tool.Reach) { s.reachOf.Store(&reachOf) }

// prepareNetwork leads a profile's commands to the proxy.
func (s *Sandbox) prepareNetwork(p *profile) error {
	if s.proxy == nil || p.unconfined || p.unmasked || p.local {
		return nil
	}
	// belay goes through the user's proxy by itself, and keeps its password.
	p.env = slices.DeleteFunc(p.env, func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToLower(entry), "=")
		return name == "http_proxy" || name == "https_proxy" || name == "all_proxy"
	})
	if p.policy.Network().Mode == network.Allowlist {
		url := "http://" + network.Address().String()
		if s.hostListener != nil {
			url = "http://" + s.hostListener.Addr().String()
		}
		for _, setting := range []string{"HTTP_PROXY=" + url, "HTTPS_PROXY=" + url, "ALL_PROXY=" + url, "NO_PROXY=localhost,127.0.0.1,::1"} {
			p.env = append(p.env, setting, strings.ToLower(setting))
		}
		p.env = append(p.env, "NODE_USE_ENV_PROXY=1")
	}
	if err := s.showRoots(p); err != nil {
		return err
	}
	return s.lendCredentials(p)
}

// announce tells the proxy of a command that is about to start.
func (l *launch) announce() {
	if l.proxy == nil || !l.guarded {
		return
	}
	reach := l.command.Reach
	if reachOf := l.reachOf.Load(); reach.Ask == nil && reach.Refused == nil && reachOf != nil {
		reach = (*reachOf)(strings.Join(l.command.Argv, " "))
	}
	a := network.Asker{
		Hosts: slices.Concat(l.profile.hosts, reach.Hosts), Ask: reach.Ask, Refused: reach.Refused,
		Credentials: slices.Concat(l.profile.credentials, l.standInCredentials()),
	}
	id := l.id
	if !l.profile.traps.TCP {
		id = network.Unknown
	}
	l.traffic = l.proxy.Begin(id, a)
}

// networkNotes takes what the proxy has to say about a command.
func networkNotes(traffic *network.Command) (notes []string) {
	if traffic != nil {
		for _, err := range traffic.Notes() {
			notes = append(notes, "sandbox: "+err.Error())
		}
	}
	return notes
}

// loopbackServices returns the services of this machine that are allowed, each once.
func loopbackServices(allowed []string) (services []netip.AddrPort) {
	for _, entry := range allowed {
		at, err := netip.ParseAddrPort(strings.Replace(strings.ToLower(entry), "localhost:", "127.0.0.1:", 1))
		if err == nil && at.Addr().IsLoopback() && at.Port() != 0 && at != network.Address() && !slices.Contains(services, at) {
			services = append(services, at)
		}
	}
	return services
}

// listenFor has a supervisor with no broker listen in its own network: for the proxy,
// and for the allowed services of this machine, which clients never ask a proxy for.
func (s *Sandbox) listenFor(b backend, o *supervisor.Options) {
	if rules := s.Policy().Network(); o.OwnNetwork && rules.Mode == network.Allowlist && !b.abilities().broker {
		for _, at := range append(loopbackServices(rules.Hosts), network.Address()) {
			o.Listen = append(o.Listen, at.String())
		}
	}
}

// serveNetwork gives the proxy the sockets in a supervisor's own network.
func (s *Sandbox) serveNetwork(r *runner, o supervisor.Options) (err error) {
	for _, file := range r.Listeners {
		ln, failure := net.FileListener(file)
		file.Close()
		if err = errors.Join(err, failure); failure == nil {
			r.sockets = append(r.sockets, ln)
			go s.proxy.Serve(ln, ln.Addr().(*net.TCPAddr).AddrPort())
		}
	}
	if err != nil || s.proxy == nil || !o.OwnNetwork || len(o.Listen) > 0 {
		return err
	}
	// Some resolvers, musl's among them, cannot be told to use TCP.
	fd, err := r.Socket(syscall.AF_INET, syscall.SOCK_DGRAM)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "name server")
	defer file.Close()
	if syscall.Bind(fd, &syscall.SockaddrInet4{Addr: network.Address().Addr().As4(), Port: 53}) != nil {
		return nil //nolint:nilerr // a security module can refuse the port, and TCP still works
	}
	conn, err := net.FilePacketConn(file)
	if err == nil {
		r.sockets = append(r.sockets, conn)
		go s.proxy.ServeDNS(conn)
	}
	return err
}
