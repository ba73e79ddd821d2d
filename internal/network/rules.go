package network

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// A Mode says what commands and tools may reach, as --network does.
type Mode string

// The modes.
const (
	Guarded   Mode = "guarded"
	Open      Mode = "open"
	Allowlist Mode = "allowlist"
	Off       Mode = "off"
)

// Rules are a mode and the hosts that the user allowed.
type Rules struct {
	Mode Mode
	// An entry of Hosts is "host", for every port, or "*.host", for every name
	// below host but not host itself. Either may end in ":port".
	Hosts []string
}

// Proxied reports whether commands reach the network through a [Proxy].
func (m Mode) Proxied() bool { return m == Guarded || m == Allowlist }

// Authorize returns nil if the mode lets asker, a tool, reach hostport at all. Its
// error says how to allow that.
func (r Rules) Authorize(asker, hostport string) error {
	if r.Mode == Off {
		return errors.New("the network is off")
	}
	if r.Mode != Allowlist || listed(r.Hosts, hostport) {
		return nil
	}
	return &Refusal{Question: Question{Host: entryFor(hostport), What: asker + "'s request to " + hostport, Why: whyUnlisted}}
}

// IsEntry reports whether text is written as in [Rules.Hosts].
func IsEntry(text string) bool {
	host, port := split(text)
	_, notAddress := netip.ParseAddr(host)
	_, notPort := strconv.ParseUint(cmp.Or(port, "0"), 10, 16)
	return notPort == nil && (notAddress == nil || isName(strings.TrimPrefix(host, "*.")))
}

// EntryOf returns the entry that allows the server of a URL, or none if text is not one.
func EntryOf(text string) []string {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" {
		return nil
	}
	port := map[string]string{"http": "80", "https": "443", "ssh": "22", "git+ssh": "22", "git": "9418"}[u.Scheme]
	entry := entryFor(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)))
	if port == "" || !IsEntry(entry) || strings.Contains(entry, "*") {
		return nil
	}
	return []string{entry}
}

// RemoteEntry is EntryOf for a git remote, which may also be written as user@host:path.
func RemoteEntry(remote string) []string {
	if server, _, ok := strings.Cut(remote, ":"); ok && !strings.Contains(remote, "://") && !strings.Contains(server, "/") {
		remote = "ssh://" + server
	}
	return EntryOf(remote)
}

// entryFor returns the narrowest entry that a user would write to allow hostport.
func entryFor(hostport string) string {
	host, port := split(hostport)
	if isName(host) && !isLocalhost(host) && (port == "80" || port == "443") {
		return host
	}
	return net.JoinHostPort(host, port)
}
