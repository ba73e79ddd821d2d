// Package manual_test holds the binary to what it has promised: the golden files
// of its help and JSON, and the examples in the docs.
package manual_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"belay/e2e/harness"
	"belay/internal/cli"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestMain(m *testing.M) { harness.Main(m) }

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil || got != string(want) {
		t.Errorf("%s has changed (%v). If this only adds, run the test with -update.\n%s", name, err, udiff.Unified("want", "got", string(want), got))
	}
}

func TestHelp(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	var all strings.Builder
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		help := e.Run(append(strings.Fields(cmd.CommandPath())[1:], "--help")...).Want(0).Stdout
		help, _, _ = strings.Cut(help, "Global Flags:") // the root's help has them
		fmt.Fprintf(&all, "$ %s --help\n%s\n\n", cmd.CommandPath(), strings.TrimSpace(help))
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				visit(sub)
			}
		}
	}
	visit(cli.Command())
	golden(t, "help.golden", all.String())
}

// shape lists each field of the JSON values in text, with its type. A record's
// fields are listed under its "type".
func shape(t *testing.T, text string) string {
	t.Helper()
	seen := map[string]bool{}
	var walk func(path string, v any)
	walk = func(path string, v any) {
		seen[fmt.Sprintf("%s %s\n", path, kind(v))] = true
		switch v := v.(type) {
		case map[string]any:
			for name, field := range v {
				walk(path+"."+name, field)
			}
		case []any:
			for _, item := range v {
				walk(path+"[]", item)
			}
		}
	}
	for dec := json.NewDecoder(strings.NewReader(text)); ; {
		var v any
		if err := dec.Decode(&v); err == io.EOF {
			return strings.Join(slices.Sorted(maps.Keys(seen)), "")
		} else if err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		record, _ := v.(map[string]any)
		name, _ := record["type"].(string)
		walk("$"+name, v)
	}
}

func kind(v any) string {
	names := map[string]string{"map[string]interface {}": "object", "[]interface {}": "array", "float64": "number", "<nil>": "null"}
	if name, ok := names[fmt.Sprintf("%T", v)]; ok {
		return name
	}
	return fmt.Sprintf("%T", v)
}

func TestJSON(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.NeedFull()
	e.Write(map[string]string{".env": "A=1\n", "corpus.jsonl": `{"command":"ls","expect":"allowed"}` + "\n"})
	for i, format := range []string{"json", "stream-json"} {
		e.Play("bash sh -c 'echo hi'; sleep 0", "bash git push", fmt.Sprintf(`call Write {"file_path":"new%d","content":"x"}`, i), "say Done.")
		golden(t, "run-"+format+".golden", shape(t, e.Run("run", "--network", "open", "--output-format", format, "go").Want(0).Stdout))
	}
	for name, args := range map[string]string{
		"sessions-list": "sessions list --json",
		"bash-check":    "bash check --json -- ls",
		"judge-eval":    "judge eval --json --corpus corpus.jsonl",
	} {
		golden(t, name+".golden", shape(t, e.Run(strings.Fields(args)...).Want(0).Stdout))
	}
	// What lies deeper in doctor's lists depends on the machine.
	var fields []string
	for line := range strings.Lines(shape(t, e.Run("doctor", "--json").Want(0).Stdout)) {
		if !strings.Contains(line, "[]") {
			fields = append(fields, line)
		}
	}
	golden(t, "doctor.golden", strings.Join(fields, ""))
}
