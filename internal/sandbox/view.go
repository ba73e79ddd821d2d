package sandbox

import (
	"os"
	"runtime"
	"slices"
	"strings"

	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/sandbox/rootfs"
	"belay/internal/sandbox/supervisor"
)

// rights tells apart the commands that cannot share a view.
type rights struct {
	unconfined, readOnly bool
	bare                 bool // the guard's own git, which has to see what is masked
}

// A view is a policy, compiled.
type view struct {
	policy *policy.Policy
	spec   supervisor.View
	env    []string
}

func (s *Sandbox) rightsOf(c Command) rights {
	mode := s.policy.Mode()
	return rights{
		unconfined: mode == policy.FullAccess && !c.ReadOnly && !c.Confined,
		readOnly:   mode == policy.ReadOnly || c.ReadOnly,
		bare:       c.bare,
	}
}

// viewFor returns the view that commands with these rights share, or, for a loan
// or a terminal, one that is c's alone.
func (s *Sandbox) viewFor(c Command) (*view, error) {
	r := s.rightsOf(c)
	if c.Terminal || len(c.Lend) > 0 {
		v, err := s.compile(r, c.Lend)
		if err == nil {
			v.spec.Single = true
		}
		return v, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.views[r] == nil {
		v, err := s.compile(r, nil)
		if err != nil {
			return nil, err
		}
		s.views[r] = v
	}
	return s.views[r], nil
}

func (s *Sandbox) compile(r rights, lend []string) (*view, error) {
	p := s.policy
	if !r.unconfined {
		p = p.Confined().WithTemp(s.temp, s.machine.mounts())
	}
	if r.readOnly {
		p = p.ReadOnly()
	}
	p, err := p.Lend(lend)
	if err != nil {
		return nil, err
	}
	v := &view{policy: p, env: p.Environ()}
	grants := p.Grants()
	if !r.unconfined {
		for _, g := range grants {
			if g.Create {
				// If it cannot be made, the tool could not have made it either.
				_ = os.MkdirAll(g.Path, 0o755)
			}
		}
	}
	if r.unconfined || runtime.GOOS != "linux" {
		v.spec = supervisor.View{Unconfined: true, Bare: r.bare}
		return v, nil
	}

	v.spec = supervisor.View{ABI: s.machine.abi, Frozen: r.readOnly, Bare: r.bare}
	root := &v.spec.Root
	if s.machine.mounts() {
		root.Home, root.Temp = p.Home(), s.temp
		for _, l := range p.Links() {
			root.Links = append(root.Links, rootfs.Link(l))
		}
		if r.bare {
			// Other views have these in the guard's plan.
			root.Hidden = p.Hidden()
		}
	} else {
		v.spec.Offline = p.Network().Mode != network.Open
		if grants, err = p.Carved(); err != nil {
			return nil, err
		}
		// Semaphores live here, and without mounts there is only the host's.
		const shm = "/dev/shm"
		if !slices.ContainsFunc([]string{p.Root(), p.Home(), p.DataDir(), s.temp}, func(dir string) bool { return safefile.Within(dir, shm) }) {
			grants = append(grants, policy.Grant{Path: shm, Write: true})
		}
	}
	for _, g := range grants {
		root.Grants = append(root.Grants, rootfs.Grant{Path: g.Path, Write: g.Write, Socket: g.Socket, List: g.List})
	}
	if os.Geteuid() == 0 {
		// tar takes root for all-powerful, and would fail when it cannot give files away.
		v.env = append(v.env, "TAR_OPTIONS="+strings.TrimSpace(getenv(v.env, "TAR_OPTIONS")+" --no-same-owner"))
	}
	return v, nil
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
