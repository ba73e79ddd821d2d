package undo

import (
	"slices"

	"belay/internal/event"
	"belay/internal/git"
	"belay/internal/safefile"
	"belay/internal/text"
)

// An Outcome says what an undo, a redo or a rewind did.
type Outcome = event.Restore

// mergeOutcome adds to o the undo of an earlier turn. That ran later, so it decides
// a path that both name.
func mergeOutcome(o *Outcome, earlier Outcome) {
	names := earlier.Files()
	superseded := func(path string) bool { _, ok := slices.BinarySearch(names, path); return ok }
	o.Restored = append(slices.DeleteFunc(o.Restored, superseded), earlier.Restored...)
	o.Removed = append(slices.DeleteFunc(o.Removed, superseded), earlier.Removed...)
	o.Turns, o.Output = append(o.Turns, earlier.Turns...), append(o.Output, earlier.Output...)
	o.Git, o.Part = o.Git || earlier.Git, earlier.Part
	for _, sentence := range earlier.Caveats {
		if !slices.Contains(o.Caveats, sentence) {
			o.Caveats = append(o.Caveats, sentence)
		}
	}
}

func (h *history) stored() event.StoredTurn {
	return event.StoredTurn{
		Number: h.number, Kind: h.Kind, Prompt: h.Prompt, Time: h.Time, CutOff: h.cutOff, Undone: h.undone(), PartlyUndone: len(h.undos) > 0 && !h.undone(),
	}
}

// describe lists the paths that steps change.
func (l layout) describe(steps []step) (o Outcome) {
	parents := map[string]bool{}
	for _, s := range steps {
		parents[parentOf(string(s.Path))] = true
	}
	for _, s := range steps {
		switch path := string(s.Path); {
		case same(s.From, s.To):
		case l.inGit(path):
			o.Git = true
		case parents[path] && (s.From.Kind == absent || s.To.Kind == absent): // a directory whose files are listed
		case s.To.Kind == absent:
			o.Removed = append(o.Removed, l.label(path, s.From))
		default:
			o.Restored = append(o.Restored, l.label(path, s.To))
		}
	}
	return o
}

// outcome describes the steps of p. stripped are files that lost their credentials.
func (h *history) outcome(direction recordType, p plan, stripped []string) Outcome {
	l := h.Layout
	o := l.describe(p.steps)
	o.Redo, o.Turns, o.Output = direction == recordRedo, []event.StoredTurn{h.stored()}, l.output(pathsOf(p.steps))
	o.Caveats = l.losses(p.lost)
	note := func(lead string, paths []string) {
		if len(paths) > 0 {
			o.Caveats = append(o.Caveats, lead+text.List(l.showAll(paths))+".")
		}
	}
	note("Not restored (git has dropped the commits): ", p.pruned)
	note("Kept, because they hold other files too: ", p.kept)
	note("Back without their credentials, which are never stored: ", stripped)
	return o
}

func pathsOf(steps []step) (paths []string) {
	for _, s := range steps {
		paths = append(paths, string(s.Path))
	}
	return paths
}

// summary says what the turn changed, whatever has been undone since. With fold it looks up what is build output.
func (h *history) summary(fold bool) event.Changes {
	goals, _ := h.netChanges(false)
	can, lost := splitPossible(h.Layout.tidyGoals(goals))
	var steps []step
	for _, w := range can {
		steps = append(steps, step{Path: name(w.path), From: w.expect, To: w.target})
	}
	o := h.Layout.describe(steps)
	c := event.Changes{Files: o.Files(), Git: o.Git || slices.ContainsFunc(h.refGoals(false), func(c refChange) bool { return c.Name != "" })}
	if fold {
		c.Output, c.Caveats = h.Layout.output(pathsOf(steps)), append(h.Layout.losses(lost), h.leftOver()...)
	}
	return c
}

// output returns what of paths is build output: the outermost directory or the file that git ignores or that tools fill.
func (l layout) output(paths []string) (roots []string) {
	var c cursor
	defer c.Close()
	type place struct {
		ignore *git.Ignore
		folded bool
	}
	places := map[string]place{}
	var enter func(dir string) place
	enter = func(dir string) (p place) {
		p, known := places[dir]
		if known || !safefile.Within(dir, string(l.Root)) {
			return p
		}
		if _, base := split(dir); dir != string(l.Root) {
			if p = enter(parentOf(dir)); !p.folded && (isInstalled(base) || base == "__pycache__" || p.ignore.Ignores(dir, true) || c.peek(dir+"/CACHEDIR.TAG").Kind == regular) {
				p.folded, roots = true, append(roots, l.show(dir)+"/")
			}
		}
		if !p.folded {
			patterns, _ := c.read(dir+"/.gitignore", git.MaxIgnoreSize)
			p.ignore = p.ignore.With(dir, string(patterns))
		}
		places[dir] = p
		return p
	}
	for _, path := range paths {
		if l.inGit(path) {
			continue
		}
		if p := enter(parentOf(path)); !p.folded && p.ignore.Ignores(path, false) {
			roots = append(roots, l.show(path))
		}
	}
	return roots
}
