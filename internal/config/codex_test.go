package config

import (
	"slices"
	"strings"
	"testing"
)

const someCodexRules = `# prefix_rule(pattern = ["commented"])
prefix_rule(pattern=["npm", "test"], decision="allow")
prefix_rule(
    pattern = ["gh", "pr", ["view", "list"],],
    decision = "prompt",
    match = ["gh pr view 7"],
)
prefix_rule(pattern = ["ls"])
prefix_rule(pattern = ["rm", "*"])
prefix_rule(pattern = ["rm"], decision = 'forbidden')
prefix_rule(pattern = ["git", VERB])
`

func TestCodexRules(t *testing.T) {
	rules, left := codexRules(someCodexRules)
	var got []string
	for _, r := range rules {
		got = append(got, r.Action+" "+r.Pattern)
	}
	if want := []string{"allow npm test *", "ask gh pr view *", "ask gh pr list *", "allow ls *"}; !slices.Equal(got, want) || left != 3 {
		t.Errorf("rules = %q with %d left, want %q with 3", got, left, want)
	}
}

func TestClaudeRule(t *testing.T) {
	p := &Paths{Root: "/r", Dir: "/r/sub"}
	for written, want := range map[string]string{
		"Bash(npm run test:*)":         "Bash npm run test *",
		"Bash(git push:*)":             "Bash git push *; Git git push *; GitHub push",
		"Read(//etc/**)":               "Read|Edit /etc/**",
		"Edit(/src/*.ts)":              "Edit ./src/*.ts; Edit /src/*.ts",
		"MultiEdit(./a)":               "Edit ./a; Edit ./sub/a",
		"Write(~/.zshrc)":              "Write ~/.zshrc",
		"WebFetch(domain:example.com)": "WebFetch example.com",
		"mcp__db":                      "mcp__db__* ",
		"WebSearch":                    "",
	} {
		rules, err := p.ClaudeRule(ClaudeFile{Origin: Project, base: "/r"}, Deny, written)
		var got []string
		for _, r := range rules {
			got = append(got, r.Tool+" "+r.Pattern)
		}
		if err != nil || strings.Join(got, "; ") != want {
			t.Errorf("%s = %q, %v; want %q", written, got, err, want)
		}
	}
}

func FuzzOtherAgentsRules(f *testing.F) {
	f.Add(someCodexRules)
	f.Add("Read(./a/**)")
	f.Fuzz(func(t *testing.T, source string) {
		rules, _ := codexRules(source)
		for _, r := range rules {
			if strings.Count(r.Pattern, "*") != 1 || r.Pattern == "*" {
				t.Errorf("%q is no prefix", r.Pattern)
			}
		}
		if rules, _ := (&Paths{Root: "/r", Dir: "/r"}).ClaudeRule(ClaudeFile{base: "/r"}, Allow, source); len(rules) > 1 {
			t.Errorf("one allow rule became %v", rules)
		}
	})
}
