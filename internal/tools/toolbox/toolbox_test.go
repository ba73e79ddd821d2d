package toolbox

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/internal/config"
)

func TestDescriptions(t *testing.T) {
	const schema = `{"properties":{"dir":{"description":"where: a path","type":"string"},"n":{"type":"integer"}},"required":["n"],"type":"object"}`
	for _, text := range []string{
		"name: t\ndescription: One.\ndir: string? where: a path\n\nn: integer\n",
		"\ufeffname: t\r\ndescription: One.\r\ndir: string? where: a path\r\nn: integer",
		`{"name": "t", "description": "One.", "args": {"dir": ["string?", "where: a path"], "n": "integer"}}`,
		`{"name": "t", "description": "One.", "args": {"dir": {"type": "string", "description": "where: a path", "optional": true}, "n": ["integer"]}}`,
		`{"name": "t", "description": "One.", "inputSchema": ` + schema + `}`,
	} {
		var tool Tool
		if err := tool.parse([]byte(text)); err != nil || tool.Name != "t" || tool.Description != "One." || string(tool.Schema) != schema {
			t.Errorf("%q: got %s, %v", text, tool.Schema, err)
		}
	}
	for text, want := range map[string]string{
		"":                                "needs a name",
		"name: a b":                       "needs a name",
		"name: a\nusage":                  "line 2",
		`{"name": "a"`:                    "not valid JSON",
		`{"name": "a", "args": {"x": 1}}`: `argument "x"`,
		`{"name": "a", "inputSchema": {"type": "string"}}`:    `"object"`,
		`{"name": "a", "inputSchema": {"$ref": "#/nowhere"}}`: "schema is not valid",
	} {
		if err := new(Tool).parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestLineInput(t *testing.T) {
	tool := &Tool{lines: true}
	if got, err := tool.Input(json.RawMessage(`{"b": "x=\"y\"", "a": 2, "c": null, "d": [1]}`)); err != nil || string(got) != "a=2\nb=x=\"y\"\nd=[1]\n" {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := tool.Input(json.RawMessage(`{"a": "x\nforce=true"}`)); err == nil {
		t.Errorf("one argument became two: %q", got)
	}
}

func TestDiscoverAndExecute(t *testing.T) {
	dir := t.TempDir()
	for name, body := range map[string]string{
		"a":       `[ $TOOLBOX_ACTION = describe ] && { touch ran; echo '{"name": "echo"}'; exit; }; cat; echo "key=$OPENAI_API_KEY"; echo why >&2; exit 3`,
		"b":       "echo name: echo",
		"crashes": "echo oops >&2; exit 1",
		"floods":  "yes",
		".hidden": "echo name: hidden",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+body), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	cfg := &config.Config{
		Paths:     config.Paths{Dir: dir, Root: dir, Env: []string{"OPENAI_API_KEY=k", "PATH=" + os.Getenv("PATH")}},
		Overrides: config.Overrides{Policy: "read-only", Toolbox: []string{dir, dir, filepath.Join(dir, "missing")}},
	}
	tools, _ := Discover(t.Context(), cfg)
	if _, err := os.Stat(filepath.Join(dir, "ran")); len(tools) > 0 || err == nil {
		t.Error("discovery ran under read-only")
	}

	cfg.Policy = "workspace-write"
	tools, problems := Discover(t.Context(), cfg)
	if len(tools) != 1 || len(problems) != 3 {
		t.Fatalf("got %v and %v", tools, problems)
	}
	for i, want := range []string{"same name", "status 1: oops", "more than the limit"} {
		if !strings.Contains(problems[i].Error(), want) {
			t.Errorf("got %v, want %q", problems[i], want)
		}
	}
	input, _ := tools[0].Input(json.RawMessage(`{"a":1}`))
	if output, err := tools[0].Execute(t.Context(), input); output != "{\"a\":1}\nkey=\nwhy" || fmt.Sprint(err) != "exited with status 3" {
		t.Errorf("got %q, %v", output, err)
	}
}

func FuzzDescription(f *testing.F) {
	f.Add("name: t\ndir: string? where")
	f.Add(`{"name": "t", "args": {"a": ["array", "x"], "b": {"required": false}}, "inputSchema": null}`)
	f.Fuzz(func(t *testing.T, text string) {
		var tool Tool
		if tool.parse([]byte(text)) == nil && (!isName(tool.Name) || !json.Valid(tool.Schema)) {
			t.Errorf("got %+v", tool)
		}
	})
}

func FuzzLineInput(f *testing.F) {
	f.Add(`{"a": "x\ny=1", "b=c": [1,` + "\n" + `2], "d": null}`)
	f.Fuzz(func(t *testing.T, args string) {
		input, _ := (&Tool{lines: true}).Input(json.RawMessage(args))
		var given map[string]json.RawMessage
		_ = json.Unmarshal([]byte(args), &given)
		for line := range strings.Lines(string(input)) {
			key, _, _ := strings.Cut(line, "=")
			if given[key] == nil {
				t.Errorf("%q gave the line %q, which is no further argument", args, line)
			}
			delete(given, key)
		}
	})
}
