// Package paint styles and lays out lines of terminal text. Styled text here
// holds no escape sequence but those that Style.On writes.
package paint

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"belay/internal/text"
)

// A Style is the parameters of an SGR sequence.
type Style string

// The colours are mid-tones of the 256-colour palette that read on white and on
// black alike, so belay need not ask the terminal for its background.
const (
	Plain     Style = ""
	Bold      Style = "1"
	Italic    Style = "3"
	Underline Style = "4"
	Grey      Style = "38;5;244"
	Red       Style = "38;5;167"
	Green     Style = "38;5;64"
	Amber     Style = "38;5;166"
	Blue      Style = "38;5;32"
	Purple    Style = "38;5;134"
	Teal      Style = "38;5;30"
)

const reset = "\x1b[m"

// And combines two styles. Of two colours, t's wins.
func (s Style) And(t Style) Style {
	if s == Plain || t == Plain {
		return s + t
	}
	return s + ";" + t
}

// On styles text, which must be safe and not styled already.
func (s Style) On(text string) string {
	if s == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + reset
}

// Line makes untrusted text one safe line, and styles it.
func (s Style) Line(content string) string { return s.On(text.SafeLine(content)) }

// Lines makes untrusted text safe, styles it, and wraps it to width.
func (s Style) Lines(text string, width int) []string {
	var lines []string
	for line := range strings.SplitSeq(Safe(strings.TrimRight(text, "\r\n")), "\n") {
		lines = append(lines, Wrap(s.On(line), width)...)
	}
	return lines
}

// Safe is text.Safe with four spaces for a tab, whose width would otherwise
// depend on where it falls.
func Safe(s string) string { return strings.ReplaceAll(text.Safe(s), "\t", "    ") }

// Width counts the cells that styled text takes.
func Width(text string) int { return ansi.StringWidth(text) }

// Clip cuts styled text to width, and marks the cut.
func Clip(text string, width int) string { return ansi.Truncate(text, max(width, 1), "…") }

// Pad fills styled text with spaces up to width.
func Pad(text string, width int) string { return text + strings.Repeat(" ", max(width-Width(text), 0)) }

// Hang puts first before the first of lines and rest before the others, in place.
func Hang(first, rest string, lines []string) []string {
	for i, line := range lines {
		if line == "" {
			first = strings.TrimRight(first, " ")
		}
		lines[i], first = first+line, rest
	}
	return lines
}

// Indent puts prefix before each of lines, in place.
func Indent(prefix string, lines []string) []string { return Hang(prefix, prefix, lines) }

// Wrap breaks one styled line at spaces, and within a word only when the word
// is wider than width. A hyphen is no break, since flags and paths are full of them.
func Wrap(line string, width int) []string { return breakLine(line, width, true) }

// Fold breaks one styled line at the margin and keeps every character.
func Fold(line string, width int) []string { return breakLine(line, width, false) }

// A mark is a place in a line, with the style in force there.
type mark struct {
	at   int
	open string
}

func breakLine(line string, width int, atSpaces bool) []string {
	width = max(width, 2)
	if len(line) <= width {
		return []string{line}
	}
	var (
		rows               []string
		start, here, space mark
		used, usedAtSpace  int
	)
	cut := func(end mark, skip int) {
		row := start.open + line[start.at:end.at]
		if end.open != "" {
			row += reset
		}
		rows = append(rows, row)
		start = mark{end.at + skip, end.open}
	}
	for here.at < len(line) {
		rest := line[here.at:]
		if rest[0] == ansi.ESC {
			seq := rest[:max(strings.IndexByte(rest, 'm'), 0)+1]
			if here.open = seq; seq == reset {
				here.open = ""
			}
			here.at += len(seq)
			continue
		}
		cluster, cells := ansi.FirstGraphemeCluster(rest, ansi.GraphemeWidth)
		if atSpaces && cluster == " " && used > 0 {
			space, usedAtSpace = here, used+1
		}
		if used+cells > width && space.at > start.at {
			cut(space, 1)
			used -= usedAtSpace
		}
		if used+cells > width {
			cut(here, 0)
			used = 0
		}
		used += cells
		here.at += len(cluster)
	}
	if used > 0 || len(rows) == 0 {
		cut(here, 0)
	}
	return rows
}
