package text

import (
	"strings"
	"testing"
)

func draw(chunks ...string) string {
	var s Screen
	var b strings.Builder
	for _, chunk := range chunks {
		b.WriteString(s.Write(chunk))
	}
	return b.String() + s.Flush()
}

func TestScreen(t *testing.T) {
	for written, want := range map[string]string{
		"\x1b[1;32m20 passed\x1b[0m\x1b(B\n":          "20 passed\n",
		"a\n10%\r50%\r100%\ndone":                     "a\n100%\ndone",
		"100%\r":                                      "100%",
		"one\r\ntwo\r\n":                              "one\r\ntwo\r\n",
		"wait |\b/\b-\bok\n":                          "wait ok\n",
		"x\x1b[2K\x1b[1Gy\n":                          "y\n",
		"\x1b]8;;http://h\x1b\\link\x1b]8;;\x07\n":    "link\n",
		"\x1b]never ended\nnext\n":                    "]never ended\nnext\n",
		"\x1b[31mmatch\x1b[m\x1b[K and the rest, 語\n": "match and the rest, 語\n",
	} {
		if got := draw(written); got != want {
			t.Errorf("%q: got %q, want %q", written, got, want)
		}
		var bytes []string
		for i := range len(written) {
			bytes = append(bytes, written[i:i+1])
		}
		if got := draw(bytes...); got != want {
			t.Errorf("%q, a byte at a time: got %q, want %q", written, got, want)
		}
	}
	if got := draw("top\na 1\nb 1\n\x1b[2Aa 2\nb 2\n", "\x1b[2Aa 3\nb 3\n"); got != "top\na 3\nb 3\n" {
		t.Errorf("a redrawn block gave %q", got)
	}
}

func FuzzScreen(f *testing.F) {
	f.Add("a\x1b[3", "1mb\r\x1b[9A\b")
	f.Fuzz(func(t *testing.T, a, b string) {
		got := draw(a, b)
		if strings.ContainsAny(got, "\x1b\b") || !strings.ContainsAny(a+b, "\x1b\b\r") && got != a+b {
			t.Errorf("%q gave %q", a+b, got)
		}
	})
}
