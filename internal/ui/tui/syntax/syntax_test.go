package syntax

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"belay/internal/ui/tui/paint"
)

func TestStateCarriesAcrossLines(t *testing.T) {
	h := New("Go")
	for _, c := range []struct{ line, want string }{
		{`return f(1) // no`, paint.Purple.On("return") + " " + paint.Blue.On("f") + "(" + paint.Amber.On("1") + ") " + paint.Grey.On("// no")},
		{"/*", paint.Grey.On("/*")},
		{"", ""},
		{"return", paint.Grey.On("return")},
		{`*/"//"`, paint.Grey.On("*/") + paint.Green.On(`"//"`)},
		{"returned", "returned"},
	} {
		if got := h.Line(c.line); got != c.want {
			t.Errorf("Line(%q) = %q, want %q", c.line, got, c.want)
		}
	}
}

func TestEveryLanguageColoursAndKeepsItsText(t *testing.T) {
	const line = `+ key: "text" 12 'é' <a> $X it's`
	for _, paragraph := range strings.Split(languages, "\n\n")[1:] {
		name := strings.Fields(paragraph)[0]
		if got := New(name).Line(line); got == line || ansi.Strip(got) != line {
			t.Errorf("%s: %q", name, got)
		}
	}
	if got := New("unheard-of").Line(line); got != line {
		t.Errorf("an unknown language gave %q", got)
	}
}
