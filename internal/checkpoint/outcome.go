package checkpoint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay/internal/event"
	"belay/internal/policy"
	"belay/internal/termsafe"
)

// maxListed is how many paths a sentence or a list names before it counts the rest.
const maxListed = 20

// networkCaveat is logged when a command could reach the network.
const networkCaveat = "Files are restorable; remote effects of commands are not tracked."

// An Outcome says what an undo, a redo or a rewind did.
type Outcome struct {
	Redo bool
	// Turns describe the turns, newest first.
	Turns []string
	// Restored and Removed are paths from the workspace's root, without git's own.
	Restored, Removed []string
	// Git is set when git's own state changed too.
	Git bool
	// Caveats name, a sentence each, what was not taken back.
	Caveats []string
}

// String returns the outcome as lines that are safe for a terminal.
func (o Outcome) String() string {
	var b strings.Builder
	if len(o.Turns) == 0 {
		writeLines(&b, "", append([]string{"No file needed to change."}, o.Caveats...))
		return b.String()
	}
	verb := "Undid"
	if o.Redo {
		verb = "Redid"
	}
	for _, turn := range o.Turns {
		fmt.Fprintf(&b, "%s %s\n", verb, turn)
	}
	o.list(&b, "restored", "removed")
	writeLines(&b, "", o.Caveats)
	return b.String()
}

func (o Outcome) list(b *strings.Builder, restore, remove string) {
	for _, group := range []struct {
		verb  string
		paths []string
	}{{restore, o.Restored}, {remove, o.Removed}} {
		prefix := fmt.Sprintf("  %-*s ", len(restore), group.verb)
		writeLines(b, prefix, group.paths[:min(len(group.paths), maxListed)])
		if more := len(group.paths) - maxListed; more > 0 {
			fmt.Fprintf(b, "%s%d more\n", prefix, more)
		}
	}
	if o.Git {
		fmt.Fprintf(b, "  %s git's own state (index, refs, stash)\n", restore)
	} else if len(o.names()) == 0 {
		b.WriteString("  no files\n")
	}
}

func writeLines(b *strings.Builder, prefix string, lines []string) {
	for _, line := range lines {
		b.WriteString(prefix + termsafe.Line(line) + "\n")
	}
}

func (o Outcome) names() []string {
	names := append(append([]string{}, o.Restored...), o.Removed...)
	slices.Sort(names)
	return names
}

// merge adds the outcome for an earlier turn, whose word on a path is the last.
func (o *Outcome) merge(earlier Outcome) {
	names := earlier.names()
	overtaken := func(path string) bool { _, ok := slices.BinarySearch(names, path); return ok }
	o.Restored = append(slices.DeleteFunc(o.Restored, overtaken), earlier.Restored...)
	o.Removed = append(slices.DeleteFunc(o.Removed, overtaken), earlier.Removed...)
	o.Turns, o.Git = append(o.Turns, earlier.Turns...), o.Git || earlier.Git
	for _, sentence := range earlier.Caveats {
		if !slices.Contains(o.Caveats, sentence) {
			o.Caveats = append(o.Caveats, sentence)
		}
	}
}

func (h *history) title() string {
	title := fmt.Sprintf("turn %d", h.number)
	if line := h.promptLine(); line != "" {
		title += ": " + line
	}
	return title
}

func (h *history) promptLine() string {
	line := []rune(strings.Join(strings.Fields(h.Prompt), " "))
	if len(line) > 72 {
		line = append(line[:71], '…')
	}
	return termsafe.Line(string(line))
}

func (h *history) outcome(way recordType, p plan, stripped []string) Outcome {
	l := h.Layout
	o := Outcome{Redo: way == recordRedo, Turns: []string{h.title()}}
	parents := map[string]bool{}
	for _, s := range p.steps {
		parents[parentOf(string(s.Path))] = true
	}
	for _, s := range p.steps {
		switch path := string(s.Path); {
		case same(s.From, s.To):
		case l.inGit(path):
			o.Git = true
		case parents[path] && (s.From.Kind == absent || s.To.Kind == absent): // its content says enough
		case s.To.Kind == absent:
			o.Removed = append(o.Removed, l.label(path, s.From))
		default:
			o.Restored = append(o.Restored, l.label(path, s.To))
		}
	}
	o.Caveats = l.losses(p.lost)
	if len(p.kept) > 0 {
		o.Caveats = append(o.Caveats, "Kept, because they hold other files too: "+some(l.showAll(p.kept))+".")
	}
	if len(stripped) > 0 {
		o.Caveats = append(o.Caveats, "Back without their credentials, which are never stored: "+some(l.showAll(stripped))+".")
	}
	if !o.Redo {
		o.Caveats = slices.Concat(o.Caveats, h.strays(p.steps), h.blindSpots(), h.caveatsBeside(p.lost))
	}
	return o
}

// asPlan is the plan for a disk that is just as the turn left it.
func (h *history) asPlan() (p plan) {
	var can []want
	can, p.lost = sortOut(h.wants(false))
	for _, w := range can {
		p.steps = append(p.steps, step{Path: name(w.path), From: w.expect, To: w.target})
	}
	return p
}

func (h *history) summary() event.Changes {
	p := h.asPlan()
	o := h.outcome(recordUndo, p, nil)
	return event.Changes{Files: o.names(), Git: o.Git, Caveats: slices.Concat(h.Layout.losses(p.lost), h.strays(p.steps), h.caveatsBeside(p.lost))}
}

// caveatsBeside returns the logged caveats, claiming no more than is true when
// some files are lost.
func (h *history) caveatsBeside(lost []want) []string {
	caveats := slices.Clone(h.caveats)
	if i := slices.Index(caveats, networkCaveat); i >= 0 && len(lost) > 0 {
		caveats[i] = "Other files are restorable; remote effects of commands are not tracked."
	}
	return caveats
}

// losses names the paths that cannot be put back, with the reasons.
func (l layout) losses(lost []want) (sentences []string) {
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
		sentences = append(sentences, lead+some(paths[lead])+".")
	}
	return sentences
}

// strays names what changed during the turn, is not known to be its doing, and
// is not among the steps.
func (h *history) strays(steps []step) (sentences []string) {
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
	for _, w := range h.wants(true) {
		if who := by[name(w.path)]; (w.expect.Kind != directory || w.target.Kind != absent) && !h.Layout.transient(w.path) {
			paths[who] = append(paths[who], h.Layout.show(w.path))
		}
	}
	if paths[byUnknown] != nil {
		sentences = append(sentences, "Changed while no tool ran, by a person or a background process, and taken back only by `belay undo --all`: "+some(paths[byUnknown])+".")
	}
	if paths[byShared] != nil {
		sentences = append(sentences, "Git state that other worktrees share changed too, and is taken back only by `belay undo --all`.")
	}
	return sentences
}

func (h *history) blindSpots() []string {
	if !h.ranShell || len(h.uncovered) == 0 {
		return nil
	}
	return []string{"Not covered: " + strings.Join(h.uncovered, "; ") + "."}
}

// reach returns the caveats for a tool that acts on paths, or on anything.
func (v *view) reach(paths []string) (caveats []string) {
	p := v.Policy
	if paths == nil {
		if p.Network() != "off" || p.Mode() == policy.FullAccess {
			caveats = append(caveats, networkCaveat)
		}
		if v.outside == nil {
			v.outside = []string{}
			for _, g := range p.Grants() {
				if g.Write && userGrant(g) && !withinAny(g.Path, v.layout.Scopes) {
					v.outside = append(v.outside, g.Path)
				}
			}
		}
		if len(v.outside) > 0 {
			caveats = append(caveats, "Commands could also write outside the workspace, which undo does not cover: "+some(v.outside)+".")
		}
	}
	for _, path := range paths {
		if p.HostPath(path) != path || policy.Within(path, p.TempDir()) && p.TempDir() != "/tmp" && !withinAny(path, v.layout.Scopes) {
			continue // the session's own temporary files
		}
		if !withinAny(path, v.layout.Scopes) && p.Writable(path) {
			caveats = append(caveats, "Not restored (outside the workspace): "+path+".")
		}
		for dir := parentOf(path); withinAny(dir, v.layout.Scopes); dir = parentOf(dir) {
			if n := v.tree.find(dir); n != nil && n.Gap != covered {
				caveats = append(caveats, fmt.Sprintf("Not restored (%s): %s.", n.Gap, v.layout.show(path)))
			}
		}
	}
	return caveats
}

func (l layout) label(path string, s state) string {
	if s.Kind == directory {
		return l.show(path) + "/"
	}
	return l.show(path)
}

func (l layout) showAll(paths []string) (shown []string) {
	for _, path := range paths {
		shown = append(shown, l.show(path))
	}
	return shown
}

// some lists the first few items on one line that is safe for a terminal.
func some(items []string) string {
	text := termsafe.Line(strings.Join(items[:min(len(items), maxListed)], ", "))
	if len(items) > maxListed {
		text += fmt.Sprintf(" and %d more", len(items)-maxListed)
	}
	return text
}

func byteSize(n int64) string {
	size, unit := float64(n)/1024, "KiB"
	for _, next := range []string{"MiB", "GiB"} {
		if size >= 1024 {
			size, unit = size/1024, next
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + " " + unit
}
