package undo

import (
	"path/filepath"
	"slices"

	"belay/internal/safefile"
)

// Origin returns the checkout whose turn an undo in dir should take back. That is
// root, the one that dir is in now, unless a later turn moved the checkout's
// bounds by removing a repository or making one.
func Origin(dataDir, root, dir string) string {
	store := storeDir(dataDir)
	origin, newest := root, archiveFor(store, root).pending(root)
	for other, last := dir, ""; other != last; other, last = filepath.Dir(other), other {
		if other == root {
			continue
		}
		if h := archiveFor(store, other).pending(other); h != nil && h.appliesTo(root, dir) && (newest == nil || h.Time.After(newest.Time)) {
			origin, newest = other, h
		}
	}
	return origin
}

// pending returns the newest turn that has changes in effect, or that was cut off
// and may have.
func (a archive) pending(root string) *history {
	if a.checkout().isNot(checkoutAt(root)) {
		return nil
	}
	turns, _ := a.list()
	for _, n := range slices.Backward(turns) {
		h, err := readHistory(a, n)
		if err != nil {
			return nil // the store reports it, if this is the archive that is opened
		}
		if !h.task(false).empty() || h.ready && !h.ended {
			return h
		}
	}
	return nil
}

// appliesTo reports whether a turn of another checkout belongs to dir, which is now
// in root. One that merely ran further up does not: a project below it is its own.
func (h *history) appliesTo(root, dir string) bool {
	then := string(h.Layout.Root)
	return safefile.Within(then, root) || slices.Contains(h.Layout.Scopes, name(dir)) ||
		root == dir && slices.ContainsFunc(h.task(false).goals, func(w goal) bool { return w.path == join(then, ".git") && w.expect.Kind == absent })
}
