package undo

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/text"
)

// networkCaveat is logged when a command could reach the network.
const networkCaveat = "Files are restorable; remote effects of commands are not tracked."

// caveatsBeside returns the logged caveats, reworded if some files cannot be restored.
func (h *history) caveatsBeside(lost []goal) []string {
	caveats := slices.Clone(h.caveats)
	if i := slices.Index(caveats, networkCaveat); i >= 0 && len(lost) > 0 {
		caveats[i] = "Other files are restorable; remote effects of commands are not tracked."
	}
	return caveats
}

// losses names the paths that cannot be put back, with the reasons.
func (l layout) losses(lost []goal) (sentences []string) {
	paths := map[string][]string{}
	for _, w := range lost {
		form, s := "Not restored (%s): ", w.target
		if w.target.restorable() {
			form, s = "Left in place, since undo removes only what it has stored (%s): ", w.expect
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

// unattributed names the paths that changed during the turn while no tool ran, which undo
// leaves alone. Those in steps are left out.
func (h *history) unattributed(steps []step) (sentences []string) {
	if !slices.ContainsFunc(h.changes, func(c change) bool { return c.By == byUnknown || c.By == byShared }) {
		return nil
	}
	by := map[name]author{}
	for _, c := range h.changes {
		if c.By != byTool {
			by[c.Path] = c.By
		}
	}
	for _, s := range steps {
		delete(by, s.Path)
	}
	paths := map[author][]string{}
	for _, w := range h.goals(true) {
		if who := by[name(w.path)]; (w.expect.Kind != directory || w.target.Kind != absent) && !h.Layout.transient(w.path) {
			paths[who] = append(paths[who], h.Layout.show(w.path))
		}
	}
	if paths[byUnknown] != nil {
		sentences = append(sentences, "Changed while no tool ran, by a person or a background process, and taken back only by `belay undo --all`: "+text.List(paths[byUnknown])+".")
	}
	if paths[byShared] != nil {
		sentences = append(sentences, "Git state that other worktrees share changed too, and is taken back only by `belay undo --all`.")
	}
	return sentences
}

// uncoveredCaveat names the places where a command could have written unseen.
func (h *history) uncoveredCaveat() []string {
	if !h.ranShell || len(h.uncovered) == 0 {
		return nil
	}
	return []string{"Not covered: " + strings.Join(h.uncovered, "; ") + "."}
}

// caveatsFor returns the caveats for a tool that acts on paths, or on anything.
func (tr *tracker) caveatsFor(paths []string) (caveats []string) {
	p := tr.Policy
	if paths == nil {
		if p.Network().Mode != network.Off || p.Mode() == policy.FullAccess {
			caveats = append(caveats, networkCaveat)
		}
		if tr.outside == nil {
			tr.outside = []string{}
			for _, g := range p.Grants() {
				if g.Write && g.Origin == policy.FromUser && !safefile.WithinAny(g.Path, tr.layout.Scopes) {
					tr.outside = append(tr.outside, g.Path)
				}
			}
		}
		if len(tr.outside) > 0 {
			caveats = append(caveats, "Commands could also write outside the workspace, which undo does not cover: "+text.List(tr.outside)+".")
		}
	}
	for _, path := range paths {
		if p.HostPath(path) != path || safefile.Within(path, p.TempDir()) && p.TempDir() != "/tmp" && !safefile.WithinAny(path, tr.layout.Scopes) {
			continue // the session's own temporary files
		}
		if !safefile.WithinAny(path, tr.layout.Scopes) && p.Writable(path) {
			caveats = append(caveats, "Not restored (outside the workspace): "+path+".")
		}
		for dir := parentOf(path); safefile.WithinAny(dir, tr.layout.Scopes); dir = parentOf(dir) {
			if n := tr.tree.find(dir); n != nil && n.Gap != covered {
				caveats = append(caveats, fmt.Sprintf("Not restored (%s): %s.", n.Gap, tr.layout.show(path)))
			}
		}
	}
	return caveats
}
