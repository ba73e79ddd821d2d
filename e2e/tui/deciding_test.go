package tui_test

import (
	"path/filepath"
	"strings"
	"testing"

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
	tm.await("Bash needs your approval", "│ touch once", "Why:", "Undo:", "[y] yes, once", "[a] always", "[n] no")
	tm.answer("Allow this?", "y")
	tm.await("│ touch never", "Allow this?")
	tm.answer("Allow this?", "nnot that one\r")
	tm.await("not approved", "│ touch always", "Allow this?")
	tm.answer("Allow this?", "a")
	tm.await("Done.", idle)
	if !e.Exists("once") || e.Exists("never") || !e.Exists("always") {
		t.Errorf("the wrong commands ran:\n%s", tm.text())
	}
	tm.quit()
}

// The test plays a terminal on a slow link, and so answers the queries itself.
func TestTypeAheadNeverAnswers(t *testing.T) {
	const cursorReport = "\x1b[5;1R"
	e := newEnv(t)
	e.Settings(askRule("Bash", "touch *"))
	release := make(chan struct{})
	e.Model.Play(script.Step{Wait: release, Calls: []script.Call{{Name: "Bash", Args: `{"command":"touch x"}`}}},
		script.Step{Expect: "refused", Text: "Left alone."})
	tm := start(t, e.Command("go"), true)
	tm.await("esc interrupts")
	tm.press(cursorReport + "y")
	tm.await("› y")
	close(release)
	tm.await("Allow this?")
	tm.press("ay" + cursorReport) // typed before the question reached the screen
	tm.await("Your draft is kept: yay")
	tm.answer("Allow this?", "n\r")
	tm.await("Left alone.", "› yay")
	if e.Exists("x") {
		t.Error("type-ahead approved the command")
	}
}

func TestAnEditIsApprovedByItsDiffAndEscRefuses(t *testing.T) {
	e := newEnv(t)
	e.Settings(askRule("Write", "*.txt"))
	e.Model.Play(script.Step{Calls: []script.Call{{Name: "Write", Args: `{"file_path":"a.txt","content":"new line\n"}`}}})
	tm := open(t, e, "go")
	tm.await("Write needs your approval", "1 + new line")
	tm.answer("Allow this?", esc)
	tm.await("Interrupted.", idle)
	if e.Exists("a.txt") {
		t.Error("the file was written")
	}
	tm.quit()
}

func TestAnApprovalTimesOut(t *testing.T) {
	e := newEnv(t)
	e.Settings("[limits]\napproval_timeout_secs = 1\n" + askRule("Bash", "touch *"))
	e.Play("bash touch x", "expect timed out", "say Gave up.")
	tm := open(t, e, "go")
	tm.await("Gave up.", idle)
	tm.quit()
}

func TestAskAndPlan(t *testing.T) {
	e := newEnv(t)
	e.Play(`call Ask {"question":"Which colour?","options":["red","blue"]}`, "expect blue",
		`call Ask {"question":"Which size?","options":["small"]}`, "expect size 9",
		`call ExitPlan {"plan":"# Steps\n- paint it"}`,
		`call Todo {"items":[{"content":"Paint","status":"completed"},{"content":"Dry","status":"in_progress"}]}`,
		`call Write {"file_path":"a.txt","content":"blue"}`, "say Painted.")
	tm := open(t, e)
	tm.press(shiftTab)
	tm.await("plan · read-only")
	tm.send("plan it")
	tm.answer("2. blue", "2")
	tm.answer("1. small", "size 9\r")
	tm.await("Steps", "• paint it")
	tm.answer("Leave plan mode", "y")
	tm.await("Painted.", "[x] Paint", "[>] Dry", idle, "build · workspace-write")
	wantFile(t, e, "a.txt", "blue")
	tm.quit()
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
	tm.await(`printf '\x1b]0;owned\x07\u202e'`)
	tm.answer("Allow this?", "y")
	tm.answer("Your answer", "1")
	tm.await(`End \x1b]0;owned`, idle)
	tm.press(ctrlO + ctrlO)
	tm.send("/diff")
	tm.await("› /diff", "a.txt")
	tm.send("/status")
	tm.await("› /status", "a.txt")
	tm.press("@b")
	tm.await(`▸ @b\x1b`)
	tm.press("\t")
	tm.await(`› @b\x1b`)
	if raw := tm.bytes(); strings.Contains(raw, "\x1b]0;") || strings.ContainsAny(raw, "\a\u202e") {
		t.Errorf("an escape reached the terminal: %q", raw)
	}
}

func TestTrustPrompt(t *testing.T) {
	e := newEnv(t)
	marker := filepath.Join(e.Work, "hook-ran")
	e.Commit(map[string]string{".belay/hooks.json": `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch ` + marker + `"}]}]}}`})

	tm := start(t, e.Command(), false)
	tm.await("settings of its own", "touch")
	tm.answer("Trust them?", "n")
	tm.await("not trusted", "context ")
	tm.quit()
	if e.Exists(marker) {
		t.Fatal("an untrusted hook ran")
	}
	tm = start(t, e.Command(), false)
	tm.answer("Trust them?", "y")
	tm.await("Trusted.", "context ")
	tm.quit()
	if !e.Exists(marker) {
		t.Fatal("a trusted hook did not run")
	}
	open(t, e).quit() // and is not asked about again
}
