package belay_test

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages under internal/, lowest first. A package may import its own
// layer and those before it. One that is not listed is in its parent's layer.
var layers = [][]string{
	{"llm", "tool", "event", "media", "git", "secret", "text", "safefile", "gate/shell"},
	{"policy", "sandbox", "network", "workspace", "undo", "gate"}, // the core
	{"config", "host", "checkout", "llm/wire", "llm/anthropic", "llm/chat", "llm/responses", "llm/provider", "llm/models", "gate/judge", "gate/hooks"},
	{"tools", "agent", "session"},
	{"ui", "learn"},
	{"cli"},
	{"testenv"},
}

func layer(pkg string) int {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		if i := slices.IndexFunc(layers, func(l []string) bool { return slices.Contains(l, pkg) }); i >= 0 {
			return i
		}
	}
	return -1
}

func within(pkg, dir string) bool { return strings.HasPrefix(pkg+"/", dir+"/") }

// forbidden returns the rule that an import breaks, or "".
func forbidden(pkg, dep string) string {
	core := []string{"gate", "policy", "secret", "sandbox", "network", "workspace", "undo", "checkout"}
	switch {
	case layer(dep) > layer(pkg):
		return "it is in a higher layer"
	case within(pkg, "ui") && slices.ContainsFunc(core, func(dir string) bool { return within(dep, dir) }):
		return "ui reaches the core only through session"
	case within(pkg, "tools") && dep == "gate":
		return "tools and the gate meet in package tool"
	}
	return ""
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
				if dep, ok := strings.CutPrefix(path, prefix); ok && forbidden(pkg, dep) != "" {
					t.Errorf("%s imports %s: %s", pkg, dep, forbidden(pkg, dep))
				}
			}
		}
	}
}
