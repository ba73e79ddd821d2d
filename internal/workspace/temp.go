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

// made lets commands reach what has just been made at path, if only orTemp allowed that.
func (w *Workspace) made(path string) {
	if w.opts.Temp != nil && !w.policy().Writable(path) {
		w.opts.Temp.AdoptTemp(path)
	}
}
