package tui_test

import (
	"path/filepath"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/llm/script"
)

func askRule(tool, pattern string) string {
	return "[[rules]]\naction = \"ask\"\ntool = \"" + tool + "\"\npattern = \"" + pattern + "\"\n"
}

func TestApproval(t *testing.T) {
	e := newEnv(t)
	e.Settings(askRule("Bash", "touch *"))
	e.Play("bash touch once", "bash touch never", "expect not that one", "bash touch always", "bash touch always", "say Done.")
	tm := open(t, e, "go")
	tm.Await("Bash needs your approval", "│ touch once", "Why:", "Undo:", "[y] yes, once", "[a] always", "[n] no")
	tm.Answer("Allow this?", "y")
	tm.Await("│ touch never", "Allow this?")
	tm.Answer("Allow this?", "nnot that one\r")
	tm.Await("not approved", "│ touch always", "Allow this?")
	tm.Answer("Allow this?", "a")
	tm.Await("Done.", idle)
	if !e.Exists("once") || e.Exists("never") || !e.Exists("always") {
		t.Errorf("the wrong commands ran:\n%s", tm.Text())
	}
	tm.Quit()
}

// The test plays a terminal on a slow link, and so answers the queries itself.
func TestTypeAheadNeverAnswers(t *testing.T) {
	const cursorReport = "\x1b[5;1R"
	e := newEnv(t)
	e.Settings(askRule("Bash", "touch *"))
	release := make(chan struct{})
	e.Model.Play(script.Step{Wait: release, Calls: []script.Call{{Name: "Bash", Args: `{"command":"touch x"}`}}},
		script.Step{Expect: "refused", Text: "Left alone."})
	tm := harness.OnTerminal(t, e.Command("go"), 0, 0)
	tm.Await("esc interrupts")
	tm.Press(cursorReport + "y")
	tm.Await("› y")
	close(release)
	tm.Await("Allow this?")
	tm.Press("eah, a" + cursorReport) // typed before the question reached the screen
	tm.Await("Your draft is kept: yeah, a")
	tm.Answer("Allow this?", "n\r")
	tm.Await("Left alone.", "› yeah, a")
	if e.Exists("x") {
		t.Error("type-ahead approved the command")
	}
}

func TestAnEditIsApprovedByItsDiffAndEscRefuses(t *testing.T) {
	e := newEnv(t)
	e.Settings(askRule("Write", "*.txt"))
	e.Model.Play(script.Step{Calls: []script.Call{{Name: "Write", Args: `{"file_path":"a.txt","content":"new line\n"}`}}})
	tm := open(t, e, "go")
	tm.Await("Write needs your approval", "1 + new line")
	tm.Answer("Allow this?", esc)
	tm.Await("Interrupted.", idle)
	if e.Exists("a.txt") {
		t.Error("the file was written")
	}
	tm.Quit()
}

func TestAnApprovalTimesOut(t *testing.T) {
	e := newEnv(t)
	e.Settings("[limits]\napproval_timeout_secs = 1\n" + askRule("Bash", "touch *"))
	e.Play("bash touch x", "expect timed out", "say Gave up.")
	tm := open(t, e, "go")
	tm.Await("Gave up.", idle)
	tm.Quit()
}

func TestAskAndPlan(t *testing.T) {
	e := newEnv(t)
	e.Play(`call Ask {"question":"Which colour?","options":["red","blue"]}`, "expect blue",
		`call Ask {"question":"Which size?","options":["small"]}`, "expect size 9",
		`call ExitPlan {"plan":"# Steps\n- paint it"}`,
		`call Todo {"items":[{"content":"Paint","status":"completed"},{"content":"Dry","status":"in_progress"}]}`,
		`call Write {"file_path":"a.txt","content":"blue"}`, "say Painted.")
	tm := open(t, e)
	tm.Press(shiftTab)
	tm.Await("plan · read-only")
	tm.Send("plan it")
	tm.Answer("2. blue", "2")
	tm.Answer("1. small", "size 9\r")
	tm.Await("Steps", "• paint it")
	tm.Answer("Leave plan mode", "y")
	tm.Await("Painted.", "[x] Paint", "[>] Dry", idle, "build · workspace-write")
	wantFile(t, e, "a.txt", "blue")
	tm.Quit()
}

func TestNoEscapeReachesTheTerminal(t *testing.T) {
	const evil = `\u001b]0;owned\u0007\u202e`
	e := newEnv(t)
	e.Settings(askRule("Bash", "printf *"))
	e.Play(`think "`+evil+`"`, `call Write {"file_path":"a.txt","content":"`+evil+`"}`,
		`call Todo {"items":[{"content":"`+evil+`","status":"pending"}]}`,
		`call Bash {"command":"printf '`+evil+`'; touch 'b`+evil+`'; false"}`,
		`call Ask {"question":"`+evil+`","options":["`+evil+`"]}`, `say "End `+evil+` &#27;]0;owned"`)
	tm := open(t, e, "go")
	tm.Await(`printf '\x1b]0;owned\x07\u202e'`)
	tm.Answer("Allow this?", "y")
	tm.Answer("Your answer", "1")
	tm.Await(`End \x1b]0;owned`, idle)
	tm.Press(ctrlO + ctrlO)
	tm.Send("/diff")
	tm.Await("› /diff", "a.txt")
	tm.Send("/status")
	tm.Await("› /status", "a.txt")
	tm.Press("@b")
	tm.Await(`▸ @b\x1b`)
	tm.Press("\t")
	tm.Await(`› @b\x1b`)
	if raw := tm.Raw(); strings.Contains(raw, "\x1b]0;") || strings.ContainsAny(raw, "\a\u202e") {
		t.Errorf("an escape reached the terminal: %q", raw)
	}
}

func TestTrustPrompt(t *testing.T) {
	e := newEnv(t)
	marker := filepath.Join(e.Work, "hook-ran")
	e.Commit(map[string]string{".belay/hooks.json": `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","sandbox":false,"command":"touch ` + marker + `"}]}]}}`})

	tm := harness.OnTerminal(t, e.Command(), 80, 24)
	tm.Await("settings of its own", "touch")
	tm.Answer("Trust them?", "n")
	tm.Await("not trusted", "context ")
	tm.Quit()
	if e.Exists(marker) {
		t.Fatal("an untrusted hook ran")
	}
	tm = harness.OnTerminal(t, e.Command(), 80, 24)
	tm.Answer("Trust them?", "y")
	tm.Await("Trusted.", "context ")
	tm.Quit()
	if !e.Exists(marker) {
		t.Fatal("a trusted hook did not run")
	}
	open(t, e).Quit() // and is not asked about again
}
