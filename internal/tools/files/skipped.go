package files

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"belay/internal/text"
	"belay/internal/workspace"
)

// shownSkips is how many paths of each kind a note names.
const shownSkips = 5

// The reasons for which a search leaves a path out.
const (
	skipIgnored = "ignored by git, unless named as path"
	skipLink    = "links or special files"
	skipBinary  = "binary"
	skipLarge   = "too large for multiline"
)

// skipped collects what a search left out, so that "no matches" does not mislead.
// It is safe for concurrent use.
type skipped struct {
	mu     sync.Mutex
	paths  map[string][]string // by reason
	hidden int
}

func (s *skipped) add(reason, path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paths == nil {
		s.paths = map[string][]string{}
	}
	s.paths[reason] = append(s.paths[reason], path)
}

func (s *skipped) hide() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hidden++
}

// entry notes what Walk skipped.
func (s *skipped) entry(path string, dir, ignored bool) {
	switch {
	case !ignored:
		s.hide()
	case dir:
		s.add(skipIgnored, path+"/")
	default:
		s.add(skipIgnored, path)
	}
}

// link notes a link that leads to a directory, which no search enters.
func (s *skipped) link(w *workspace.Workspace, e workspace.Entry) {
	if p, err := w.ForRead(e.Path); err == nil && p.IsDir() {
		s.add(skipLink, w.Rel(e.Path))
	}
}

func (s *skipped) note(unread int) string {
	var parts []string
	for _, reason := range []string{skipIgnored, skipLink, skipBinary, skipLarge} {
		paths := s.paths[reason]
		if len(paths) == 0 {
			continue
		}
		slices.SortFunc(paths, func(a, b string) int {
			if by := len(a) - len(b); by != 0 {
				return by
			}
			return strings.Compare(a, b)
		})
		names := text.Shorten(text.List(paths[:min(len(paths), shownSkips)]), 300)
		if len(paths) > shownSkips {
			names += fmt.Sprintf(" and %d more", len(paths)-shownSkips)
		}
		parts = append(parts, names+" ("+reason+")")
	}
	if s.hidden > 0 {
		parts = append(parts, text.Count(s.hidden, "path")+" (secret, or hidden by a rule)")
	}
	if unread > 0 {
		parts = append(parts, text.Count(unread, "path")+" (could not be read)")
	}
	if parts == nil {
		return ""
	}
	return "[Skipped: " + strings.Join(parts, "; ") + ".]\n"
}
