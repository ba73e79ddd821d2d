package undo

import (
	"fmt"
	"maps"
	"slices"

	"belay/internal/safefile"
	"belay/internal/text"
)

// NetworkCaveat is a turn's caveat when a command may have changed something over the network.
const NetworkCaveat = "A command may have sent something, and remote effects of commands are not tracked."

// losses names the paths that cannot be put back, with the reasons.
func (l layout) losses(lost []goal) (sentences []string) {
	paths := map[string][]string{}
	for _, w := range lost {
		form, s := "Not restored (%s): ", w.target
		if w.target.restorable() {
			form, s = "Left in place, since undo cannot keep a copy (%s): ", w.expect
		}
		why := s.Gap.String()
		if s.Gap == covered {
			why = "a socket, FIFO or device"
		}
		lead := fmt.Sprintf(form, why)
		paths[lead] = append(paths[lead], l.label(w.path, s))
	}
	for _, lead := range slices.Sorted(maps.Keys(paths)) {
		sentences = append(sentences, lead+text.List(paths[lead])+".")
	}
	return sentences
}

// others names the paths at which changes by an author are in effect, which only --all takes back.
func (h *history) others(by author) []string {
	theirs, parents := map[string]bool{}, map[string]bool{}
	for _, c := range h.changes {
		if c.By == by {
			theirs[string(c.Path)], parents[parentOf(string(c.Path))] = true, true
		}
	}
	if len(theirs) == 0 {
		return nil
	}
	own := map[string]state{}
	for _, w := range h.task(false).goals {
		own[w.path] = w.target
	}
	var paths, inGit []string
	for _, w := range h.task(true).goals {
		if target, ok := own[w.path]; !theirs[w.path] || ok && same(target, w.target) || w.expect.Kind == directory && w.target.Kind == absent && parents[w.path] {
			continue
		}
		if !h.Layout.inGit(w.path) {
			paths = append(paths, w.path)
		} else if !h.Layout.transient(w.path) && w.expect.Kind != directory {
			inGit = []string{"git's state"}
		}
	}
	if paths == nil {
		return inGit
	}
	return append(text.Fold(h.Layout.showAll(paths), h.Layout.output(paths)), inGit...)
}

// unattributed names what changed during the turn that undo leaves alone.
func (h *history) unattributed() (sentences []string) {
	lead := "Changed while no tool ran, by a person or a background process"
	if h.watched {
		lead = "Changed meanwhile, but by no command that belay saw"
	}
	if paths := h.others(byUnknown); paths != nil {
		sentences = append(sentences, lead+", and taken back only by `belay undo --all`: "+text.List(paths)+".")
	}
	if h.others(byShared) != nil {
		sentences = append(sentences, "Git state that other worktrees share changed too, and is taken back only by `belay undo --all`.")
	}
	return sentences
}

// leftOver names what stays of the turn when it is undone.
func (h *history) leftOver() []string { return append(h.unattributed(), h.caveats...) }

func touchedCaveat(paths []string) string {
	return "May have been changed, though size and time are the same, and undo has no copy: " + text.List(paths) + "."
}

// caveatsFor returns the caveats for a file tool that acts on paths.
func (tr *tracker) caveatsFor(paths []string) (caveats []string) {
	p := tr.policy
	for _, path := range paths {
		if p.HostPath(path) != path || safefile.Within(path, p.TempDir()) && p.TempDir() != "/tmp" {
			continue // the session's own temporary files
		}
		if !safefile.WithinAny(path, tr.layout.Scopes) && p.Writable(path) {
			caveats = append(caveats, "Not restored (outside the workspace and its grants): "+path+".")
		}
	}
	return caveats
}
