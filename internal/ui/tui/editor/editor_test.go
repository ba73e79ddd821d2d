package editor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"belay/internal/testenv"
)

// at makes an editor whose cursor is at the bar.
func at(text string) *Editor {
	before, after, _ := strings.Cut(text, "|")
	return &Editor{before: before, after: after}
}

func (e *Editor) String() string { return e.before + "|" + e.after }

func TestKeys(t *testing.T) {
	ctrl := func(r rune) tea.KeyPressMsg { return tea.KeyPressMsg{Code: r, Mod: tea.ModCtrl} }
	alt := func(r rune) tea.KeyPressMsg { return tea.KeyPressMsg{Code: r, Mod: tea.ModAlt} }
	backspace := tea.KeyPressMsg{Code: tea.KeyBackspace}
	for _, c := range []struct {
		from string
		keys []tea.KeyPressMsg
		want string
	}{
		{"a|c", []tea.KeyPressMsg{{Code: 'b', Text: "b"}}, "ab|c"},
		{"a👩\u200d💻e\u0301|", []tea.KeyPressMsg{backspace, backspace}, "a|"},
		{"a\n|b", []tea.KeyPressMsg{backspace, backspace, backspace}, "|b"},
		{"a\nb|c\nd", []tea.KeyPressMsg{ctrl('a'), ctrl('k'), ctrl('k')}, "a\n|d"},
		{"go a/b |", []tea.KeyPressMsg{ctrl('w'), ctrl('a'), ctrl('y')}, "a/b |go "},
		{"go a/bé|", []tea.KeyPressMsg{alt('b'), alt('b'), alt('d'), alt('f')}, "go /bé|"},
		{"a\nbc|d", []tea.KeyPressMsg{ctrl('u'), ctrl('e'), ctrl('f'), ctrl('d')}, "a\nd|"},
	} {
		e := at(c.from)
		for _, key := range c.keys {
			e.Key(key)
		}
		if e.String() != c.want {
			t.Errorf("%q after %v is %q, want %q", c.from, c.keys, e, c.want)
		}
	}
}

func TestViewWrapsAndFollowsTheCursor(t *testing.T) {
	e := at("one two three\n\t日|本\x1b\nlast")
	lines, x, y := e.View(13, 9)
	if want := []string{"one two", "three", `    日本\x1b`, "last"}; !slices.Equal(lines, want) || x != 6 || y != 2 {
		t.Errorf("view = %q at %d,%d", lines, x, y)
	}
	if lines, _, y := e.View(13, 2); len(lines) != 2 || !strings.Contains(lines[y], "日") {
		t.Errorf("a short view = %q at row %d", lines, y)
	}
	rows := 0
	for e.MoveRow(-1, 13) {
		rows++
	}
	if rows != 2 || e.Before() != "one t" {
		t.Errorf("the top is %d rows up, at %q", rows, e)
	}
}

func TestHistory(t *testing.T) {
	var h History
	h.Keep("typed early")
	if err := h.Load("testdata/history-v1.jsonl"); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, by := range []int{-1, -1, -1, -1, 1, 1, 1, 1} {
		if text, ok := h.Move(by, "draft"); ok {
			got = append(got, text)
		}
	}
	if want := []string{"typed early", "Fix the test", "two\nlines", "Fix the test", "typed early", "draft"}; !slices.Equal(got, want) {
		t.Errorf("moves gave %q, want %q", got, want)
	}
	if text, _ := h.Find("T", 2); text != "two\nlines" {
		t.Errorf("the third match is %q", text)
	}
}

func TestHistoryFileStaysBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.jsonl")
	for i := range 2*maxEntries + 1 {
		if err := Store(path, fmt.Sprint(i)); err != nil {
			t.Fatal(err)
		}
	}
	var h History
	if err := h.Load(path); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(path)
	if latest, _ := h.Move(-1, ""); latest != fmt.Sprint(2*maxEntries) || strings.Count(string(data), "\n") != maxEntries {
		t.Errorf("the latest is %q, of %d stored", latest, strings.Count(string(data), "\n"))
	}
}

func FuzzHistory(f *testing.F) {
	f.Add([]byte(`{"v":1,"text":"old"}` + "\n{\"v\":2}\n\x00{"))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := filepath.Join(t.TempDir(), "history")
		testenv.Must(t, os.WriteFile(path, data, 0o600))
		testenv.Must(t, Store(path, "latest"))
		var h History
		testenv.Must(t, h.Load(path))
		if text, _ := h.Move(-1, ""); text != "latest" {
			t.Errorf("the latest entry is %q", text)
		}
	})
}
