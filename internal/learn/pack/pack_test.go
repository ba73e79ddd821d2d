package pack

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
)

const manifest = `id: demo
title: Demo
version: 1.0
levels:
  - {id: two, title: Two, order: 2, quests: [b]}
  - {id: one, title: One, order: 1, quests: [a]}
`

func quest(id, level, rest string) string {
	return fmt.Sprintf("---\nid: %s\nlevel: %s\ntitle: T\nxp: 5\n%s\n---\nBody.\n", id, level, rest)
}

const anyCheck = "checks: [{type: confirm}]"

func withCheck(check string) Files {
	return Files{Manifest: manifest, "a.md": quest("a", "one", "checks:\n  - "+check), "b.md": quest("b", "two", anyCheck)}
}

func TestEveryCheckOfTheFormat(t *testing.T) {
	p, err := Load("testdata/v1")
	if err != nil {
		t.Fatal(err)
	}
	if q := p.Quests()[0]; len(q.Checks) != len(CheckTypes()) || q.XP != 40 || !q.Required || len(p.Warnings) > 0 {
		t.Errorf("got %+v, with warnings %q", q, p.Warnings)
	}
}

func TestFaultsNameThePackTheFileAndTheField(t *testing.T) {
	for check, want := range map[string]string{
		"{type: vibes}":                                                      "type: unknown check type \"vibes\"; the valid ones are event, file_exists",
		"{type: file_exists}":                                                "path: is required",
		"{type: file_exists, path: a, size: 1}":                              "size: unknown field; the valid ones here are type, path",
		"{type: file_exists, path: /etc/passwd}":                             "leads outside",
		"{type: file_exists, path: '{sandbox}/../../x'}":                     "leads outside",
		"{type: file_exists, path: '{home}/x'}":                              "unknown placeholder",
		"{type: event}":                                                      "match: is required",
		"{type: event, match: {tool: Bash}}":                                 "match.event: is required",
		"{type: event, match: {event: command, success: maybe}}":             "match.success: must be true or false",
		"{type: event, match: {event: command, name: {regex: '('}}}":         "match.name.regex: is not a valid",
		"{type: event, match: {event: command, name: {}}}":                   "match.name: must be a string",
		"{type: event, match: {event: command, count: {min: 3, max: 2}}}":    "match.count: no number",
		"{type: event, match: {event: command, count: 1.5}}":                 "match.count: must be an integer",
		"{type: event, match: {event: command}, after: {event: command}}":    "after.ref: is required",
		"{type: json_path, file: a, path: '$[', assert: exists}":             "path: is not a valid JSONPath",
		"{type: json_path, file: a, path: $.a, assert: nice}":                "assert: must be exists",
		"{type: yaml_path, file: a, path: $.a, assert: {equals: 1, not: 2}}": "assert: must be exists",
		"{type: command, command: []}":                                       "command: must start with a program",
		"{type: command, command: x, timeout_ms: -1}":                        "timeout_ms: must be from 0",
		"{type: git, repo: .}":                                               "needs at least one of",
		"{type: mcp_handshake}":                                              "server: is required",
	} {
		_, err := Parse("dir", withCheck(check))
		if err == nil || !strings.HasPrefix(err.Error(), "pack demo: a.md:7: checks[0]") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", check, err, want)
		}
	}
}

func TestFaultsOfAWholePack(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for want, change := range map[string]Files{
		"cycle: a -> b -> a":           {"a.md": quest("a", "one", "prereqs: [b]\n"+anyCheck)},
		"cycle: b -> b":                {"b.md": quest("b", "two", "prereqs: b\n"+anyCheck)},
		"duplicate quest id":           {"c.md": quest("a", "one", anyCheck)},
		`has no level "three"`:         {"b.md": quest("b", "three", anyCheck)},
		`gives its level as "one"`:     {"b.md": quest("b", "one", anyCheck)},
		`front matter with the id "b"`: {"b.md": "No front matter."},
		"placeholder needs quotes":     {"b.md": quest("b", "two", "checks:\n  - type: file_exists\n    path: {sandbox}/a")},
		"in it needs quotes":           {"b.md": quest("b", "two", "hint: Ask: why\n"+anyCheck)},
		"spaces, not tabs":             {"b.md": quest("b", "two", "checks:\n\t- type: confirm")},
		"closing --- line":             {"b.md": "---\nid: b\n"},
		"b.md:6: checks: is required":  {"b.md": quest("b", "two", "checks: []")},
		"b.md:5: xp: must be from 0":   {"b.md": strings.Replace(quest("b", "two", anyCheck), "xp: 5", "xp: -5", 1)},
		"b.md: YAML: line 6":           {"b.md": quest("b", "two", "xp: 6")},
		"pack.yml:1: id: ":             {Manifest: strings.Replace(manifest, "demo", "../demo", 1)},
		"pack.yml:1: levels: is":       {Manifest: "id: demo\ntitle: Demo"},
		"100000 values":                {Manifest: bomb},
		"Markdown fence":               {Manifest: "```yaml\n" + manifest + "```\n"},
		"levels of nesting":            {Manifest: strings.Repeat("[", 5000)},
	} {
		files := withCheck("{type: confirm}")
		for name, text := range change {
			files[name] = text
		}
		if _, err := Parse("dir", files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFaultsGiveTheLine(t *testing.T) {
	const checks = `hint: |
  One.

  Two.
description: "a
  b"
# A comment.
checks:
  - type: confirm

  - &shared
    type: event
    match:
      event: command
      tasks.length: many
      "odd key": 1
  - type: file_exists
  - *shared
  - type: command
    command:
      - ls
      - [x]`
	for _, c := range []struct {
		change Files
		want   []string
	}{
		{Files{"a.md": quest("a", "one", checks)}, []string{
			"a.md:20: checks[1].match.tasks.length: ", "a.md:21: checks[1].match.odd key: unknown", "a.md:22: checks[2].path: is required",
			"a.md:23: checks[3].match.odd key: ", "a.md:27: checks[4].command[1]: must be text",
		}},
		{Files{"a.md": "\n\n" + quest("a", "nine", anyCheck)}, []string{"a.md:5: level: "}},
		{Files{"a.md": "\n\n" + quest("a", "one", "xp: 6")}, []string{"a.md: YAML: line 8: "}},
		{Files{"a.md": quest("a", "one", anyCheck+"\nprereqs: [b]")}, []string{"b.md:3: level: these quests wait"}},
		{Files{Manifest: "# Mine.\n---\n" + manifest + "  - id: three\n    title: T\n    quests:\n      - c\n      - d\n"},
			[]string{"pack.yml:12: levels[2].quests[0]: no Markdown", "pack.yml:13: levels[2].quests[1]: no Markdown"}},
		{Files{"a.md": quest("a", "one", "checks:\n"+strings.Repeat("  - x\n", 25))}, []string{"a.md:26: checks[19]: ", "\nand 5 more"}},
	} {
		files := withCheck("{type: confirm}")
		maps.Copy(files, c.change)
		_, err := Parse("dir", files)
		for _, want := range c.want {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestNoAdviceToQuoteWhatIsQuoted(t *testing.T) {
	_, err := DecodeYAML("a: 1\npath: '{sandbox}/a' more\n", 0)
	if err == nil || strings.Contains(err.Error(), "needs quotes") {
		t.Errorf("got %v", err)
	}
}

func TestSetsResolveAcrossPacks(t *testing.T) {
	single := func(id, prereq string) *Pack {
		p, err := Parse(id, Files{
			Manifest: "{id: " + id + ", title: T, version: 1, levels: [{id: one, title: T}]}",
			"q.md":   quest(id+"-quest", "one", "prereqs: ["+prereq+"]\n"+anyCheck),
		})
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	x := single("x", "y-quest")
	if warnings, err := (Set{}).Link(x); err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "q.md:6: prereqs") {
		t.Errorf("alone: %q, %v", warnings, err)
	}
	if warnings, err := (Set{single("y", "")}).Link(x); err != nil || len(warnings) != 0 {
		t.Errorf("with its prerequisite: %q, %v", warnings, err)
	}
	if _, err := (Set{single("y", "x/x-quest")}).Link(x); err == nil {
		t.Error("a cycle through two packs was not found")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean, saved := withCheck("{type: confirm}"), fstest.MapFS{".git/x.md": {Data: []byte("---")}, "README.md": {Data: []byte("# Hi")}}
	for name, text := range clean {
		saved[name] = &fstest.MapFile{Data: []byte("\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"))}
	}
	p, err := LoadFS("dir", saved)
	if err != nil || p.Files.Hash() != clean.Hash() || p.Levels[0].ID != "one" {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestOnlyAPacksOwnRegularFilesAreRead(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "outside.md")
	for name, plant := range map[string]func(path string) error{
		"a file": func(path string) error { return os.WriteFile(path, nil, 0o600) },
		"a FIFO": func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"a link": func(path string) error { _ = os.WriteFile(outside, nil, 0o600); return os.Symlink(outside, path) },
	} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
			t.Fatal(err)
		}
		if err := plant(filepath.Join(dir, "extra.md")); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(dir); (err == nil) != (name == "a file") || name == "a link" && !strings.Contains(err.Error(), "put a copy") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	all, err := os.ReadFile("testdata/v1/quests/all.md")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(manifest, strings.NewReplacer("id: all", "id: a").Replace(string(all)))
	f.Fuzz(func(t *testing.T, manifest, a string) {
		p, err := Parse("dir", Files{Manifest: manifest, "a.md": a, "b.md": quest("b", "two", anyCheck)})
		if err != nil {
			return
		}
		for _, q := range p.Quests() {
			for _, c := range q.Checks {
				if d, ok := c.(*Document); c == nil || ok && (d.Query == nil || d.Assert == "matches" && d.Regex == nil) {
					t.Errorf("a valid pack has the unusable check %+v", c)
				}
			}
		}
	})
}
