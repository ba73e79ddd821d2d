package text

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Head keeps at most the first n bytes of text, in whole characters.
func Head(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return text[:RuneStart(text, n)]
}

// Shorten is Head, and marks a cut with an ellipsis.
func Shorten(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return Head(text, n) + "…"
}

// Tail keeps at most the last n bytes of text, in whole characters. The result is a copy, so the rest can be freed.
func Tail(text string, n int) string {
	if len(text) <= n {
		return text
	}
	text = text[len(text)-n:]
	for text != "" && !utf8.RuneStart(text[0]) {
		text = text[1:]
	}
	return strings.Clone(text)
}

// RuneStart moves i back to the start of the character that holds it.
func RuneStart(text string, i int) int {
	for back := 0; i > 0 && i < len(text) && back < utf8.UTFMax-1 && !utf8.RuneStart(text[i]); back++ {
		i--
	}
	return i
}

// FirstLine gives the start of a text, and marks that there is more.
func FirstLine(text string) string {
	first, _, more := strings.Cut(strings.TrimSpace(text), "\n")
	if more {
		return first + " …"
	}
	return first
}

// Count gives "1 line" or "2 lines".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
