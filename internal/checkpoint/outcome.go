package checkpoint

import (
	"fmt"
	"slices"
	"strings"

	"belay/internal/event"
	"belay/internal/text"
)

// maxListed is how many paths a sentence or a list names before it counts the rest.
const maxListed = 20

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
		b.WriteString(prefix + text.SafeLine(line) + "\n")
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
	return text.SafeLine(string(line))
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

// some lists the first few items on one line that is safe for a terminal.
func some(items []string) string {
	text := text.SafeLine(strings.Join(items[:min(len(items), maxListed)], ", "))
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
