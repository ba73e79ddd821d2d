package protect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"belay/internal/policy"
	"belay/internal/safefile"
)

// A scope is what the parts of a Guard share. The Guard's lock covers it, and the parts too.
type scope struct {
	p        *policy.Policy
	o        Options
	roots    []string // the trees that are searched
	skipped  []string // what is left out of them
	notified map[string]bool
	size     int // the entries that the last walk of everything found, without those that git ignores
}

func (s *scope) setPolicy(p *policy.Policy) {
	s.p, s.roots = p.WithKinds(nil), p.Searched() // the kinds are the Guard's own to find
	if common := p.Git().CommonDir; common != "" && !safefile.WithinAny(common, s.roots) {
		s.roots = append(s.roots, common)
	}
	temp, _ := p.Temp()
	s.skipped = slices.DeleteFunc(append(p.Hidden(), "/proc", "/sys", "/dev", s.o.StateDir, temp), func(dir string) bool {
		return safefile.Within(p.Dir(), dir)
	})
}

func (s *scope) searched(path string) bool {
	return safefile.WithinAny(path, s.roots) && !safefile.WithinAny(path, s.skipped)
}

func (s *scope) notifyOnce(text string) {
	if s.o.Notify != nil && !s.notified[text] {
		s.notified[text] = true
		s.o.Notify(text)
	}
}

// short names a path for a note. A command chose it, so it is quoted if it could pass for something else.
func (s *scope) short(path string) string {
	return printable(strings.TrimPrefix(path, s.p.Dir()+"/"))
}

func printable(s string) string {
	const maxLength = 200
	if len(s) > maxLength {
		s = s[:maxLength] + "..."
	}
	if quoted := strconv.Quote(s); quoted[1:len(quoted)-1] != s {
		return quoted
	}
	return s
}

// list joins a few names, and counts the rest.
func list(names []string) string {
	const shown = 8
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
