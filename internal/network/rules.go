package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// A Mode says what commands and tools may reach, as --network does.
type Mode string

// The modes.
const (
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

// Authorize returns nil if asker, a command or a tool, may reach hostport. Its
// error says how to allow that.
func (r Rules) Authorize(asker, hostport string) error {
	if r.Mode == Off {
		return errors.New("the network is off")
	}
	if r.Mode == Open || listed(r.Hosts, hostport) {
		return nil
	}
	entry, port := split(hostport)
	if _, err := netip.ParseAddr(entry); err == nil || isLocalhost(entry) {
		entry = net.JoinHostPort(entry, port)
	}
	return fmt.Errorf("%s asked for %s, which is not on the network allowlist. To allow it, add %q to [sandbox] allow_hosts, or pass --allow-host %[3]s",
		asker, hostport, entry)
}
