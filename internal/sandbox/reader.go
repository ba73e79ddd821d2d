package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"belay/internal/sandbox/protect"
)

// A Reader limits a command to what the Read tool could do. The command can write, signal
// and connect nowhere, opens no file that Read would refuse, and gets no variable that only
// pass_env or an integration lets in. At its first attempt at more it is ended, and its
// Exit says so. It takes a broker.
type Reader struct {
	// Refuses names further files that it may not open.
	Refuses func(path string) bool
	// Hides names those of them that a search leaves out. In the workspace, opening one fails and the command goes on.
	Hides func(path string) bool
}

// reading is the state of a launch that has a Reader.
type reading struct {
	plan        atomic.Pointer[protect.Plan]
	overstepped chan struct{} // holds a value from the first refusal on
	over        atomic.Bool
	leftOut     atomic.Bool
}

func (s *Sandbox) launched(id CommandID) *launch {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.launches[id]
}

func (s *Sandbox) overstepped(id CommandID) {
	if l := s.launched(id); l != nil && l.reading != nil && !l.reading.over.Swap(true) {
		l.reading.overstepped <- struct{}{}
	}
}

// endIfOverstepped saves the time that a command would spend on a result that is dropped.
func (r *reading) endIfOverstepped(p *Process) {
	select {
	case <-r.overstepped:
		p.Kill()
	case <-p.done:
	}
}

func (s *Sandbox) hides(id CommandID, path string) bool {
	l := s.launched(id)
	if l == nil || l.reading == nil || !l.command.Reader.Hides(path) || !l.profile.searches(path) {
		return false
	}
	l.reading.leftOut.Store(true)
	l.refused.note(fmt.Sprintf("sandbox: %q was left out, since a rule of the user's keeps Read from it", strings.TrimPrefix(path, l.profile.policy.Dir()+"/")))
	return true
}

// mayRead decides on the file that a reader has found at path.
func (s *Sandbox) mayRead(id CommandID, path string, file fs.FileInfo) bool {
	l := s.launched(id)
	if l == nil || l.reading == nil || l.command.Reader.Refuses(path) {
		return false
	}
	p := s.Policy()
	if file.IsDir() && !p.Lent(path) || p.CheckRead(path) == nil && !s.guard.IsSecretFile(file) && !p.IsSecret(path) {
		return true
	}
	plan := l.reading.plan.Load()
	return slices.ContainsFunc(slices.Concat(plan.Masks, plan.GitConfigs), func(m protect.Mask) bool {
		if m.Path != path && m.Source != p.HostPath(path) {
			return false
		}
		standIn, err := os.Stat(m.Source)
		return err == nil && os.SameFile(standIn, file)
	})
}
