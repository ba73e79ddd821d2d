package sandbox

import (
	"fmt"
	"path/filepath"
	"strings"

	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/sandbox/protect"
	"belay/internal/sandbox/seatbelt"
)

// This file decides for macOS, and builds everywhere so that it is tested everywhere.

// macOS confines each command with a Seatbelt profile, by sandbox-exec at the front of its arguments.
type macOS struct {
	unconfined
	proxyPort uint16 // on loopback, under an allowlist
}

func (macOS) abilities() abilities { return abilities{proxy: true} }

func (macOS) tier() string { return Full }

// compile moves the directories that mktemp and Apple's tool shims use in place of TMPDIR.
func (b macOS) compile(p *profile) error {
	p.env = append(p.env, "DIRHELPER_USER_DIR_SUFFIX="+userDirSuffix(p.policy))
	return b.unconfined.compile(p)
}

func userDirSuffix(p *policy.Policy) string {
	temp, _ := p.Temp()
	return filepath.Base(temp) + "-commands"
}

func (b macOS) wrap(p *policy.Policy, plan protect.Plan, argv []string) []string {
	r := seatbeltRights(p, plan)
	if b.proxyPort != 0 {
		r.Ports = append(r.Ports, b.proxyPort)
		for _, at := range loopbackServices(p.Network().Hosts) {
			r.Ports = append(r.Ports, at.Port())
		}
	}
	return seatbelt.Wrap(r, argv)
}

func (macOS) gaps() []Shortfall {
	return []Shortfall{{
		What:   "on macOS /tmp is closed, the network cannot be guarded, a daemon can outlive its command, memory and disk are not limited, and belay cannot tell your changes from a command's",
		Fix:    "For all of the sandbox, run belay in a Linux virtual machine",
		breaks: "process_list lifetime network attribution limits",
	}}
}

// nested is for a belay that already runs inside Seatbelt, which cannot be applied twice.
type nested struct{ unconfined }

func (nested) tier() string { return Basic }

// seatbeltBackend reads the result of running a probe under sandbox-exec.
func seatbeltBackend(output string, err error) (backend, Shortfall) {
	switch {
	case err == nil:
		return macOS{}, Shortfall{}
	case seatbelt.Nested(output):
		return nested{}, Shortfall{
			What:   "belay is already inside a macOS sandbox and cannot add its own, so commands are bound only by that outer one",
			Fix:    "Start belay from an ordinary terminal",
			breaks: promises,
		}
	}
	return missingSandbox(Shortfall{
		What: fmt.Sprintf("there is no sandbox, because %s failed (%v: %s)", seatbelt.Program, err, strings.TrimSpace(output)),
		Fix:  "Report this with your macOS version, or accept the risk with --sandbox danger-full-access",
	})
}

func seatbeltRights(p *policy.Policy, plan protect.Plan) seatbelt.Rights {
	r := seatbelt.Rights{Temp: p.TempDir(), UserDirSuffix: userDirSuffix(p), Network: p.Network().Mode == network.Open, Hidden: p.Hidden(), Locked: plan.ReadOnly, Pinned: plan.Fixed}
	for _, g := range p.Grants() {
		switch {
		case g.Socket:
			r.Sockets = append(r.Sockets, g.Path)
		case g.Write:
			r.Write = append(r.Write, g.Path)
		default:
			r.Read = append(r.Read, g.Path)
		}
	}
	for _, m := range plan.Masks {
		if !p.Lent(m.Path) {
			r.Hidden = append(r.Hidden, m.Path)
		}
	}
	return r
}
