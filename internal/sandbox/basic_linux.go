package sandbox

import (
	"slices"

	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/sandbox/confine"
)

// landlockOnly is the basic tier: commands see the host's files, and Landlock keeps them to their grants.
type landlockOnly struct {
	unconfined
	abi int
}

func (landlockOnly) tier() string { return Basic }

func (b landlockOnly) gaps() []Shortfall {
	return gapsBelow(b.abi,
		gap{confine.ABIScopes, "a command can signal the user's other processes"},
		gap{confine.ABIUnixSockets, "a command cannot use named Unix sockets, not even its own"})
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
