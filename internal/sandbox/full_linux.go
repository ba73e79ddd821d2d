package sandbox

import (
	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/sandbox/broker"
	"belay/internal/sandbox/confine"
	"belay/internal/sandbox/rootfs"
	"belay/internal/sandbox/spawn"
	"belay/internal/sandbox/supervisor"
)

// namespaced is the full tier: commands get a root that holds only their grants.
type namespaced struct {
	unconfined
	abi      int
	noBroker error
}

func (namespaced) tier() string { return Full }

func (b namespaced) abilities() abilities {
	return abilities{standIns: true, privateTemp: true, proxy: true, broker: b.noBroker == nil}
}

func (b namespaced) gaps() []Shortfall {
	return append(brokerGap(b.noBroker, "", ""), gapsBelow(b.abi,
		gap{confine.ABIScopes, "with the network open, a command can reach the host's abstract Unix sockets", ""},
		gap{confine.ABIUnixSockets, "a command can reach a host server whose Unix socket lies inside a grant", "unix_sockets"})...)
}

func (namespaced) namespaces(p *policy.Policy) spawn.Kind {
	return spawn.Kind{Namespaces: true, OwnNetwork: p.Network().Mode != network.Open}
}

func (b namespaced) compile(p *profile) error {
	root := rootfs.Spec{Grants: kernelGrants(p.policy.Grants()), Home: p.policy.Home()}
	root.Empty = p.policy.SharedDirs()
	root.Temp, _ = p.policy.Temp()
	for _, c := range p.policy.Caches() {
		root.Caches = append(root.Caches, rootfs.Cache{Path: c.Path, Source: c.Own, Write: !p.readOnly, Warm: c.Warm, Borrowed: p.borrowed})
	}
	for _, l := range p.policy.Links() {
		root.Links = append(root.Links, rootfs.Link(l))
	}
	if p.unmasked {
		// Other profiles have these among their protections.
		root.Hidden = p.policy.Hidden()
	}
	p.spec.ABI, p.spec.Root = b.abi, root
	if b.noBroker == nil && !p.unmasked && !p.local {
		p.traps = broker.Traps{Watch: true, TCP: p.network != nil}
	}
	return nil
}

func (namespaced) setProtections(s *supervisor.Supervisor, _ *broker.Broker, list []rootfs.Protection) error {
	s.SetProtections(list)
	return nil
}

func kernelGrants(grants []policy.Grant) (list []rootfs.Grant) {
	for _, g := range grants {
		list = append(list, rootfs.Grant{Path: g.Path, Write: g.Write, Socket: g.Socket, List: g.List})
	}
	return list
}
