package sandbox

import (
	"context"
	"errors"
	"slices"

	"belay/internal/policy"
)

// Grant adds a, which came from Policy.Resolve, to the policy. A host holds at once. The rest holds for the
// file tools and for the commands that start from now on: those that are running keep the rights that they had.
func (s *Sandbox) Grant(ctx context.Context, a policy.Access) error {
	s.granting.Lock()
	defer s.granting.Unlock()
	if slices.Contains(s.Policy().Allowed(), a) {
		return nil
	}
	next := s.Policy().Allowing(append(s.Policy().Allowed(), a))
	if warnings := next.Warnings(); !slices.Contains(next.Allowed(), a) {
		return errors.New(warnings[len(warnings)-1])
	}
	return s.setPolicy(ctx, next, a)
}

// Revoke takes back what Grant gave, or a stored grant.
func (s *Sandbox) Revoke(ctx context.Context, a policy.Access) error {
	s.granting.Lock()
	defer s.granting.Unlock()
	allowed := s.Policy().Allowed()
	i := slices.Index(allowed, a)
	if i < 0 {
		return nil
	}
	if a.Path != "" && !a.Secret && !slices.Contains(s.revoked, a) {
		s.revoked = append(s.revoked, a)
	}
	return s.setPolicy(ctx, s.Policy().Allowing(slices.Delete(allowed, i, i+1)), a)
}

// SetBrief says whether the policy holds a grant for one command. While it does, a command's
// whole tree ends with its first process, so that the grant does too.
func (s *Sandbox) SetBrief(brief bool) { s.brief.Store(brief) }

func (s *Sandbox) setPolicy(ctx context.Context, next *policy.Policy, changed policy.Access) error {
	if changed.Host != "" {
		s.policy.Store(next)
		return nil
	}
	// The secrets in a new grant are found before anything can read it. A revoked path stays
	// guarded, since a process that still runs may reach it.
	if err := s.guard.SetPolicy(ctx, next.Allowing(append(next.Allowed(), s.revoked...))); err != nil {
		return err
	}
	s.guard.Learn(next)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.policy.Store(next)
	for _, p := range s.profiles {
		for _, r := range s.runners {
			r.Retire(&p.spec)
		}
	}
	clear(s.profiles)
	return nil
}
