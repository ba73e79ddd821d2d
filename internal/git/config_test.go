package git

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func listing(settings []Setting) string {
	var b strings.Builder
	for _, s := range settings {
		b.WriteString(s.Name() + "=" + s.Value + "\x00")
	}
	return b.String()
}

// What ParseConfig accepts must mean the same to git, or a key could be smuggled past the audit.
func TestConfigAgreesWithGit(t *testing.T) {
	parts := []string{"[core]", "[Remote \"a.b\"]", "[a.B]", "[a \"x\\\"y\"]", "\n", "\n", "\r\n", " ", "k = v\n", "Pager", "=", "x", `"`, `\`, `\n`, "#", ";", "\\\n", "]"}
	rapid.Check(t, func(t *rapid.T) {
		text := "[s]" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 10).Draw(t, "parts"), "")
		settings, err := ParseConfig(text)
		if err != nil {
			return
		}
		cmd := exec.Command("git", "config", "--file", "-", "--list", "-z")
		cmd.Stdin, cmd.Dir = strings.NewReader(text), "/"
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("git refuses %q: %v", text, err)
		}
		var want strings.Builder
		for record := range strings.FieldsFuncSeq(string(out), func(c rune) bool { return c == 0 }) {
			name, value, ok := strings.Cut(record, "\n")
			if !ok {
				value = "true"
			}
			want.WriteString(name + "=" + value + "\x00")
		}
		if got := listing(settings); got != want.String() {
			t.Fatalf("%q: got %q, git has %q", text, got, want.String())
		}
	})
}

func TestCutSettings(t *testing.T) {
	const text = "# mine\n[core] pager = x\n\tbare = false\n\teditor = a\\\nb\n[user]\n"
	settings, err := ParseConfig(text)
	if err != nil {
		t.Fatal(err)
	}
	if got := CutSettings(text, []Setting{settings[0], settings[2]}); got != "# mine\n[core]\n\tbare = false\n[user]\n" {
		t.Errorf("got %q", got)
	}
}

func TestConfigRefusals(t *testing.T) {
	for _, text := range []string{"[core", "k = v", "[a]\nk = \"open", "[a \"b\x00\"]", strings.Repeat("\n", MaxConfigSize+1)} {
		if _, err := ParseConfig(text); err == nil {
			t.Errorf("accepted %.20q", text)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("[remote \"o\"] url = \" a\\tb\" ; c\r\n\tfetch\n")
	f.Fuzz(func(t *testing.T, text string) {
		settings, _ := ParseConfig(text)
		var b strings.Builder
		for _, s := range settings {
			b.WriteString(s.Text())
		}
		if again, err := ParseConfig(b.String()); err != nil || listing(again) != listing(settings) {
			t.Errorf("%q was written as %q: %v", text, b.String(), err)
		}
	})
}
