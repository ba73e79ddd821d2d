package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/sandbox/broker"
	"belay/internal/sandbox/cache"
	"belay/internal/text"
)

// openCaches falls back to caches that end with the session, if belay's data cannot be written.
func (s *Sandbox) openCaches(p *policy.Policy) (err error) {
	if s.cacheOwner != nil {
		s.caches = s.cacheOwner.caches
		return nil
	}
	if s.caches, err = cache.Open(cmp.Or(p.DataDir(), s.temp), p.Root()); err != nil {
		s.caches, err = cache.Open(s.temp, p.Root())
	}
	return err
}

func (s *Sandbox) closeCaches() error {
	if s.cacheOwner != nil {
		return nil
	}
	dropped, err := s.caches.Close(s.cacheLimit)
	if dropped > 0 {
		s.notify(fmt.Sprintf("the commands' caches for this checkout had grown to %s, and were emptied; `cache_mb` under [limits] allows more", text.Size(dropped)))
	}
	return err
}

// prepareCaches makes the profile's caches, and leads its commands there.
func (s *Sandbox) prepareCaches(p *profile) error {
	can := p.backend.abilities()
	p.borrowed = s.cacheOwner != nil
	if err := s.caches.Prepare(p.policy, can.broker, p.borrowed); err != nil {
		return err
	}
	p.env = append(p.env, p.policy.CacheEnv(can.broker || can.privateTemp)...)
	for _, c := range p.policy.Caches() {
		// A mount inside a grant needs a directory of the host's to lie on, and the broker cannot enter one for a command.
		covered := slices.ContainsFunc(p.policy.Grants(), func(g policy.Grant) bool { return safefile.Within(filepath.Dir(c.Path), g.Path) })
		if can.privateTemp && covered && !c.File || !can.privateTemp && can.broker && c.Shared {
			_ = os.MkdirAll(c.Path, 0o700) // if it cannot be made, the tool could not have made it either
		}
	}
	return nil
}

// brokerCaches lets the broker lead p's commands to the mirror.
func (s *Sandbox) brokerCaches(p *profile) *broker.Caches {
	if p.policy.CacheMirror() == "" {
		return nil
	}
	return &broker.Caches{
		Mirror: p.policy.CacheMirror(), Detach: s.caches.Detach,
		At: func(path string) (string, bool, bool) {
			c, ok := p.policy.CacheAt(path)
			return c.Path, c.Warm, ok
		},
		ByHostPath: func(id CommandID, path string) {
			if !p.hostPaths && !p.readOnly && s.caches.UseHostPaths() {
				s.refusedTo(id).note(fmt.Sprintf("sandbox: %s is kept in the commands' own cache; if this command missed a file there, run it again", path))
			}
		},
	}
}
