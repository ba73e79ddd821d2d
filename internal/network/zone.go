package network

import (
	"net"
	"net/netip"
	"slices"
)

// A zone says whose network an address is in, from the farthest to the most sensitive.
type zone int

const (
	public zone = iota
	private
	loopback
	linkLocal // and the other addresses at which clouds hand out credentials
)

func localhost() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

func inAny(addr netip.Addr, blocks ...string) bool {
	return slices.ContainsFunc(blocks, func(block string) bool { return netip.MustParsePrefix(block).Contains(addr) })
}

// zoneOf places an address for commands. Unlike [Public], it counts the blocks for
// documentation and benchmarks as public: they are nobody's local network, and VPNs
// and caches hand them out.
func zoneOf(addr netip.Addr) zone {
	addr = addr.Unmap().WithZone("")
	if inAny(addr, "64:ff9b::/96") { // NAT64, by which an IPv6 network reaches IPv4
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	switch {
	case addr.IsLinkLocalUnicast(), inAny(addr, "168.63.129.16/32", "100.100.100.200/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128"):
		return linkLocal
	case addr.IsLoopback(), addr.IsUnspecified():
		return loopback
	case Public(addr), inAny(addr, "192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "198.18.0.0/15", "2001:db8::/32", "3fff::/20", "2001:2::/48"):
		return public
	}
	return private
}

// nearest returns the most sensitive zone of addrs, and an address in it. This
// machine's own addresses are private, and so are its neighbours on a link that has
// public addresses, as most have in IPv6.
func nearest(addrs []netip.Addr) (worst zone, at netip.Addr) {
	for _, addr := range addrs {
		if z := zoneOf(addr); z >= worst {
			worst, at = z, addr
		}
	}
	if worst != public {
		return worst, at
	}
	own, _ := net.InterfaceAddrs() // without the list, the blocks alone decide
	for _, link := range own {
		prefix, err := netip.ParsePrefix(link.String())
		for _, addr := range addrs {
			if err == nil && (addr == prefix.Addr() || Public(addr) && prefix.Contains(addr)) {
				return private, addr
			}
		}
	}
	return public, at
}
