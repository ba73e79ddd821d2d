package checkpoint

import (
	"cmp"
	"slices"
)

// A want is what an undo or redo asks of one path, before the disk is looked at.
type want struct {
	path string
	// expect is the state that the path should be in, and target the one to give it.
	expect, target state
	// mixed says that someone else changed the path between two of the turn's tools.
	mixed bool
}

// wants returns what undoing the turn's own changes asks for, or with all, also
// the changes of unknown origin.
func (h *history) wants(all bool) []want {
	var wants []want
	at := map[name]int{}
	for _, c := range h.changes {
		i, again := at[c.Path]
		switch {
		case c.By == byOutsider || c.By != byTool && !all:
		case again:
			wants[i].mixed = wants[i].mixed || !same(wants[i].expect, c.Before)
			wants[i].expect = c.After
		default:
			at[c.Path], wants = len(wants), append(wants, want{path: string(c.Path), expect: c.After, target: c.Before})
		}
	}
	if !h.undone {
		// What a forced redo overwrote is what the next undo brings back.
		for _, s := range h.last {
			if i, ok := at[s.Path]; s.Forced && ok {
				wants[i].target = s.From
			} else if s.Forced {
				wants = append(wants, want{path: string(s.Path), expect: s.To, target: s.From})
			}
		}
	}
	return h.Layout.spareGit(wants)
}

// redoWants returns the reverse of what the last undo did.
func (h *history) redoWants() (wants []want) {
	for _, s := range h.last {
		wants = append(wants, want{path: string(s.Path), expect: s.To, target: s.From})
	}
	return h.Layout.spareGit(wants)
}

// spareGit sorts the wants, and drops those that ask for nothing, for a lock file,
// or for an object to be deleted from a repository that stays.
func (l layout) spareGit(wants []want) []want {
	removed := map[string]bool{}
	for _, w := range wants {
		if w.expect.Kind == directory && w.target.Kind != directory {
			removed[w.path] = true
		}
	}
	wants = slices.DeleteFunc(wants, func(w want) bool {
		if same(w.expect, w.target) {
			return true
		}
		if w.target.Kind != absent {
			return w.target.Kind == regular && l.transient(w.path)
		}
		repo := objectRepo(w.path, w.expect.Kind)
		return repo != "" && !removed[repo]
	})
	slices.SortFunc(wants, func(a, b want) int { return cmp.Compare(a.path, b.path) })
	return wants
}

// movers indexes the wants that hold unstored content which only a rename can
// give back to another.
func movers(wants []want, holds func(want) state) map[identity]string {
	by := map[identity]string{}
	for _, w := range wants {
		if s := holds(w); s.Gap != covered || s.Kind == special {
			by[s.identity()] = w.path
		}
	}
	return by
}

// sortOut splits wants into those that undo can meet and those that it cannot.
// It goes by the log alone; the disk may have more to say.
func sortOut(wants []want) (can, cannot []want) {
	sources := movers(wants, func(w want) state { return w.expect })
	targets := movers(wants, func(w want) state { return w.target })
	for _, w := range wants {
		_, comesBack := sources[w.target.identity()]
		_, movesAway := targets[w.expect.identity()]
		if (w.target.restorable() || comesBack) && (expendable(w.expect, w.target) || movesAway) {
			can = append(can, w)
		} else {
			cannot = append(cannot, w)
		}
	}
	return can, cannot
}

// expendable reports whether undo may destroy now to make target. Unstored
// content gives way only to the stored file that it replaced.
func expendable(now, target state) bool {
	return now.Gap == covered || now.committed() || (now.Gap == tooLarge || now.Gap == noRoom) && target.stored()
}
