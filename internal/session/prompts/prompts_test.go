package prompts

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"belay/internal/config"
)

// A world has a config directory, user/, and a repository, repo/, whose
// working directory is repo/a/b.
type world struct {
	*testing.T
	dir   string
	notes []string
}

func newWorld(t *testing.T, files map[string]string) *world {
	w := &world{T: t, dir: t.TempDir()}
	for name, text := range files {
		path := filepath.Join(w.dir, name)
		w.check(os.MkdirAll(filepath.Dir(path), 0o700))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			w.check(os.Symlink(target, path))
		} else {
			w.check(os.WriteFile(path, []byte(text), 0o600))
		}
	}
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) load() *Library {
	repo := filepath.Join(w.dir, "repo")
	w.check(os.MkdirAll(filepath.Join(repo, "a/b"), 0o700))
	root, err := os.OpenRoot(repo)
	w.check(err)
	w.Cleanup(func() { root.Close() })
	cfg := &config.Config{Paths: config.Paths{Root: repo, Dir: filepath.Join(repo, "a/b"), ConfigDir: filepath.Join(w.dir, "user")}}
	return Load(cfg, func(path string, _ int64) ([]byte, error) {
		return root.ReadFile(strings.TrimPrefix(path, repo+"/"))
	}, func(note string) { w.notes = append(w.notes, note) })
}

func (w *world) wantNotes(want ...string) {
	w.Helper()
	for _, part := range want {
		if !slices.ContainsFunc(w.notes, func(n string) bool { return strings.Contains(n, part) }) {
			w.Errorf("no note has %q: %q", part, w.notes)
		}
	}
	if len(w.notes) != len(want) {
		w.Errorf("notes = %q, want %d", w.notes, len(want))
	}
}

func TestInstructionsRunFromTheRootDown(t *testing.T) {
	w := newWorld(t, map[string]string{
		"AGENTS.md":            "above the repository",
		"user/AGENTS.md":       "mine",
		"repo/AGENTS.md":       "\ufeffroot\r\nrules\r\n",
		"repo/CLAUDE.md":       "second choice",
		"repo/a/CLAUDE.md":     "middle",
		"repo/a/b/AGENTS.md":   "-> ../notes.md",
		"repo/a/notes.md":      "here",
		"repo/a/b/c/AGENTS.md": "below",
	})
	var got []string
	for _, doc := range w.load().Instructions {
		got = append(got, doc.Text)
	}
	if want := []string{"mine", "root\nrules", "middle", "here"}; !slices.Equal(got, want) {
		t.Errorf("instructions = %q, want %q", got, want)
	}
	w.wantNotes()
}

func TestProjectFilesGoThroughTheConfinedReader(t *testing.T) {
	w := newWorld(t, map[string]string{
		"private/SKILL.md":          "---\nname: x\ndescription: private\n---\nprivate",
		"repo/AGENTS.md":            "-> ../private/SKILL.md",
		"repo/.belay/commands/x.md": "-> ../../../private/SKILL.md",
		"repo/.belay/skills/x":      "-> ../../../private",
	})
	if l := w.load(); len(l.Instructions)+len(l.Commands)+len(l.Skills) > 0 {
		t.Errorf("loaded %+v from outside the repository", l)
	}
	w.wantNotes("AGENTS.md", "x.md", "SKILL.md")
}

func TestCommands(t *testing.T) {
	const front = "---\r\ndescription: Review: closely\r\nargument-hint: [file] [line]\r\nmodel: 'big'\r\nmode: plan # no edits\r\n---\r\nLook."
	w := newWorld(t, map[string]string{
		"user/commands/mine.md":          front,
		"user/commands/odd.md":           "---\nmode: yolo\n---\nGo.",
		"user/commands/empty.md":         "",
		"user/commands/git/tidy.md":      "# Tidy up\nNow.",
		"repo/.belay/commands/mine.md":   "Replaced.",
		"repo/.belay/commands/theirs.md": front,
	})
	want := []Command{
		{Name: "git:tidy", Description: "Tidy up", body: "# Tidy up\nNow."},
		{Name: "mine", Description: "Review: closely", Hint: "[file] [line]", Model: "big", Mode: "plan", body: "Look."},
		{Name: "theirs", Description: "Review: closely", Hint: "[file] [line]", Project: true, body: "Look."},
	}
	if got := w.load().Commands; !reflect.DeepEqual(got, want) {
		t.Errorf("commands = %+v\nwant %+v", got, want)
	}
	w.wantNotes("use build or plan", "holds no prompt", "a /mine already", "ignored in a project's command")
}

func TestExpand(t *testing.T) {
	for _, c := range []struct{ body, input, want string }{
		{"Fix $ARGUMENTS.", "/c  the  bug ", "Fix the  bug."},
		{"$2|$1|$3|$4.", `/c "a b" it's 'c'`, "it's|a b|c|."},
		{"$1 $2", "/c $2 $ARGUMENTS", "$2 $ARGUMENTS"},
		{"$10, $0, $HOME and $", "/c", "$10, $0, $HOME and $"},
		{"Review.", "/c\nmain.go", "Review.\n\nmain.go"},
		{"no", "/c/main.go is broken", "/c/main.go is broken"},
		{"no", "/other", "/other"},
		{"no", "c", "c"},
	} {
		l := Library{Commands: []Command{{Name: "c", body: c.body}}}
		if got, _, ok := l.Expand(c.input); got.Text(nil) != c.want || ok != (c.body != "no") {
			t.Errorf("Expand(%q) with %q = %q, %v; want %q", c.input, c.body, got.Text(nil), ok, c.want)
		}
	}
}

func TestSkills(t *testing.T) {
	w := newWorld(t, map[string]string{
		"user/notes.md":                       "not the skill's",
		"user/skills/README.md":               "no skill",
		"user/skills/pdf/SKILL.md":            "---\nname: pdf\ndescription: >\n  Fills\n  forms.\nmetadata:\n  name: other\n---\nSee forms.md.",
		"user/skills/pdf/forms.md":            "Forms.",
		"user/skills/pdf/.env":                "A=1",
		"repo/.belay/skills/release/SKILL.md": "---\ndescription: Cuts a release.\n---\nTag it.",
		"repo/.belay/skills/broken/SKILL.md":  "No front matter.",
	})
	l := w.load()
	w.wantNotes("must start with front matter")
	if len(l.Skills) != 2 || l.Skills[0].Description != "Fills forms." || l.Skills[1].Name != "release" {
		t.Fatalf("skills = %+v", l.Skills)
	}
	for name, want := range map[string]string{"pdf": "See forms.md.", "pdf/forms.md": "Forms.", "release": "Tag it."} {
		if got, err := l.SkillText(name); err != nil || !strings.HasPrefix(got, want) {
			t.Errorf("SkillText(%q) = %q, %v", name, got, err)
		}
	}
	for name, want := range map[string]string{"pdg": "pdf, release", "pdf/../../notes.md": "inside the skill", "pdf/.env": "Markdown"} {
		if got, err := l.SkillText(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("SkillText(%q) = %q, %v; want an error with %q", name, got, err, want)
		}
	}
}

func TestParseSkillNamesTheFault(t *testing.T) {
	for front, want := range map[string]string{
		"description: d":                 "needs a name",
		"name: My Skill\ndescription: d": "lower-case",
		"name: n":                        "needs a description",
		"name: n\ndescription: " + strings.Repeat("d", 1025): "over 1024",
		"name: " + strings.Repeat("n", maxHeader):            "over 16 KiB",
	} {
		_, err := ParseSkill("s/SKILL.md", "---\n"+front+"\n---\nBody.")
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "s/SKILL.md") {
			t.Errorf("error = %v, want the file and %q", err, want)
		}
	}
}

func FuzzCommand(f *testing.F) {
	f.Add("---\ndescription: |\n  a\n---\n$1 $ARGUMENTS", `"a b`)
	f.Fuzz(func(t *testing.T, text, args string) {
		h, body, _ := splitHeader(text)
		if d := h.get("description"); strings.Contains(d, "\n") {
			t.Errorf("description %q is not one line", d)
		}
		h.list("tools", ", ")
		l := Library{Commands: []Command{{Name: "c", body: body, foreign: true}}}
		plain, _, _ := l.Expand("/c")
		if e, _, _ := l.Expand("/c " + args); len(e) > len(plain)+1 {
			t.Errorf("arguments %q made a shell line", args)
		}
		for _, name := range Mentions(text) {
			if !strings.Contains(text, "@") || name == "" || Spellings(name)[0] != name {
				t.Errorf("mention %q", name)
			}
		}
		if got := (&arguments{all: args}).substitute("$ARGUMENTS"); got != args {
			t.Errorf("arguments %q became %q", args, got)
		}
	})
}
