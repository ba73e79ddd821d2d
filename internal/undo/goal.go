package undo

import (
	"cmp"
	"slices"
)

// A goal is what an undo or redo asks of one path, before the disk is looked at.
type goal struct {
	path string
	// expect is the state that the path should be in, and target the one to give it.
	expect, target state
	// mixed says that someone else changed the path between two of the turn's tools.
	mixed bool
}

// goals returns the goals that undo the turn's own changes. With all, they also
// undo the changes of unknown origin.
func (h *history) goals(all bool) []goal {
	var goals []goal
	at := map[name]int{}
	for _, c := range h.changes {
		i, again := at[c.Path]
		switch {
		case c.By == byOutsider || c.By != byTool && !all:
		case again:
			goals[i].mixed = goals[i].mixed || !same(goals[i].expect, c.Before)
			goals[i].expect = c.After
		default:
			at[c.Path], goals = len(goals), append(goals, goal{path: string(c.Path), expect: c.After, target: c.Before})
		}
	}
	if !h.undone {
		// What a forced redo overwrote is what the next undo brings back.
		for _, s := range h.last {
			if i, ok := at[s.Path]; s.Forced && ok {
				goals[i].target = s.From
			} else if s.Forced {
				goals = append(goals, goal{path: string(s.Path), expect: s.To, target: s.From})
			}
		}
	}
	return h.Layout.tidyGoals(goals)
}

// redoGoals returns the reverse of what the last undo did.
func (h *history) redoGoals() (goals []goal) {
	for _, s := range h.last {
		goals = append(goals, goal{path: string(s.Path), expect: s.To, target: s.From})
	}
	return h.Layout.tidyGoals(goals)
}

// tidyGoals sorts the goals, and drops those that ask for nothing, for a lock file,
// or for an object to be deleted from a repository that stays.
func (l layout) tidyGoals(goals []goal) []goal {
	removed := map[string]bool{}
	for _, w := range goals {
		if w.expect.Kind == directory && w.target.Kind != directory {
			removed[w.path] = true
		}
	}
	goals = slices.DeleteFunc(goals, func(w goal) bool {
		if same(w.expect, w.target) {
			return true
		}
		if w.target.Kind != absent {
			return w.target.Kind == regular && l.transient(w.path)
		}
		repo := objectRepo(w.path, w.expect.Kind)
		return repo != "" && !removed[repo]
	})
	slices.SortFunc(goals, func(a, b goal) int { return cmp.Compare(a.path, b.path) })
	return goals
}

// unstoredPaths maps the identity of each state that has no stored content to its
// goal's path. Undo can bring such content back only by renaming it from where it is.
func unstoredPaths(goals []goal, pick func(goal) state) map[identity]string {
	by := map[identity]string{}
	for _, w := range goals {
		if s := pick(w); s.Gap != covered || s.Kind == special {
			by[s.identity()] = w.path
		}
	}
	return by
}

// splitPossible splits goals into those that undo can meet and those that it cannot.
// It goes by the log alone; the disk may rule out more.
func splitPossible(goals []goal) (can, cannot []goal) {
	sources := unstoredPaths(goals, func(w goal) state { return w.expect })
	targets := unstoredPaths(goals, func(w goal) state { return w.target })
	for _, w := range goals {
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

// expendable reports whether undo may destroy now to make target. Content that was
// too large to store may be destroyed only to restore the file that it replaced.
func expendable(now, target state) bool {
	return now.Gap == covered || now.committed() || (now.Gap == tooLarge || now.Gap == noRoom) && target.stored()
}
