package sandbox

import (
	"fmt"
	"strings"

	"belay/internal/guard"
	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/sandbox/seatbelt"
)

// This file decides for macOS, and builds everywhere so that it is tested everywhere.

// seatbeltMachine reads the result of running a probe under sandbox-exec.
func seatbeltMachine(output string, err error) machine {
	switch {
	case err == nil:
		return machine{tier: Full}
	case seatbelt.Nested(output):
		return machine{tier: Basic, lack: Shortfall{
			What: "belay is already inside a macOS sandbox and cannot add its own, so commands are bound only by that outer one",
			Fix:  "Start belay from an ordinary terminal",
		}}
	}
	return machine{tier: None, lack: Shortfall{
		What: fmt.Sprintf("there is no sandbox, because %s failed (%v: %s)", seatbelt.Program, err, strings.TrimSpace(output)),
		Fix:  "Report this with your macOS version, or accept the risk with --sandbox danger-full-access",
	}}
}

func seatbeltRights(p *policy.Policy, plan guard.Plan) seatbelt.Rights {
	r := seatbelt.Rights{Temp: p.TempDir(), Network: p.Network().Mode == network.Open, Hidden: p.Hidden(), Locked: plan.ReadOnly, Pinned: plan.Pins}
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
