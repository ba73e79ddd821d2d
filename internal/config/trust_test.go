package config

import (
	"os"
	"strings"
	"testing"
)

func hooksWith(command string) string {
	return `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": ` + quote(command) + `}]}]}}`
}

func TestUntrustedProjectGetsNothing(t *testing.T) {
	asProfile := strings.NewReplacer("\n[[", "\n[[profiles.p.", "\n[", "\n[profiles.p.").Replace(everyKey(t))
	for profile, text := range map[string]string{"": everyKey(t), "p": "[profiles.p]\n" + asProfile} {
		s := newSite(t, projectFile, text, hooksFile, hooksWith("./x"), "repo/.mcp.json", `{"mcpServers": {"a": {"command": "b"}}}`)
		s.Flags.Profile = profile
		c, want := s.load(), Defaults()
		want.Sandbox.Network, want.Secrets.Deny = "allowlist", []string{"*.vault"}
		want.Limits.MaxTurns, want.Limits.MaxToolCalls, want.Limits.MaxTokens = 50, 200, 1000000
		want.Limits.MaxSecs, want.Limits.MaxCostUSD = 60, 2.5
		want.Tools.Bash.Judge.When = "always"
		s.equal(c.Settings, want)
		s.equal([]any{c.Trust.Granted, len(c.HookFiles), len(c.MCPFiles), len(c.Protected)}, []any{false, 0, 0, 0})
		s.equal(strings.Count(strings.Join(c.Warnings, "\n"), "belay trust"), 1)
		s.holds(c.Trust.Notice, "models", "allow rules", "sandbox.writable", "tools.bash.judge.enabled", "hooks", "MCP servers")
		s.holds(strings.Join(c.KeyVars(), " "), "!MAIN_KEY")

		s.Flags.Trust = true
		c = s.load()
		s.equal([]any{c.Trust.Granted, len(c.HookFiles), len(c.MCPFiles), len(c.Models), c.Sandbox.Tier, c.Trust.Notice}, []any{true, 1, 1, 1, "basic", ""})
		s.equal([]any{c.TrustProjects, c.UnsafeUnconfinedCells, c.Lease}, []any{"ask", false, true})
	}
}

func TestUntrustedProjectOnlyTightens(t *testing.T) {
	s := newSite(t, userFile, "[sandbox]\nnetwork='off'\n[limits]\nmax_turns=5\nmax_tokens=5\nmax_tool_calls=5",
		projectFile, "[sandbox]\nnetwork='allowlist'\ntier='full'\n[limits]\nmax_turns=0\nmax_tokens=6\nmax_tool_calls=4\n"+
			"[[rules]]\naction='ask'\ntool='Bash'\nintegrations=['aws']")
	c := s.load()
	s.equal([]any{c.Sandbox.Network, c.Sandbox.Tier, c.Limits.MaxTurns, c.Limits.MaxTokens, c.Limits.MaxToolCalls}, []any{"off", "full", 5, 5, 4})
	s.equal(c.Rules, []Rule{{Action: Ask, Tool: "Bash", Origin: Project, Source: s.path(projectFile) + ":8"}})

	s.write(projectFile, "[secrets]\ndeny=['x']\n[sandbox]\nwritable=[]\ntier='auto'")
	s.equal(len(s.load().Warnings), 0)
}

func TestTrustCoversWhatRuns(t *testing.T) {
	files := []string{
		projectFile, "[tools.bash.judge]\nrubric_file='rubric.md'",
		hooksFile, hooksWith(`./a >> log.txt; python3 "$CLAUDE_PROJECT_DIR/b.py" src.go && cd sub && bash -c 'sh c'; ` +
			`"$(git rev-parse --show-toplevel)/d"; ../absent; tee log.txt`),
		"repo/.mcp.json", `{"mcpServers": {"a": {"command": "node", "args": ["${UNSET:-.}/e.js"]}, "b": {"command": "uv", "args": ["run", "python", "-m", "f"]}}}`,
		"repo/rubric.md", "", "repo/a", "", "repo/b.py", "", "repo/sub/c", "", "repo/d", "", "repo/e.js", "", "repo/f.py", "",
	}
	s := newSite(t, append([]string{"repo/log.txt", "", "repo/src.go", ""}, files...)...)
	s.ok(s.load().Trust.Accept())
	s.write("repo/log.txt", "more", "repo/src.go", "edited")
	s.Dir = s.path("repo/sub")
	c := s.load()
	s.equal(c.Trust.Granted, true)
	s.equal(strings.ReplaceAll(strings.Join(c.Protected, " "), s.path("repo")+"/", ""), "a absent b.py d e.js f.py rubric.md sub/c")

	for i := 0; i < len(files); i += 2 {
		s.write(files[i], files[i+1]+"\n")
		s.holds(s.load().Trust.Notice, "has changed")
		s.write(files[i], files[i+1])
		s.equal(s.load().Trust.Granted, true)
	}
	s.write("repo/absent", "")
	s.equal(s.load().Trust.Granted, false)
}

func TestTrustBelongsToOneCheckout(t *testing.T) {
	s := newSite(t, hooksFile, hooksWith("true"), "copy/.belay/hooks.json", hooksWith("true"))
	s.Flags.Trust = true
	s.load()
	s.Flags.Trust = false
	s.equal(s.load().Trust.Granted, true)
	s.Dir = s.path("copy")
	s.equal(s.load().Trust.Granted, false)
	s.Checkout = s.path("repo")
	c := s.load()
	s.equal(c.Trust.Granted, true)
	s.ok(c.RevokeTrust())
	s.equal(s.load().Trust.Granted, false)
}

func TestDescribe(t *testing.T) {
	s := newSite(t, projectFile, everyKey(t)+"[profiles.p]\ndirectories=['/']", hooksFile, hooksWith("./x.sh\x1b[2K"),
		"repo/.mcp.json", `{"mcpServers": {"a": {"url": "https://a.test/", "headers": {"A": "made-up ${HOME_TOKEN}"}}}}`)
	s.holds(s.load().Trust.Describe(), `sandbox.writable = ["../out"]`, "llm.example.test", "MAIN_KEY", `pattern = "git push"`, `profiles.p.directories = ["/"]`,
		"PreToolUse", "x.sh", "(missing)", "https://a.test/; is given $HOME_TOKEN", "!\x1b", "!made-up", "!lease")
	s.equal(newSite(t).load().Trust.Describe(), "")
}

func TestApprovals(t *testing.T) {
	s := newSite(t, "other/a", "")
	c := s.load()
	s.ok(c.Approvals().AllowAlways("Bash", "rm *"))
	s.equal([]bool{s.load().Approvals().Approved("Bash", "rm *"), c.Approvals().Approved("Bash", "rm a"), c.Approvals().Approved("Git", "rm *")}, []bool{true, false, false})
	s.Dir = s.path("other")
	s.equal(s.load().Approvals().Approved("Bash", "rm *"), false)
	s.ok(c.RevokeTrust())
	s.equal(c.Approvals().Approved("Bash", "rm *"), false)
}

// The names and contents of these files are stored formats.
func TestStoredVersion1(t *testing.T) {
	s := newSite(t, hooksFile, hooksWith("./a"), "repo/a", "true\n")
	s.Checkout = "/src/project"
	s.ok(os.CopyFS(s.path("data"), os.DirFS("testdata/v1")))
	c := s.load()
	s.equal([]bool{c.Trust.Granted, c.Approvals().Approved("Bash", "make deploy")}, []bool{true, true})
}

func TestTrustCoversTheScriptInAHooksArgs(t *testing.T) {
	s := newSite(t, "repo/my guard.py", "", hooksFile,
		`{"hooks": {"PreToolUse": [{"hooks": [{"command": "python3", "args": ["${CLAUDE_PROJECT_DIR}/my guard.py"]}]}]}}`)
	s.ok(s.load().Trust.Accept())
	s.equal(s.load().Trust.Granted, true)
	s.write("repo/my guard.py", "changed")
	s.equal(s.load().Trust.Granted, false)
}
