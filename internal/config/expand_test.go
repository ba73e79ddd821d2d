package config

import (
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	got := Expand("$A ${A} ${B:-b} ${a.b} ${", func(v Variable) string { return "<" + v.Name + v.Fallback + ">" })
	if want := "$A <A> <Bb> ${a.b} ${"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIsPlainVariable(t *testing.T) {
	for name, want := range map[string]bool{"MY_KEY_2": true, "": false, "2A": false, "my_key": false, "MADEUP0123456789AB": false} {
		if IsPlainVariable(name) != want {
			t.Errorf("%q: want %v", name, want)
		}
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("a ${B:-${c}} $D ${")
	f.Fuzz(func(t *testing.T, text string) {
		again := Expand(text, func(v Variable) string {
			if v.Optional {
				return "${" + v.Name + ":-" + v.Fallback + "}"
			}
			return "${" + v.Name + "}"
		})
		if again != text || strings.ContainsAny(strings.Join(variablesIn(text), ""), "${}:") {
			t.Errorf("%q became %q, with the variables %q", text, again, variablesIn(text))
		}
	})
}
