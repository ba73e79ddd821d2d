package text

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ name, in, text, line string }{
		{"plain", "ls -la", "ls -la", "ls -la"},
		{"scripts and emoji", "é 日本 שלום 👩\u200d💻", "é 日本 שלום 👩\u200d💻", "é 日本 שלום 👩\u200d💻"},
		{"layout", "a\tb\nc", "a\tb\nc", `a b\nc`},
		{"CRLF", "a\r\nb", "a\nb", `a\r\nb`},
		{"overwriting", "rm x\rls\b", `rm x\rls\x08`, `rm x\rls\x08`},
		{"CSI", "\x1b[2J", `\x1b[2J`, `\x1b[2J`},
		{"OSC", "\x1b]52;c;eA==\a", `\x1b]52;c;eA==\x07`, `\x1b]52;c;eA==\x07`},
		{"C1", "\u009b2J\x9b\x7f", `\u009b2J\x9b\x7f`, `\u009b2J\x9b\x7f`},
		{"bidi", "a\u202eb\u2066\u061c", `a\u202eb\u2066\u061c`, `a\u202eb\u2066\u061c`},
		{"invisible", "a\u200b\U000e0041\u2028", `a\u200b\U000e0041\u2028`, `a\u200b\U000e0041\u2028`},
		{"replacement character", "\ufffd", "\ufffd", "\ufffd"},
	} {
		if got := Safe(c.in); got != c.text {
			t.Errorf("%s: Safe = %q, want %q", c.name, got, c.text)
		}
		if got := SafeLine(c.in); got != c.line {
			t.Errorf("%s: SafeLine = %q, want %q", c.name, got, c.line)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("a\x1b[31m\r\r\n\u202e\xff\t")
	f.Fuzz(func(t *testing.T, s string) {
		acts := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }
		text := Safe(s)
		if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return acts(r) && r != '\n' && r != '\t' }) {
			t.Errorf("Safe(%q) = %q", s, text)
		}
		if again := Safe(text); again != text {
			t.Errorf("Safe is not idempotent: %q, then %q", text, again)
		}
		if line := SafeLine(s); !utf8.ValidString(line) || strings.ContainsFunc(line, acts) {
			t.Errorf("SafeLine(%q) = %q", s, line)
		}
	})
}

func TestJSONKeepsTheValue(t *testing.T) {
	const value = "é\u009b2J\u202e\x7f\U000e0067"
	safe := SafeJSON("\r\"" + value + "\"")
	var got string
	if err := json.Unmarshal([]byte(safe), &got); err != nil || got != value || Safe(safe) != safe {
		t.Errorf("%q decodes to %q, %v", safe, got, err)
	}
}
