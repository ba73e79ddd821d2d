package workspace

import (
	"errors"

	"belay/internal/policy"
)

// A SharedTemp knows the session's part of a /tmp that it shares with the host.
type SharedTemp interface {
	// ReachesTemp reports whether path is in an entry that is the session's, or that does not exist.
	ReachesTemp(path string) bool
	// AdoptTemp makes the entry that path is in the session's.
	AdoptTemp(path string)
}

func (w *Workspace) mayRead(path string) error  { return w.orTemp(path, w.policy().CheckRead(path)) }
func (w *Workspace) mayList(path string) error  { return w.orTemp(path, w.policy().CheckDir(path)) }
func (w *Workspace) mayWrite(path string) error { return w.orTemp(path, w.policy().CheckWrite(path)) }

// orTemp lifts a denial whose only cause is that no grant covers a path that commands reach in /tmp.
func (w *Workspace) orTemp(path string, err error) error {
	if d, ok := errors.AsType[*policy.Denial](err); ok && d.Kind == policy.KindOutside && w.opts.Temp != nil && w.opts.Temp.ReachesTemp(path) {
		return nil
	}
	return err
}

// adoptTemp returns what to call after changes, so that commands reach the files too.
func (w *Workspace) adoptTemp(changes []Change) (after func()) {
	var paths []string
	for _, c := range changes {
		if w.opts.Temp != nil && w.policy().CheckWrite(c.Path.real) != nil && w.mayWrite(c.Path.real) == nil {
			paths = append(paths, c.Path.real)
		}
	}
	return func() {
		for _, path := range paths {
			w.opts.Temp.AdoptTemp(path)
		}
	}
}
