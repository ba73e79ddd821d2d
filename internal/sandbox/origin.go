package sandbox

import (
	"belay/internal/sandbox/broker"
	"belay/internal/sandbox/protect"
)

// tellGuard says who is about to write a file, which decides whether it can be a secret. An error refuses the change.
func (s *Sandbox) tellGuard(p *profile, c Change) error {
	l := s.launched(c.Command)
	w := protect.Write{Command: c.Command, Path: c.Path, Credential: l == nil || l.credential}
	switch c.Op {
	case broker.Write:
	case broker.Rename:
		w.From, w.Path = c.Path, c.To
	default:
		return nil
	}
	return s.guard.Changing(p.policy, w)
}
