package undo

import (
	"cmp"
	"slices"
	"strings"

	"belay/internal/safefile"
)

// A goal is what an undo or redo asks of one path, before the disk is looked at.
type goal struct {
	path string
	// expect is the state that the path should be in, and target the one to give it.
	expect, target state
	// mixed says that someone else changed the path between two of the turn's changes to it.
	mixed bool
	// guessed and member are as in a change.
	guessed, member bool
}

// A task is all that an undo or a redo asks.
type task struct {
	goals []goal
	refs  []refChange
	// objects are the files from which git's objects can come back: all that a repository had, and those that the turn made.
	objects, made []change
	// part says that it is for some of the turn's paths, and all that it includes changes of unknown origin.
	part, all bool
}

func (t task) empty() bool {
	return len(t.goals) == 0 && !slices.ContainsFunc(t.refs, func(c refChange) bool { return c.Name != "" })
}

// task returns what is left to undo of the turn's own changes, and with all of those of unknown origin.
func (h *history) task(all bool) task {
	if slices.ContainsFunc(h.undos, func(m move) bool { return !m.part && (m.all || !all) }) {
		return task{}
	}
	goals, at := h.netChanges(all)
	// What a forced redo overwrote is what the next undo brings back.
	for _, s := range h.redone.steps {
		if i, ok := at[s.Path]; s.Forced && ok {
			goals[i].target = s.From
		} else if s.Forced {
			goals = append(goals, goal{path: string(s.Path), expect: s.To, target: s.From})
		}
	}
	for _, m := range h.undos {
		for _, s := range m.steps {
			if i, ok := at[s.Path]; ok {
				goals[i].expect, goals[i].mixed = s.To, false
			}
		}
	}
	return task{goals: h.Layout.tidyGoals(goals), refs: h.refGoals(all), objects: h.objects, all: all}
}

// netChanges returns a goal for each path that changed, whatever has been undone since, and where each is in the list.
func (h *history) netChanges(all bool) (goals []goal, at map[name]int) {
	at = map[name]int{}
	for _, c := range h.changes {
		before, after := h.resolve(c.Before), h.resolve(c.After)
		switch i, again := at[c.Path]; {
		case !c.By.takenBack(all):
		case again:
			w := &goals[i]
			w.mixed, w.expect = w.mixed || c.Mixed && !all || !same(w.expect, before), after
			w.guessed, w.member = w.guessed || c.Guessed, w.member || c.Member
		default:
			at[c.Path], goals = len(goals), append(goals, goal{string(c.Path), after, before, c.Mixed && !all, c.Guessed, c.Member})
		}
	}
	return goals, at
}

// redoTask returns the reverse of the last undo.
func (h *history) redoTask() (t task) {
	m := h.undos[len(h.undos)-1]
	for _, s := range m.steps {
		t.goals = append(t.goals, goal{path: string(s.Path), expect: s.To, target: s.From, member: s.Member})
	}
	t.goals, t.refs, t.objects, t.made = h.Layout.tidyGoals(t.goals), m.refs, h.objects, h.madeObjects()
	return t
}

// only cuts a task down to the given paths, and what they cannot do without.
func (t task) only(paths []string) task {
	if paths == nil {
		return t
	}
	named := func(path string) bool { return safefile.WithinAny(path, paths) }
	above, moved, databases := map[string]bool{}, map[identity]bool{}, map[string]bool{}
	for _, w := range t.goals {
		if !named(w.path) {
			continue
		}
		for dir := parentOf(w.path); dir != "/"; dir = parentOf(dir) {
			above[dir] = true
		}
		moved[w.expect.identity()], moved[w.target.identity()] = !w.expect.restorable(), !w.target.restorable()
		databases[databaseOf(w.path)] = w.member
	}
	t.part = true
	t.goals = slices.DeleteFunc(slices.Clone(t.goals), func(w goal) bool {
		needed := above[w.path] && w.expect.Kind != w.target.Kind ||
			moved[w.expect.identity()] || moved[w.target.identity()] || w.member && databases[databaseOf(w.path)]
		return !named(w.path) && !needed
	})
	t.refs = slices.DeleteFunc(slices.Clone(t.refs), func(c refChange) bool {
		if c.Name == "" {
			return !slices.ContainsFunc(t.goals, func(w goal) bool { return holdsRefs(c.Repo, w.path) })
		}
		return !named(c.path())
	})
	return t
}

// tidyGoals sorts the goals, and drops those that ask for nothing, for a lock file,
// or for an object to be deleted from a repository that stays.
func (l layout) tidyGoals(goals []goal) []goal {
	removed, databases := map[string]bool{}, map[string]bool{}
	for _, w := range goals {
		if w.member && !same(w.expect, w.target) && !strings.HasSuffix(w.path, sharedMemory) {
			databases[databaseOf(w.path)] = true
		}
		if w.expect.Kind == directory && w.target.Kind != directory {
			removed[w.path] = true
		}
	}
	goals = slices.DeleteFunc(goals, func(w goal) bool {
		if w.member {
			return !databases[databaseOf(w.path)]
		}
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
		if same(w.expect, w.target) || (w.target.restorable() || comesBack) && (w.expendable(w.expect) || movesAway) {
			can = append(can, w)
		} else {
			cannot = append(cannot, w)
		}
	}
	return can, cannot
}

// expendable reports whether undo may destroy now to meet the goal. A file of which there is no copy may
// go only if it is as the turn left it, and either is known to be the turn's or stands in the place of another.
func (w goal) expendable(now state) bool {
	return now.Gap == covered || now.committed() || now.unkept() && !w.mixed && same(now, w.expect) && (!w.guessed || w.target.stored())
}
