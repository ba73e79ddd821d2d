package sandbox

import "context"

// Grant opens one more path to the file tools and to the commands that start from now
// on. Those that are running keep the rights that they had.
func (s *Sandbox) Grant(ctx context.Context, path string, write bool) error {
	s.granting.Lock()
	defer s.granting.Unlock()
	next, err := s.Policy().With(path, write)
	if err != nil {
		return err
	}
	// The secrets in the new grant are found before anything can read it.
	if err := s.guard.SetPolicy(ctx, next); err != nil {
		return err
	}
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
