package tui

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"
)

const (
	maxFiles   = 100_000 // that @ searches
	maxMatches = 50
)

// A fileList is the workspace's files. They are listed at the first @, and
// again at the first after any work.
type fileList struct {
	names          []string
	loading, stale bool
}

// complete offers what may finish the word before the cursor.
func (m *model) complete() {
	before := m.draft.input.Before()
	word := before[len(strings.TrimRightFunc(before, func(r rune) bool { return !unicode.IsSpace(r) })):]
	m.draft.menu = menu{word: word}
	switch {
	case m.form != nil:
	case strings.HasPrefix(word, "/") && word == m.draft.input.Text():
		for _, it := range m.commandItems() {
			if it.text == word {
				m.draft.menu.items = slices.Insert(m.draft.menu.items, 0, it)
			} else if strings.HasPrefix(it.text, word) {
				m.draft.menu.items = append(m.draft.menu.items, it)
			}
		}
	case strings.HasPrefix(word, "@"):
		m.loadFiles()
		for _, name := range matchFiles(m.draft.files.names, word[1:]) {
			m.draft.menu.items = append(m.draft.menu.items, item{text: "@" + name})
		}
	}
}

func (m *model) loadFiles() {
	s := m.session
	if s == nil || m.draft.files.loading || !m.draft.files.stale {
		return
	}
	m.draft.files.loading, m.draft.files.stale = true, false
	m.spawn(func() func() {
		names := s.Files(m.ctx, maxFiles)
		return func() {
			m.draft.files.names, m.draft.files.loading = names, false
			if strings.HasPrefix(m.draft.menu.word, "@") {
				m.complete()
			}
		}
	})
}

func (m *model) menuKey(key tea.KeyPressMsg) bool {
	if len(m.draft.menu.items) == 0 {
		return false
	}
	switch chosen, name := m.draft.menu.items[m.draft.menu.selected], key.String(); {
	case name == "esc":
		m.draft.menu = menu{}
		return m.work == nil
	case name == "enter" && chosen.text == m.draft.menu.word:
		return false
	case name == "enter" || name == "tab":
		text := chosen.text
		if strings.Contains(text, " ") {
			text = `@"` + text[1:] + `"`
		}
		m.draft.input.Replace(len(m.draft.menu.word), text+" ")
		m.draft.menu = menu{}
		// Enter goes on to run a command that needs nothing more.
		return name == "tab" || text[0] == '@' || chosen.needsArgs
	}
	return m.draft.menu.move(key)
}

// matchFiles returns the names that fit query best, the shortest first among equals.
func matchFiles(names []string, query string) []string {
	query = strings.ToLower(query)
	var ranks [4][]string
	for _, name := range names {
		switch lower := strings.ToLower(name); {
		case strings.HasPrefix(lower, query):
			ranks[0] = append(ranks[0], name)
		case strings.HasPrefix(path.Base(lower), query):
			ranks[1] = append(ranks[1], name)
		case strings.Contains(lower, query):
			ranks[2] = append(ranks[2], name)
		case isSubsequence(query, lower):
			ranks[3] = append(ranks[3], name)
		}
	}
	var best []string
	for _, rank := range ranks {
		if len(best) < maxMatches {
			slices.SortFunc(rank, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
			best = append(best, rank[:min(len(rank), maxMatches-len(best))]...)
		}
	}
	return best
}

func isSubsequence(query, text string) bool {
	for _, r := range query {
		var found bool
		if _, text, found = strings.Cut(text, string(r)); !found {
			return false
		}
	}
	return true
}
