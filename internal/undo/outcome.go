package undo

import (
	"slices"

	"belay/internal/event"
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
	o.Turns, o.Git = append(o.Turns, earlier.Turns...), o.Git || earlier.Git
	for _, sentence := range earlier.Caveats {
		if !slices.Contains(o.Caveats, sentence) {
			o.Caveats = append(o.Caveats, sentence)
		}
	}
}

func (h *history) stored() event.StoredTurn {
	return event.StoredTurn{Number: h.number, Kind: h.Kind, Prompt: h.Prompt, Time: h.Time, CutOff: h.cutOff, Undone: h.undone}
}

// outcome describes the steps of p. stripped are files that lost their credentials.
func (h *history) outcome(direction recordType, p plan, stripped []string) Outcome {
	l := h.Layout
	o := Outcome{Redo: direction == recordRedo, Turns: []event.StoredTurn{h.stored()}}
	parents := map[string]bool{}
	for _, s := range p.steps {
		parents[parentOf(string(s.Path))] = true
	}
	for _, s := range p.steps {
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
	o.Caveats = l.losses(p.lost)
	if len(p.kept) > 0 {
		o.Caveats = append(o.Caveats, "Kept, because they hold other files too: "+text.List(l.showAll(p.kept))+".")
	}
	if len(stripped) > 0 {
		o.Caveats = append(o.Caveats, "Back without their credentials, which are never stored: "+text.List(l.showAll(stripped))+".")
	}
	if !o.Redo {
		o.Caveats = slices.Concat(o.Caveats, h.unattributed(p.steps), h.uncoveredCaveat(), h.caveatsBeside(p.lost))
	}
	return o
}

// asPlan returns the plan of an undo, assuming that nothing has changed since the turn.
func (h *history) asPlan() (p plan) {
	var can []goal
	can, p.lost = splitPossible(h.goals(false))
	for _, w := range can {
		p.steps = append(p.steps, step{Path: name(w.path), From: w.expect, To: w.target})
	}
	return p
}

func (h *history) summary() event.Changes {
	p := h.asPlan()
	o := h.outcome(recordUndo, p, nil)
	return event.Changes{Files: o.Files(), Git: o.Git, Caveats: slices.Concat(h.Layout.losses(p.lost), h.unattributed(p.steps), h.caveatsBeside(p.lost))}
}
