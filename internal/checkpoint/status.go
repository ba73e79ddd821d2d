package checkpoint

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"belay/internal/text"
)

const noTurns = "No turn is recorded for this workspace.\n"

// report runs f on the store's history, or returns the text for an empty one.
func (s *Store) report(empty string, f func(*view, *strings.Builder) error) (string, error) {
	var b strings.Builder
	err := s.inspect(func(v *view) error { return f(v, &b) })
	if errors.Is(err, errNoHistory) || err == nil && b.Len() == 0 {
		return empty, nil
	}
	return b.String(), err
}

// Status says, in lines that are safe for a terminal, what of the last turn can be
// taken back and what cannot, and what Undo and Redo would do now.
func (s *Store) Status() (string, error) {
	return s.report(noTurns, func(v *view, b *strings.Builder) error {
		if s.shelf.busy(0) {
			b.WriteString("A turn is running.\n")
		}
		var last *history
		for h, err := range s.shelf.turns() {
			if err != nil {
				return err
			}
			last = h
			break
		}
		if last == nil {
			return nil
		}
		fmt.Fprintf(b, "Last was %s (%s)\n", last.title(), strings.Join(append([]string{last.when()}, last.marks()...), ", "))
		h, wants, err := v.toUndo(false)
		if err != nil && !errors.Is(err, ErrNothingToUndo) {
			return err
		}
		if (h == nil || h.number != last.number) && !last.undone {
			b.WriteString("It changed no file that undo covers.\n")
			writeLines(b, "", last.outcome(recordUndo, plan{}, nil).Caveats)
		}
		if h == nil {
			b.WriteString("There is nothing to undo.\n")
		} else if err := v.preview(b, h, wants); err != nil {
			return err
		}
		if h, _, err := v.toRedo(); err == nil {
			fmt.Fprintf(b, "`belay redo` would bring back %s\n", h.title())
		}
		fmt.Fprintf(b, "Checkpoints take %s of %s, over all workspaces.\n", byteSize(measure(s.dir)), byteSize(s.MaxBytes))
		return nil
	})
}

func (v *view) preview(b *strings.Builder, h *history, wants []want) error {
	v.layout = h.Layout
	p, err := v.plan(wants, true, nil)
	if err != nil {
		return err
	}
	h.ranShell = true // status names what is not covered after any turn
	o := h.outcome(recordUndo, p, nil)
	fmt.Fprintf(b, "`belay undo` would take back %s\n", h.title())
	o.list(b, "restore", "remove")
	if len(p.conflicts) > 0 {
		fmt.Fprintf(b, "Changed since by someone else, so undo needs --force: %s.\n", some(h.Layout.showAll(p.conflicts)))
	}
	writeLines(b, "", o.Caveats)
	return nil
}

func (h *history) when() string { return h.Time.Local().Format(time.DateTime) }

func (h *history) marks() (marks []string) {
	if h.cutOff {
		marks = append(marks, "cut off")
	}
	if h.undone {
		marks = append(marks, "undone")
	}
	return marks
}

// Log lists the stored turns, newest first, a line each that is safe for a terminal.
func (s *Store) Log() (string, error) {
	return s.report(noTurns, func(_ *view, b *strings.Builder) error {
		for h, err := range s.shelf.turns() {
			if err != nil {
				return err
			}
			var what []string
			changes := h.summary()
			if n := len(changes.Files); n > 0 || !changes.Git {
				what = append(what, text.Count(n, "file"))
			}
			if changes.Git {
				what = append(what, "git")
			}
			fmt.Fprintf(b, "%4d  %s  %-6s  %-22s  %s\n", h.number, h.when(), h.Kind, strings.Join(append(what, h.marks()...), ", "), h.promptLine())
		}
		return nil
	})
}
