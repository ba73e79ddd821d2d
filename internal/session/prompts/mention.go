package prompts

import (
	"slices"
	"strings"
	"unicode"
)

// Mentions returns the words of text that start with @, without it, each once. Code spans and
// fenced blocks are passed over. A name with spaces is written @"a b" or @a\ b.
func Mentions(text string) (names []string) {
	fence := ""
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		switch {
		case fence != "":
			if strings.HasPrefix(trimmed, fence) {
				fence = ""
			}
			continue
		case strings.HasPrefix(trimmed, "~~~") || strings.HasPrefix(trimmed, "```") && strings.Count(trimmed, "```") == 1:
			fence = trimmed[:len(trimmed)-len(strings.TrimLeft(trimmed, trimmed[:1]))]
			continue
		}
		spans := strings.Split(line, "`")
		for i, span := range spans {
			if i%2 == 0 || i == len(spans)-1 {
				names = mentionsIn(span, names)
			}
		}
	}
	return names
}

func mentionsIn(s string, names []string) []string {
	for len(names) < maxEntries {
		before, rest, found := strings.Cut(s, "@")
		if !found {
			break
		}
		starts := before == "" || strings.ContainsAny(before[len(before)-1:], " \t([*")
		var name string
		if quoted, after, closed := strings.Cut(strings.TrimPrefix(rest, `"`), `"`); strings.HasPrefix(rest, `"`) && closed {
			name, s = quoted, after
		} else {
			end := 0
			for end < len(rest) && (!unicode.IsSpace(rune(rest[end])) || rest[end] > unicode.MaxASCII || end > 0 && rest[end-1] == '\\') {
				end++
			}
			name, s = strings.TrimSpace(strings.ReplaceAll(rest[:end], `\ `, " ")), rest[end:]
		}
		if starts && name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Spellings gives the paths that a mention may mean: itself, and then itself without what a
// sentence or a line number adds to it.
func Spellings(mention string) []string {
	bare := strings.TrimRight(mention, `.,;:!?)]*'"`)
	if i := strings.IndexAny(bare, "#:]'"); i >= 0 {
		return slices.Compact([]string{mention, bare, bare[:i]})
	}
	return slices.Compact([]string{mention, bare})
}
