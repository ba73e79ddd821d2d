package sandbox

import (
	"os"
	"slices"
	"strings"

	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/sandbox/broker"
	"belay/internal/sandbox/supervisor"
)

// rights tells apart the commands that cannot share a profile.
type rights struct {
	unconfined, readOnly bool
	reader               bool // see Reader
	local                bool // git of belay's own that only reads, so it waits for no certificates and no caches
	unmasked             bool // the guard's own git, which has to see the secrets
	standIns             bool // see looksAtStandIns
	hostPaths            bool // tools reach the mirror by the caches' usual paths
}

// A profile is a policy as one back end enforces it.
type profile struct {
	rights
	backend backend
	policy  *policy.Policy
	spec    supervisor.Profile
	env     []string
	// borrowed says that the caches are another sandbox's.
	borrowed bool

	network      broker.Network // nil if the kernel alone decides
	hosts        []string       // of its integrations
	credentials  []network.Credential
	traps        broker.Traps
	brokerRights broker.Rights
}

// profileFor returns the profile that commands with c's rights share, or, for a loan
// or a terminal, one that is c's alone.
func (s *Sandbox) profileFor(c Command) (*profile, error) {
	mode := s.Policy().Mode()
	r := rights{
		unconfined: mode == policy.FullAccess && !c.ReadOnly && !c.Confined,
		readOnly:   mode == policy.ReadOnly || c.ReadOnly || c.Reader != nil,
		reader:     c.Reader != nil,
		local:      c.local,
		unmasked:   c.unmasked,
		standIns:   s.looksAtStandIns(c),
		hostPaths:  !c.local && s.Policy().CacheMirror() != "" && (s.Policy().UsesPnpm() || s.caches.UsesHostPaths()),
	}
	if c.Terminal || c.Apart || len(c.Lend) > 0 || s.brief.Load() {
		p, err := s.compile(r, c.Lend)
		if err == nil {
			p.spec.Single = true
		}
		return p, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.profiles[r] == nil {
		p, err := s.compile(r, nil)
		if err != nil {
			return nil, err
		}
		s.profiles[r] = p
	}
	return s.profiles[r], nil
}

// looksAtStandIns reports whether c must see the size and times of some stand-in. In the
// basic tier that costs a trap for each file that it looks at.
func (s *Sandbox) looksAtStandIns(c Command) bool {
	if c.local {
		return s.tracked.Load()
	}
	return s.standIns.Load()
}

func (s *Sandbox) compile(r rights, lend []string) (_ *profile, err error) {
	p := &profile{rights: r, backend: unconfined{}, policy: s.Policy(), network: s.network}
	if mounts := s.backend.abilities().privateTemp; !r.unconfined {
		p.backend, p.policy = s.backend, p.policy.Confined().WithTemp(s.temp, mounts).WithCaches(s.caches.Dir(), mounts)
	}
	if r.readOnly {
		p.policy = p.policy.ReadOnly()
	}
	if r.local {
		p.policy, p.network = p.policy.WithoutCaches().WithNetwork(network.Off), nil
	}
	if r.reader {
		p.policy, p.network = p.policy.WithoutPassed(), nil
	}
	if p.policy, err = p.policy.Lend(lend); err != nil {
		return nil, err
	}
	p.env, p.spec = p.policy.Environ(), supervisor.Profile{ReadOnly: r.readOnly, Unmasked: r.unmasked}
	if !r.unconfined && !r.local {
		if err := s.prepareCaches(p); err != nil {
			return nil, err
		}
	}
	if err := p.backend.compile(p); err != nil {
		return nil, err
	}
	if r.reader {
		p.traps = broker.Traps{Reader: true, Perform: p.traps.Perform, Stat: p.traps.Stat}
	}
	if err := s.prepareBroker(p); err != nil {
		return nil, err
	}
	if err := s.prepareNetwork(p); err != nil {
		return nil, err
	}
	if !p.spec.Unconfined && os.Geteuid() == 0 {
		// tar takes root for all-powerful, and would fail when it cannot give files away.
		p.env = append(p.env, "TAR_OPTIONS="+strings.TrimSpace(getenv(p.env, "TAR_OPTIONS")+" --no-same-owner"))
	}
	return p, nil
}

func getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// mergeEnv joins lists of variables. The last value of each name holds.
func mergeEnv(lists ...[]string) []string {
	all := slices.Concat(lists...)
	index := make(map[string]int, len(all))
	env := all[:0]
	for _, entry := range all {
		name, _, _ := strings.Cut(entry, "=")
		if i, ok := index[name]; ok {
			env[i] = entry
		} else {
			index[name], env = len(env), append(env, entry)
		}
	}
	return env
}
