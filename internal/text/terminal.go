package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Safe returns s with control characters, bidi controls, invisible characters
// and invalid UTF-8 written as Go escapes, such as \x1b and \u202e. It keeps
// newlines and tabs, and turns CRLF into a newline. It is idempotent.
func Safe(s string) string { return escape(s, true) }

// SafeLine is like Safe, but its result is one line: a newline is written as \n,
// and a tab becomes a space.
func SafeLine(s string) string { return escape(s, false) }

// SafeJSON returns valid JSON text with the same value, in which the characters that
// Safe spells out are written as JSON's own escapes.
func SafeJSON(s string) string {
	unsafe := func(r rune) bool { return (r > '~' || r == '\r') && hidden(r) }
	var b strings.Builder
	for {
		i := strings.IndexFunc(s, unsafe)
		if i < 0 {
			return b.String() + s
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		b.WriteString(s[:i])
		if r == '\r' { // valid only between values
			b.WriteByte(' ')
		} else {
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&b, `\u%04x`, unit)
			}
		}
		s = s[i+size:]
	}
}

func escape(s string, multiline bool) string {
	var b strings.Builder
	kept := 0 // s[kept:i] is safe, and not yet copied
	for i := 0; i < len(s); {
		if c := s[i]; ' ' <= c && c <= '~' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		var with string
		switch {
		case multiline && (r == '\n' || r == '\t'):
			i++
			continue
		case multiline && strings.HasPrefix(s[i:], "\r\n"):
		case r == '\n':
			with = `\n`
		case r == '\r':
			with = `\r`
		case r == '\t':
			with = " "
		case size == 1:
			with = fmt.Sprintf(`\x%02x`, s[i])
		case !hidden(r):
			i += size
			continue
		case r > 0xffff:
			with = fmt.Sprintf(`\U%08x`, r)
		default:
			with = fmt.Sprintf(`\u%04x`, r)
		}
		b.WriteString(s[kept:i])
		b.WriteString(with)
		i += size
		kept = i
	}
	if kept == 0 {
		return s
	}
	b.WriteString(s[kept:])
	return b.String()
}

// hidden reports whether r acts on the terminal, or shows as nothing. The two
// joiners stay, since emoji and several scripts are spelled with them.
func hidden(r rune) bool {
	if r == '\u200c' || r == '\u200d' {
		return false
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}
