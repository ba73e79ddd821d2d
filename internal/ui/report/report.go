// Package report words what undo did and would do, for the command line and the
// terminal alike. Each function returns whole lines that are safe for a terminal.
package report

import (
	"fmt"
	"strings"
	"time"

	"belay/internal/event"
	"belay/internal/text"
)

const noTurns = "No turn is recorded for this workspace.\n"

// A page collects lines.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(text.SafeLine(fmt.Sprintf(format, args...)) + "\n")
}

func (p *page) lines(prefix string, lines []string) {
	for _, line := range lines {
		p.line("%s%s", prefix, line)
	}
}

// files lists the paths of r, each after its verb.
func (p *page) files(r event.Restore, restore, remove string) {
	group := func(verb string, paths []string) {
		prefix := fmt.Sprintf("  %-*s ", len(restore), verb)
		paths = text.Fold(paths, r.Output)
		p.lines(prefix, paths[:min(len(paths), text.MaxListed)])
		if more := len(paths) - text.MaxListed; more > 0 {
			p.line("%s%d more", prefix, more)
		}
	}
	group(restore, r.Restored)
	group(remove, r.Removed)
	if r.Git {
		p.line("  %s git's own state (index, refs, stash)", restore)
	} else if len(r.Files()) == 0 {
		p.line("  no files")
	}
}

// Restore says what an undo, a redo or a rewind did.
func Restore(r event.Restore) string {
	var p page
	verb := "Undid"
	if r.Redo {
		verb = "Redid"
	}
	if r.Part {
		verb += " part of"
	}
	for _, turn := range r.Turns {
		p.line("%s %s", verb, title(turn))
	}
	if len(r.Turns) == 0 {
		p.line("No file needed to change.")
	} else {
		p.files(r, "restored", "removed")
	}
	p.lines("", r.Caveats)
	return p.String()
}

// Status says what of the last turn can be taken back, and what cannot.
func Status(s event.UndoStatus) string {
	var p page
	if s.Running {
		p.line("A turn is running.")
	} else if s.Last == nil && s.Dropped == 0 {
		return noTurns
	}
	if s.Dropped > 0 {
		p.line("Turn %d and earlier ones were dropped to make room.", s.Dropped)
	}
	if s.Last == nil {
		return p.String()
	}
	p.line("Last was %s (%s)", title(*s.Last), withMarks(*s.Last, when(*s.Last)))
	if s.Unchanged {
		p.line("It changed no file.")
	}
	p.lines("", s.Caveats)
	if s.Undo == nil {
		p.line("There is nothing to undo.")
	} else {
		p.line("`belay undo` would take back %s", title(s.Undo.Turns[0]))
		p.files(*s.Undo, "restore", "remove")
		if len(s.Conflicts) > 0 {
			p.line("Changed since by someone else, so undo needs --force: %s.", text.List(s.Conflicts))
		}
		p.lines("", s.Undo.Caveats)
	}
	if s.Redo != nil {
		p.line("`belay redo` would bring back %s", title(*s.Redo))
	}
	p.line("Checkpoints take %s of %s, over all workspaces.", text.Size(s.Bytes), text.Size(s.MaxBytes))
	return p.String()
}

// Log lists turns, a line each.
func Log(turns []event.StoredTurn) string {
	if len(turns) == 0 {
		return noTurns
	}
	var p page
	for _, t := range turns {
		var what []string
		if n := len(t.Changes.Files); n > 0 || !t.Changes.Git {
			what = append(what, text.Count(n, "file"))
		}
		if t.Changes.Git {
			what = append(what, "git")
		}
		p.line("%4d  %s  %-6s  %-22s  %s", t.Number, when(t), t.Kind, withMarks(t, what...), prompt(t))
	}
	return p.String()
}

// Versions lists the stored versions of the file at path, a line each.
func Versions(path string, versions []event.Version) string {
	var p page
	origins := map[event.Origin]string{
		event.BeforeTurn: "before turn %d", event.ByTurn: "written by turn %d",
		event.ByOthers: "saved by someone else during turn %d", event.Overwritten: "overwritten by an undo or redo of turn %d",
	}
	for _, v := range versions {
		p.line("%s  %s  %9s  "+origins[v.Origin], v.ID, v.Time.Local().Format(time.DateTime), text.Size(v.Size), v.Turn)
	}
	if len(versions) == 0 {
		p.line("No stored turn has changed %s.", path)
	} else {
		p.line("`belay restore ID` brings one back.")
	}
	return p.String()
}

// Restored says that a file has one of its stored versions again.
func Restored(v event.Version) string {
	var p page
	p.line("%s has version %s again; `belay undo` takes that back.", v.Path, v.ID)
	return p.String()
}

// Waived lists the paths under which commands may destroy what undo cannot keep.
func Waived(paths []string) string {
	var p page
	if len(paths) == 0 {
		return "Nothing is waived: a command cannot destroy what undo has no room to keep.\n"
	}
	p.line("Commands may destroy what undo has no room to keep under:")
	p.lines("  ", paths)
	return p.String()
}

// Diff returns a unified diff, with what it cannot show in comment lines.
func Diff(d event.Diff) string {
	var p page
	switch {
	case d.Turn != nil:
		p.line("# %s", title(*d.Turn))
	case !d.Session:
		return "No turn has changes in effect in this workspace.\n"
	}
	if p.WriteString(d.Unified); d.Unified == "" && d.Files == nil && d.Git == nil {
		p.line("# no changes")
	}
	if items := text.Fold(d.Files, d.Output); len(items) < len(d.Files) {
		p.line("# changed: %s", text.List(items))
	}
	if d.Git != nil {
		p.line("# git's own state changed: %s", text.List(d.Git))
	}
	return p.String()
}

func title(t event.StoredTurn) string {
	if prompt(t) == "" {
		return fmt.Sprintf("turn %d", t.Number)
	}
	return fmt.Sprintf("turn %d: %s", t.Number, prompt(t))
}

func prompt(t event.StoredTurn) string {
	line := []rune(strings.Join(strings.Fields(t.Prompt), " "))
	if len(line) > 72 {
		line = append(line[:71], '…')
	}
	return string(line)
}

func when(t event.StoredTurn) string { return t.Time.Local().Format(time.DateTime) }

// withMarks joins words, and adds those for the turn's state.
func withMarks(t event.StoredTurn, words ...string) string {
	if t.CutOff {
		words = append(words, "cut off")
	}
	if t.Undone {
		words = append(words, "undone")
	} else if t.PartlyUndone {
		words = append(words, "partly undone")
	}
	return strings.Join(words, ", ")
}

// Tokens gives a number of tokens in a few characters.
func Tokens(n int) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 100_000:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	case n < 1_000_000:
		return fmt.Sprintf("%dk", n/1000)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}
