package sandbox

import (
	"cmp"
	"fmt"
	"syscall"

	"belay/internal/sandbox/broker"
	"belay/internal/sandbox/protect"
)

// tellGuard says who is about to write a file, which decides whether it can be a secret.
func (s *Sandbox) tellGuard(p *profile, c Change) {
	l := s.launched(c.Command)
	w := protect.Write{Command: c.Command, Path: c.Path, Credential: l == nil || l.credential}
	if c.Op == broker.Rename {
		w.From, w.Path = c.Path, c.To
	}
	if c.Op == broker.Write || c.Op == broker.Rename {
		s.guard.Changing(p.policy, w)
	}
}

// keepStandInsOut refuses the link or the rename by which git would store a stand-in as an object.
func (s *Sandbox) keepStandInsOut(p *profile, c Change) error {
	path := cmp.Or(c.To, c.Path)
	name := s.guard.StandInStoredAt(path)
	if name == "" || c.Op == broker.Remove || !p.searches(path) {
		return nil
	}
	s.refusedTo(c.Command).note(fmt.Sprintf("sandbox: git was kept from storing the stand-in for %s, or a copy of it, since that is not the file's real content. "+
		"Leave that path out, as `git add -A` does for the file itself from the next command on; only the user can commit a secret file", name))
	return syscall.EPERM
}
