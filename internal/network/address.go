package network

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // it is what ssh uses
	"encoding/base64"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// special lists the blocks of IANA's special-purpose registries that are not
// globally reachable, or that carry another address inside.
var special = sync.OnceValue(func() (blocks []netip.Prefix) {
	for _, block := range []string{
		"0.0.0.0/8", "10.0.0.0/8", "127.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16",
		"100.64.0.0/10",                                                                   // carrier-grade NAT
		"169.254.0.0/16",                                                                  // link-local, and most clouds' metadata
		"192.0.0.0/24",                                                                    // protocol assignments
		"192.88.99.0/24",                                                                  // 6to4 relays
		"198.18.0.0/15",                                                                   // benchmarking
		"224.0.0.0/3",                                                                     // multicast, reserved, broadcast
		"2001::/23",                                                                       // protocol assignments, Teredo among them
		"2002::/16",                                                                       // 6to4
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20", // documentation
		"168.63.129.16/32", // Azure's host agent, which only looks public
	} {
		blocks = append(blocks, netip.MustParsePrefix(block))
	}
	return blocks
})

// Public reports whether addr is a public unicast address. In IPv6 only
// 2000::/3 is, which leaves out mapped and NAT64 forms whatever they carry.
func Public(addr netip.Addr) bool {
	if !addr.IsValid() || addr.Zone() != "" || addr.Is6() && addr.As16()[0]&0xe0 != 0x20 {
		return false
	}
	for _, block := range special() {
		if block.Contains(addr) {
			return false
		}
	}
	return true
}

// listed reports whether an entry of list, written as in Rules.Hosts, covers hostport.
func listed(list []string, hostport string) bool {
	host, port := split(hostport)
	_, err := netip.ParseAddr(host)
	isName := err != nil
	for _, entry := range list {
		if isHashOf(entry, host, port) {
			return true
		}
		h, p := split(entry)
		if p != "" && p != port {
			continue
		}
		if h == host || isName && !strings.Contains(host, "@") && strings.HasPrefix(h, "*.") && strings.HasSuffix(host, h[1:]) {
			return host != ""
		}
	}
	return false
}

// isHashOf reports whether entry is this server as ssh hashes it in known_hosts.
func isHashOf(entry, host, port string) bool {
	hashed, ok := strings.CutPrefix(entry, "|1|")
	if !ok {
		return false
	}
	salt, sum, _ := strings.Cut(hashed, "|")
	key, _ := base64.StdEncoding.DecodeString(salt) // a bad one gives another sum
	if port != "22" {
		host = "[" + host + "]:" + port
	}
	mac := hmac.New(sha1.New, key)
	mac.Write([]byte(host))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
}

// listedOnAnyPort reports whether an entry of list covers some port of host.
func listedOnAnyPort(list []string, host string) bool {
	return slices.ContainsFunc(list, func(entry string) bool {
		name, _ := split(entry)
		return listed([]string{name}, host)
	})
}

// listedExactly reports whether list has exactly this host:port.
func listedExactly(list []string, hostport string) bool {
	host, port := split(hostport)
	for _, entry := range list {
		if h, p := split(entry); h == host && p == port && p != "" {
			return true
		}
	}
	return false
}

// split gives the one spelling of a host and an optional port.
func split(hostport string) (host, port string) {
	host, port, err := net.SplitHostPort(hostport)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(hostport, "["), "]"), ""
	}
	if n, err := strconv.ParseUint(port, 10, 16); err == nil {
		port = strconv.FormatUint(n, 10)
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.String(), port
	}
	return strings.TrimSuffix(strings.ToLower(host), "."), port
}

func isLocalhost(host string) bool {
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// isName reports whether host is a DNS name that no resolver could read as an
// address instead, as inet_aton does with 2130706433, 0x7f.1 or 127.1.
func isName(host string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	if host == "" || len(host) > 253 || strings.Trim(host, letters+"0123456789-_.") != "" {
		return false
	}
	last := host[strings.LastIndexByte(host, '.')+1:]
	return last != "" && strings.IndexByte(letters, last[0]) >= 0
}
