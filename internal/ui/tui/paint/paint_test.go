package paint

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func TestWrap(t *testing.T) {
	for _, c := range []struct {
		line  string
		width int
		want  []string
	}{
		{"", 5, []string{""}},
		{"one two three", 7, []string{"one two", "three"}},
		{"run --force-all", 12, []string{"run", "--force-all"}},
		{"a abcdefgh", 4, []string{"a", "abcd", "efgh"}},
		{"日本語です", 5, []string{"日本", "語で", "す"}},
		{Bold.On("one two") + " x", 5, []string{Bold.On("one"), Bold.On("two") + " x"}},
	} {
		if got := Wrap(c.line, c.width); !slices.Equal(got, c.want) {
			t.Errorf("Wrap(%q, %d) = %q, want %q", c.line, c.width, got, c.want)
		}
	}
}

func FuzzFold(f *testing.F) {
	f.Add("rm -rf  \x1b[2J 日本\t x  ", uint8(4))
	f.Fuzz(func(t *testing.T, text string, n uint8) {
		line, width := strings.ReplaceAll(Safe(text), "\n", ""), int(n)+4
		rows := Fold(Red.On(line), width)
		if got := ansi.Strip(strings.Join(rows, "")); got != line {
			t.Errorf("folding %q left %q", line, got)
		}
		unspaced := func(s string) string { return strings.ReplaceAll(s, " ", "") }
		if got := strings.Join(Wrap(line, width), ""); unspaced(got) != unspaced(line) {
			t.Errorf("wrapping %q left %q", line, got)
		}
	})
}

func TestColoursReadOnLightAndDark(t *testing.T) {
	for _, style := range []Style{Grey, Red, Green, Amber, Blue, Purple, Teal} {
		index, err := strconv.Atoi(strings.TrimPrefix(string(style), "38;5;"))
		if err != nil {
			t.Fatal(err)
		}
		linear := func(c uint32) float64 { return math.Pow((float64(c)/0xffff+0.055)/1.055, 2.4) }
		r, g, b, _ := ansi.IndexedColor(index).RGBA()
		light := 0.2126*linear(r) + 0.7152*linear(g) + 0.0722*linear(b)
		// The contrast ratio is WCAG's.
		if onWhite, onBlack := 1.05/(light+0.05), (light+0.05)/0.05; min(onWhite, onBlack) < 3.5 {
			t.Errorf("colour %d has a contrast of %.1f on white and %.1f on black", index, onWhite, onBlack)
		}
	}
}

func TestDiff(t *testing.T) {
	// The removed and added lines look like a file's header, and are not one.
	const one = "--- a/q.sql\n+++ b/q.sql\n@@ -9,2 +9,2 @@\n select\n--- old\n+++ new\x1b[2J\n@@ -40 +40,2 @@\n end\n+a very long last line\n"
	body := []string{"   9   select", "  10 - -- old", `  10 + ++ new\x1b[2J`, "   ⋮", "  40   end", "  41 + a very long last", "     +  line"}
	plain := func(d Diff) []string { return strings.Split(ansi.Strip(strings.Join(d.Lines, "\n")), "\n") }

	d := NewDiff(one, 23, false)
	if got := plain(d); !slices.Equal(got, body) || d.Added != 2 || d.Removed != 1 {
		t.Errorf("diff = %q, +%d -%d", got, d.Added, d.Removed)
	}
	d = NewDiff(one+"--- a/x\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\nBinary y differs\n", 23, false)
	want := slices.Concat([]string{"q.sql"}, body, []string{"x (deleted)", "   1 - x", "Binary y differs"})
	if got := plain(d); !slices.Equal(got, want) {
		t.Errorf("diff = %q, want %q", got, want)
	}
}

func FuzzDiff(f *testing.F) {
	f.Add("--- a\n+++ b\n@@ -1,2 +1 @@\n-\x1b]0;x\a\n \n")
	f.Fuzz(func(t *testing.T, text string) {
		if out := strings.Join(NewDiff(text, 20, false).Lines, ""); strings.ContainsAny(out, "\a\r\n") || strings.Contains(out, "\x1b]") {
			t.Errorf("unsafe output %q", out)
		}
	})
}
