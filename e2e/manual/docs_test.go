package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"belay/e2e/harness"
	"belay/internal/cli"
)

// pages returns the text of each page of the manual, by its path.
func pages(t *testing.T) map[string]string {
	top, _ := filepath.Glob("../../*.md")
	docs, _ := filepath.Glob("../../docs/*.md")
	all := map[string]string{}
	for _, path := range append(top, docs...) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all[path] = string(text)
	}
	if len(docs) == 0 {
		t.Fatal("no docs were found")
	}
	return all
}

func blocks(text, language string) (found []string) {
	for _, m := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	return found
}

func TestLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	all := pages(t)
	code, link := regexp.MustCompile("(?ms)^```.*?^```"), regexp.MustCompile(`\]\(([^)#:\s]*)(#[\w-]+)?\)`)
	for path, text := range all {
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			if _, err := os.Stat(target); err != nil || m[2] != "" && !hasHeading(all[target], m[2]) {
				t.Errorf("%s: broken link %s%s", path, m[1], m[2])
			}
		}
		if name := strings.TrimPrefix(path, "../../"); name != "README.md" && !strings.Contains(all["../../README.md"], "("+name+")") {
			t.Errorf("the README does not link to %s", name)
		}
	}
}

func hasHeading(text, anchor string) bool {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for line := range strings.Lines(text) {
		title := strings.TrimSpace(punctuation.ReplaceAllString(strings.ToLower(line), ""))
		if strings.HasPrefix(line, "#") && "#"+strings.ReplaceAll(title, " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestSettingsExamplesLoad(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	for path, text := range pages(t) {
		for _, example := range blocks(text, "toml") {
			e.Settings(example)
			if res := e.Run("config", "show"); res.Code != 0 || strings.Contains(res.Stderr, "unknown") {
				t.Errorf("%s:\n%s\n%s", path, example, res.Stderr)
			}
		}
	}
}

func TestCommandExamplesParse(t *testing.T) {
	t.Parallel()
	checked := 0
	for path, text := range pages(t) {
		for _, example := range blocks(text, "sh") {
			file, err := syntax.NewParser().Parse(strings.NewReader(example), path)
			if err != nil {
				t.Errorf("%v in:\n%s", err, example)
				continue
			}
			syntax.Walk(file, func(node syntax.Node) bool {
				if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "belay" {
					checked++
					if err := accepts(call.Args[1:]); err != nil {
						t.Errorf("%s: %v in:\n%s", path, err, example)
					}
				}
				return true
			})
		}
	}
	if checked == 0 {
		t.Error("no example was found")
	}
}

func accepts(words []*syntax.Word) error {
	var args []string
	for _, word := range words {
		var b strings.Builder
		if err := syntax.NewPrinter().Print(&b, word); err != nil {
			return err
		}
		args = append(args, b.String())
	}
	cmd, rest, err := cli.Command().Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}
