package tui_test

import (
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/llm/script"
)

func TestAnApprovalLendsCredentials(t *testing.T) {
	e := newEnv(t)
	e.Commit(map[string]string{"a.txt": "a\n"})
	branches := e.GuardedRemote()
	e.Settings(`sandbox.allow_hosts = ["` + strings.Split(e.Git("remote", "get-url", "origin"), "/")[2] + `"]`)
	e.Play("bash git ls-remote origin", "expect could not read Username",
		"bash make; git push origin HEAD:refused", "expect refused this call",
		"bash git push -u origin main", "expect new branch",
		"bash git ls-remote origin", "expect could not read Username", "say Done.")
	tm := open(t, e, "--auto", "go")
	tm.Await("elevated", "│ make; git push origin HEAD:refused", "the rest", "git-credentials", "[n] no")
	if strings.Contains(tm.Text(), "[a] always") {
		t.Error("a loan to make could be stored")
	}
	tm.Answer("Allow this?", "n\r")
	tm.Await("│ git push -u origin main", "[a] always")
	tm.Answer("Allow this?", "y")
	tm.Await("Done.", idle)
	tm.Quit()
	if got := branches(); got != "main" {
		t.Errorf("the remote has %q", got)
	}
	if strings.Contains(e.Sent()+e.Stored()+tm.Raw(), harness.PushPassword) {
		t.Error("the password was sent, stored or shown")
	}
}

func TestAlwaysAllowIsExactAndLastsUntilRevoked(t *testing.T) {
	e := newEnv(t)
	e.Settings(askRule("Bash", "touch *"))
	e.Play("bash touch a*", "say Done.")
	tm := open(t, e, "go")
	tm.Answer("Allow this?", "a")
	tm.Await("Done.", idle)
	tm.Quit()

	e.Play("bash touch a*", "reject Refused", "bash touch ab", "expect Refused")
	e.Run("run", "go").Want(0)
	e.Settings(`rules = [{action = "deny", tool = "Bash", pattern = "touch *"}]`)
	e.Play("bash touch a*", "expect deny rule")
	e.Run("run", "go").Want(0)
	e.Settings(askRule("Bash", "touch *"))
	e.Run("trust", "--revoke").Want(0)
	e.Play("bash touch a*", "expect Refused")
	e.Run("run", "go").Want(0)
}

func TestAWaitIsInterruptedByARestart(t *testing.T) {
	e := newEnv(t)
	e.Settings(askRule("Bash", "touch *"))
	e.Model.Play(script.Step{Calls: []script.Call{{Name: "Bash", Args: `{"command":"touch x"}`}}})
	tm := open(t, e, "go")
	tm.Await("Allow this?")
	tm.Kill()

	e.Play("expect interrupted", "say Left alone.")
	var report struct {
		ID string `json:"session_id"`
	}
	e.Run("run", "--continue", "--auto", "--output-format=json", "go on").Want(0).JSON(&report)
	e.Run("sessions", "show", report.ID).Want(0, "[approval interrupted]")
	if e.Exists("x") {
		t.Error("the command ran")
	}
}

func TestTrustAsksAtATerminal(t *testing.T) {
	e := newEnv(t)
	e.Commit(map[string]string{".belay/hooks.json": `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"true \u001b[2Jhidden"}]}]}}`})
	for _, c := range []struct {
		keys    string
		code    int
		trusted bool
	}{{"\r", 1, false}, {ctrlD, 1, false}, {"y\r", 0, true}} {
		tm := harness.OnTerminal(t, e.Command("trust"), 0, 0)
		tm.Await("Stop", "hidden", "Trust this? [y/N]")
		tm.Press(c.keys)
		tm.Ends(c.code)
		if strings.Contains(tm.Raw(), "\x1b[2J") {
			t.Error("the project's escape sequence reached the terminal")
		}
		if res := e.Run("config", "show").Want(0); strings.Contains(res.Stderr, "not trusted") == c.trusted {
			t.Errorf("after %q: %s", c.keys, res)
		}
	}
	tm := harness.OnTerminal(t, e.Command("trust", "--revoke"), 0, 0)
	tm.Ends(0)
	tm = harness.OnTerminal(t, e.Command("trust"), 0, 0)
	tm.Answer("Trust this?", ctrlC)
	tm.Until("Ctrl-C to end the prompt", tm.Exited)
	e.Run("config", "show").Want(0, "not trusted")
}
