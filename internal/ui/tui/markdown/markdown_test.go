package markdown

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"belay/internal/ui/tui/paint"
)

var cases = []struct{ name, source, want string }{
	{"prose", "# Title\nSome *soft* and **hard** `a_b*c` words that wrap.\n\n\nNext \\* &amp; a<T>.",
		"Title\nSome soft and hard a_b*c words\nthat wrap.\n\nNext * & a<T>."},
	{"lists", "Do:\n- one\n  - inner\n- two is long enough that it must wrap\n\n1. a\n\n2. b\n\n   ```sh\n   ls\n\n   pwd\n   ```\n3. c",
		"Do:\n• one\n  • inner\n• two is long enough that it\n  must wrap\n\n1. a\n\n2. b\n\n     ls\n\n     pwd\n3. c"},
	{"all numbered one", "1. a\n1. b", "1. a\n2. b"},
	{"code is not wrapped", "Run:\n````go\n\tif aVeryLongCondition && another {\n\n- x\n```\n````\nDone.",
		"Run:\n\n      if aVeryLongCondition && another {\n\n  - x\n  ```\n\nDone."},
	{"code with no quotes", "2*3*4, __init__.py, __Bold__", "2*3*4, __init__.py, Bold"},
	{"open fence", "```\na", "  a"},
	{"quote", "> a\n>\n> b", "│ a\n│\n│ b"},
	{"links", "[a](http://b) <http://c>\n\n[d]: http://e", "a (http://b) http://c\n\n[d]: http://e"},
	{"table", "So:\n| Name | N |\n|---|--:|\n| `a\\|b` | 10 |\n| c | 2 |", "So:\n\nName   N\n────  ──\na|b   10\nc      2"},
	{"table that wraps", "|a|b|\n|-|-|\n|x|one two three four five six seven|", "a  b\n─  ───────────────────────────\nx  one two three four five six\n   seven"},
	{"table too wide", "|a|b|c|d|\n|-|-|-|-|\n|12345678|12345678|12345678|12345678|", "a: 12345678\nb: 12345678\nc: 12345678\nd: 12345678"},
	{"escapes", "\x1b[2J &#27;[2J &#x202e;\r\n", `\x1b[2J \x1b[2J \u202e`},
}

func plain(lines []string) string { return ansi.Strip(strings.Join(lines, "\n")) }

func TestRender(t *testing.T) {
	for _, c := range cases {
		if got := plain(Render(c.source, 30)); got != c.want {
			t.Errorf("%s:\n%s\nwant:\n%s", c.name, got, c.want)
		}
	}
	want := paint.Bold.On("a ") + paint.Bold.And(paint.Teal).On("b")
	if got := Render("**a `b`**", 30); got[0] != want {
		t.Errorf("styles = %q, want %q", got, want)
	}
}

func TestStreamHoldsLittleBack(t *testing.T) {
	for name, text := range map[string]string{
		"code":     "```go\n" + strings.Repeat("x := 1\n", 3000),
		"list":     strings.Repeat("- an item\n", 3000),
		"one line": strings.Repeat("wörd ", 20000),
		"nesting":  strings.Repeat(">", 30000),
	} {
		var s Stream
		if done, pending := s.Write(text, 80), s.Pending(80); len(pending) > len(done) || len(pending) > 4*maxChunk/80 {
			t.Errorf("%s: %d lines are final and %d pending", name, len(done), len(pending))
		}
	}
}

func FuzzStream(f *testing.F) {
	for _, c := range cases {
		f.Add(c.source, uint8(0))
	}
	f.Fuzz(func(t *testing.T, source string, step uint8) {
		var s Stream
		var got []string
		for piece := range slices.Chunk([]byte(source), int(step)+1) {
			got = append(got, s.Write(string(piece), 30)...)
			s.Pending(30)
		}
		got = append(got, s.Flush(30)...)
		if want := Render(source, 30); !slices.Equal(got, want) {
			t.Errorf("in pieces: %q\nwhole: %q", got, want)
		}
		for _, line := range got {
			for i, part := range strings.Split(line, "\x1b[") {
				if i > 0 && !strings.HasPrefix(strings.TrimLeft(part, "0123456789;"), "m") || strings.ContainsFunc(part, unicode.IsControl) {
					t.Errorf("unsafe line %q", line)
				}
			}
		}
	})
}
