package sandbox

import (
	"slices"

	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/sandbox/broker"
	"belay/internal/sandbox/confine"
	"belay/internal/sandbox/rootfs"
	"belay/internal/sandbox/supervisor"
)

// brokered is the basic tier. Commands see the host's files. Landlock lets them only read
// and run what is granted, and the broker opens and changes files for them.
type brokered struct {
	unconfined
	abi int
}

func (brokered) tier() string { return Basic }

func (brokered) abilities() abilities { return abilities{standIns: true, proxy: true, broker: true} }

func (b brokered) gaps() []Shortfall {
	return append(gapsBelow(b.abi, gap{confine.ABIUnixSockets, "a command cannot use Unix datagram sockets", ""}), Shortfall{
		What: "without namespaces a command can list the ids of your processes and the names in /tmp, change a process's priority, " +
			"and use your other terminals and System V IPC; unless the network is open it cannot send UDP, even on loopback",
		Fix:    "Use the full tier, which needs user namespaces and no tier = \"basic\" under [sandbox]",
		breaks: "process_list terminals",
	}, Shortfall{
		What: "without mounts a command can enter a cache of its own, or run a program there, only by $XDG_CACHE_HOME or the tool's variable, not by ~/.cache",
		Fix:  "Use the full tier, or `belay allow --write` that tool's directory",
	})
}

func (b brokered) compile(p *profile) error {
	if err := (landlockOnly{abi: b.abi}).compile(p); err != nil || p.unmasked {
		return err
	}
	r := broker.Rights{ABI: b.abi, Temp: []string{"/tmp", "/dev/shm"}, Readable: append(rootfs.Devices(), "/proc", "/dev/ptmx", "/dev/pts")}
	for _, g := range p.policy.Grants() {
		r.Readable = append(r.Readable, g.Path)
		if g.Socket {
			r.Sockets = append(r.Sockets, g.Path)
		}
		if g.Write && !isDevice(g.Path) {
			r.Writable = append(r.Writable, g.Path)
		}
	}
	grants := p.spec.Root.Grants
	for i, g := range grants {
		grants[i].Write = g.Write && isDevice(g.Path)
	}
	for _, dir := range r.Temp {
		grants = append(grants, rootfs.Grant{Path: dir}) // to run what they build there
	}
	p.spec.Root.Grants, p.spec.Brokered, p.brokerRights = grants, true, r
	p.spec.Offline = p.spec.Offline && p.network == nil
	p.traps = broker.Traps{Perform: true, Stat: p.standIns, Mirror: !p.local, Inspect: p.hostPaths, Signals: b.abi < confine.ABIScopes, TCP: p.network != nil}
	return nil
}

func (brokered) setProtections(_ *supervisor.Supervisor, b *broker.Broker, list []rootfs.Protection) error {
	return b.Protect(list)
}

func isDevice(path string) bool {
	return safefile.Within(path, "/dev") && !safefile.Within(path, "/dev/shm")
}

// landlockOnly is the basic tier where there is no broker: commands are kept to their grants, and no more.
type landlockOnly struct {
	unconfined
	abi      int
	noBroker error
}

func (landlockOnly) tier() string { return Basic }

func (b landlockOnly) gaps() []Shortfall {
	lost := brokerGap(b.noBroker, "; a command can read and remove secret files in the workspace, and change modes and times outside it; its caches start empty",
		"attributes secrets control_files process_list terminals")
	return append(lost, gapsBelow(b.abi,
		gap{confine.ABIScopes, "a command can signal the user's other processes", "signals"},
		gap{confine.ABIUnixSockets, "a command cannot use named Unix sockets, not even its own", ""})...)
}

func (b landlockOnly) compile(p *profile) error {
	grants, err := p.policy.Carved()
	if err != nil {
		return err
	}
	// Semaphores live here, and without mounts there is only the host's.
	const shm = "/dev/shm"
	temp, _ := p.policy.Temp()
	if !slices.ContainsFunc([]string{p.policy.Root(), p.policy.Home(), p.policy.DataDir(), temp}, func(dir string) bool { return safefile.Within(dir, shm) }) {
		grants = append(grants, policy.Grant{Path: shm, Write: true})
	}
	p.spec.ABI, p.spec.Root.Grants = b.abi, kernelGrants(grants)
	p.spec.Offline = p.policy.Network().Mode != network.Open
	return nil
}
