package belay_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages under internal/, lowest first. A package may import
// its own layer and those before it. A subpackage is in its parent's layer,
// unless "parent/" is listed.
var layers = [][]string{
	{"llm", "git", "tool", "event", "sse", "shell", "secret", "text", "safefile"},
	{"policy", "guard", "sandbox", "workspace", "checkpoint", "transcript", "ledger", "network"},
	{"config", "llm/", "mcp", "github", "webfetch", "hostrun", "toolbox", "cell", "prompts", "worktree", "checkout"},
	{"judge", "rules", "hooks", "gate"},
	{"tools", "agent", "session"},
	{"ui", "headless", "tui", "learn", "demo"},
	{"cli"},
	{"testenv"},
}

func layer(pkg string) int {
	top, _, nested := strings.Cut(pkg, "/")
	in := func(name string) int {
		return slices.IndexFunc(layers, func(l []string) bool { return slices.Contains(l, name) })
	}
	if i := in(top + "/"); nested && i >= 0 {
		return i
	}
	return in(top)
}

// TestImportRules holds the rules that the order of the layers cannot.
func TestImportRules(t *testing.T) {
	for _, rule := range []struct{ packages, field, forbidden string }{
		{"gate rules tool", "Deps", "config judge llm/wire session ui tui headless"},
		{"tools/...", "Imports", "gate"},
		{"ui/... tui/... headless", "Imports", "gate rules policy secret guard sandbox network workspace checkpoint checkout"},
	} {
		args := []string{"list", "-f", "{{.ImportPath}} {{join ." + rule.field + ` " "}}`}
		for pkg := range strings.FieldsSeq(rule.packages) {
			args = append(args, "./internal/"+pkg)
		}
		out, err := exec.Command("go", args...).Output()
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(out)) {
			paths := strings.Fields(line)
			for name := range strings.FieldsSeq(rule.forbidden) {
				if slices.Contains(paths[1:], "belay/internal/"+name) {
					t.Errorf("%s must not depend on %s", paths[0], name)
				}
			}
		}
	}
}

func TestLayers(t *testing.T) {
	const prefix = "belay/internal/"
	for _, goos := range []string{"linux", "darwin"} {
		cmd := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./internal/...")
		cmd.Env = append(cmd.Environ(), "GOOS="+goos)
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(out)) {
			fields := strings.Fields(line)
			pkg := strings.TrimPrefix(fields[0], prefix)
			if layer(pkg) < 0 {
				t.Errorf("%s is in no layer: add it to this test and to docs/architecture.md", pkg)
				continue
			}
			for _, path := range fields[1:] {
				if dep, ok := strings.CutPrefix(path, prefix); ok && layer(dep) > layer(pkg) {
					t.Errorf("%s imports %s, which is in a higher layer", pkg, dep)
				}
			}
		}
	}
}
