package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// readings follow each page as a user would. An example that its page's reading
// does not use fails the test, unless notRun gives the reason.
var readings = map[string]func(*reader){
	"README.md":      readme,
	"cells.md":       cells,
	"commands.md":    commands,
	"diagnostics.md": func(r *reader) { r.settings(r.block("[[language_servers]]")) },
	"editors.md":     func(r *reader) { r.settings(r.block("[acp]")) },
	"fleets.md":      fleets,
	"github.md":      github,
	"guide.md":       guide,
	"headless.md":    headless,
	"hooks.md":       hooks,
	"interactive.md": interactive,
	"judge.md":       judge,
	"learn.md":       learn,
	"mcp.md":         mcpServers,
	"models.md":      models,
	"network.md":     network,
	"packs.md":       packs,
	"rules.md":       rules,
	"sandbox.md":     sandbox,
	"settings.md":    settings,
	"tools.md":       tools,
	"undo.md":        undo,
	"web.md":         web,
}

// notRun matches the start of each example that cannot run in a test.
var notRun = []struct{ pattern, why string }{
	{`go test |sudo \.ci/run`, "it is this suite, or a benchmark"},
	{`go run \./bench`, "it takes minutes, and installs other agents"},
	{`CGO_ENABLED=0 go install |scripts/release\.sh|sudo apt install `, "it installs belay; the release step of .ci/run does the same"},
	{`sudo cp packaging/apparmor |sudo apparmor_parser `, "it changes the machine's AppArmor policy"},
	{`npm install -g `, "it downloads; .ci/install does the same"},
	{`scripts/(llama-serve\.sh|tasks\.py)`, "it needs a real model"},
	{`belay mcp (login|add search) |\{"mcpServers": \{"chat"|\[\[rules\]\]\n.*\ntool = "mcp__search`, "it needs a service, which e2e/editors sets up"},
	{`Edited lib/lib\.go`, "it needs gopls, which e2e/editors runs"},
	{`\{"agent_servers"|require\("avante"\)`, "it is an editor's own setting"},
	{`prompt ─▶`, "it is a diagram"},
}

// An example is one command of a block of shell, or the whole of any other block.
type example struct {
	text          string
	command, used bool
}

func examples(t *testing.T, page string) (found []*example) {
	for _, m := range regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```").FindAllStringSubmatch(page, -1) {
		language, text := m[1], m[2]
		if language != "sh" || strings.HasPrefix(text, "#!") {
			found = append(found, &example{text: text})
			continue
		}
		file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
		if err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		for _, s := range file.Stmts {
			found = append(found, &example{text: text[s.Pos().Offset():s.End().Offset()], command: true})
		}
	}
	return found
}

func TestExamples(t *testing.T) {
	t.Parallel()
	for path, page := range pages(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			all := examples(t, page)
			if read := readings[filepath.Base(path)]; read != nil {
				read(newReader(t, all))
			}
			for _, x := range all {
				switch {
				case x.used:
				case excused(x.text):
					checkNames(t, x.text)
				default:
					t.Errorf("nothing runs this example; use it in the page's reading, or give the reason in notRun:\n%s", x.text)
				}
			}
		})
	}
}

func excused(text string) bool {
	for _, n := range notRun {
		if regexp.MustCompile(`\A(` + n.pattern + `)`).MatchString(text) {
			return true
		}
	}
	return false
}

// checkNames requires that the files, packages and benchmark that a command names exist.
func checkNames(t *testing.T, command string) {
	var source strings.Builder
	words, ours := strings.Fields(command), regexp.MustCompile(`^(\./(cmd|internal|e2e|bench)|scripts/|packaging/|\.ci/)`)
	for _, word := range words {
		if !ours.MatchString(word) {
			continue
		}
		path := filepath.Join("../..", strings.TrimSuffix(word, "/..."))
		if _, err := os.Stat(path); err != nil {
			t.Errorf("%s: %v", command, err)
		}
		tests, _ := filepath.Glob(filepath.Join(path, "*_test.go"))
		for _, test := range tests {
			text, _ := os.ReadFile(test)
			source.Write(text)
		}
	}
	if i := slices.Index(words, "-bench"); i >= 0 {
		name := strings.Trim(words[i+1], `'"^$`)
		if !regexp.MustCompile(`func Benchmark\w*(` + name + `)`).MatchString(source.String()) {
			t.Errorf("%s: there is no such benchmark", command)
		}
	}
}
