package tui_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"belay/e2e/harness"
	"belay/internal/llm/script"
)

func wantFile(t *testing.T, e *harness.Env, name, want string) {
	t.Helper()
	if got := e.Read(name); got != want {
		t.Fatalf("%s = %q, want %q", name, got, want)
	}
}

func TestEditUndoRedo(t *testing.T) {
	e := newEnv(t)
	e.Commit(map[string]string{"a.txt": "one\ntwo\n"})
	e.Play("expect change it", `call Read {"file_path":"a.txt"}`,
		`call Edit {"file_path":"a.txt","old_string":"two","new_string":"three"}`, "say It is **done**.")
	tm := open(t, e)
	tm.await(" · build · workspace-write · context")
	tm.send("change it")
	tm.await("› change it", "✓ Read a.txt", "✓ Edit a.txt · +1 -1", "2 - two", "2 + three", "It is done.", "Changed a.txt", "/undo", idle)
	wantFile(t, e, "a.txt", "one\nthree\n")

	tm.press(ctrlO + ctrlO)
	tm.await("▾ Edit a.txt", "▾ Read a.txt", "one")
	tm.send("/diff")
	tm.await("› /diff", "a.txt", "2 + three")
	tm.send("/undo")
	tm.await("› /undo", "a.txt")
	wantFile(t, e, "a.txt", "one\ntwo\n")
	tm.send("/redo")
	tm.await("› /redo", "a.txt")
	wantFile(t, e, "a.txt", "one\nthree\n")
	tm.send("/quit")
	tm.ends(0)
	tm.once("It is done.", "› change it")
}

func TestInterruptKeepsTheSession(t *testing.T) {
	e := newEnv(t)
	e.Play("bash echo tick$((1+1)); sleep 600", "expect go on", "hang", "expect once more", "say Back.")
	tm := open(t, e)
	tm.send("wait")
	tm.await("• Bash", "│ tick2", "esc interrupts")
	tm.press(esc)
	tm.await("interrupted", "Interrupted.", idle)
	tm.send("go on")
	tm.until("the second request", func() bool { return len(e.Model.Requests()) == 2 })
	tm.press(ctrlC)
	tm.await("› go on", "Interrupted.", idle)
	tm.send("once more")
	tm.await("Back.", idle)
	tm.quit()
}

func TestAMessageSteersTheTurnAndACommandWaits(t *testing.T) {
	e := newEnv(t)
	release := make(chan struct{})
	e.Model.Play(script.Step{Wait: release, Calls: []script.Call{{Name: "Glob", Args: `{"pattern":"*"}`}}},
		script.Step{Expect: "use tabs", Reject: "/status", Text: "Tabs, then."})
	tm := open(t, e)
	tm.send("format it")
	tm.until("the request", func() bool { return len(e.Model.Requests()) == 1 })
	tm.send("/status")
	tm.send("use tabs")
	tm.await("next: use tabs", "next: /status")
	close(release)
	tm.await("✓ Glob", "› use tabs", "Tabs, then.", "› /status", "Session")
	tm.quit()
}

func TestResumeNewAndRewind(t *testing.T) {
	e := newEnv(t)
	e.Play(`call Write {"file_path":"one.txt","content":"1"}`, "say Wrote one.",
		`call Write {"file_path":"two.txt","content":"2"}`, "say Wrote two.", "say Fresh.", "say Again.")
	tm := open(t, e, "first job")
	tm.await("Wrote one.", "Changed one.txt")
	tm.quit()
	tm.await("belay --resume ")

	tm = open(t, e, "--continue")
	tm.await("Resumed session", "› first job", "✓ Write one.txt", "Wrote one.", "context 1%")
	tm.send("second job")
	tm.await("Changed two.txt")
	tm.send("/new")
	tm.send("other job")
	tm.await("new conversation", "Fresh.", idle)
	if sent := e.Model.Requests()[4].Text(); strings.Contains(sent, "first job") {
		t.Errorf("a new conversation holds the old one:\n%s", sent)
	}
	tm.send("/resume")
	tm.answer("which session?", "first\r")
	tm.await("› /resume", "Resumed session", "Wrote two.")
	tm.send("/rewind")
	tm.answer("before which turn?", "\r")
	tm.await("back to before turn 2")
	tm.send("third job")
	tm.await("Again.")
	if sent := e.Model.Requests()[5].Text(); !strings.Contains(sent, "first job") || strings.Contains(sent, "Wrote two") {
		t.Errorf("after the rewind the model was sent:\n%s", sent)
	}
	if !e.Exists("one.txt") || e.Exists("two.txt") {
		t.Error("the rewind did not take back the second turn's file alone")
	}
	tm.quit()
}

func TestALongReplyReachesTheScrollbackOnceAndInOrder(t *testing.T) {
	e := newEnv(t)
	var reply string
	var marks []string
	for i := range 90 {
		marks = append(marks, fmt.Sprintf("m%03d", i))
		reply += fmt.Sprintf([]string{"Text %s.\n\n", "- %s\n", "```go\n%s()\n```\n"}[i%3], marks[i])
	}
	e.Model.Play(script.Step{Text: reply, Pace: time.Millisecond})
	tm := open(t, e, "talk")
	tm.await(append(marks, "No files changed", idle)...)
	tm.once(append(marks, idle, "workspace-write")...)
	tm.quit()
	if raw := tm.bytes(); strings.Contains(raw, "\x1b[?1049h") || strings.Contains(raw, "\x1b[2J") {
		t.Error("belay took or cleared the whole screen")
	}
}

func TestResize(t *testing.T) {
	e := newEnv(t)
	const words = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda"
	e.Play("say "+words, "say "+strings.ToUpper(words))
	tm := open(t, e)
	tm.press("draft")
	tm.await("› draft")
	tm.resize(40, 24)
	tm.await("› draft", "workspace-write\n", "context")
	tm.send("")
	tm.await("alpha beta gamma delta epsilon zeta eta\ntheta iota kappa lambda", idle)
	tm.resize(100, 30)
	tm.await("workspace-write · context")
	tm.send("again")
	tm.await(strings.ToUpper(words), idle)
	tm.once("draft", idle, "workspace-write")
	tm.quit()
}

func TestCommands(t *testing.T) {
	e := newEnv(t)
	e.Commit(map[string]string{".belay/commands/greet.md": "---\ndescription: Says hello\nmode: plan\n---\nGreet $1 warmly."})
	e.Settings("[[models]]\nname = \"main\"\nbase_url = \"{{MODEL_URL}}\"\n[[models]]\nname = \"other\"\nmodel = \"other-id\"\nbase_url = \"{{MODEL_URL}}\"\n")
	e.Play("expect Greet Ada warmly.", "expect made-42", "say Hello.", `call Bash {"command":"sleep 600","background":true}`, "say Started.", "say A summary.")
	tm := open(t, e)
	tm.send("/help")
	tm.await("/undo", "/greet", "Says hello", "ctrl+d")
	tm.send("/nope")
	tm.await("there is no command /nope")
	tm.send("!echo made-$((6*7)); exit 3")
	tm.await("│ made-42", "exit 3")
	tm.send("/model")
	tm.answer("Which model?", down+"\r")
	tm.await("other · build")
	tm.send("/greet Ada")
	tm.await("Hello.", idle, "other · build")
	if got := e.Model.Requests()[0].Model; got != "other-id" {
		t.Errorf("the request went to %q", got)
	}
	tm.send("serve")
	tm.await("Started.")
	tm.send("/jobs")
	tm.await("› /jobs", "running  sleep 600")
	tm.send("/compact")
	tm.await("Compacted")
	tm.send("/mode plan")
	tm.await("other · plan · read-only")
	tm.quit()
}

func TestAProtectionThatIsOffStaysInTheStatusLine(t *testing.T) {
	e := newEnv(t)
	e.Setenv("BELAY_JUDGE", "off")
	tm := open(t, e, "--sandbox", "danger-full-access")
	tm.await(idle, "danger-full-access", "the sandbox is off", "the judge is off")
	tm.quit()
}

func TestWorktreeSharesTheTrustOfItsCheckout(t *testing.T) {
	e := newEnv(t)
	e.Commit(map[string]string{".belay/settings.toml": "[[rules]]\naction = \"allow\"\ntool = \"Bash\"\npattern = \"ls *\"\n"})
	e.Play(`call Write {"file_path":"a.txt","content":"a"}`, "say Written.")
	tm := start(t, e.Command("--worktree", "go"), false)
	tm.answer("Trust them?", "y")
	tm.await("Written.", "Changed a.txt")
	tm.quit()
	tm.await("belay: ", "branch")
	if e.Exists("a.txt") || strings.Contains(tm.text(), "not trusted") {
		t.Errorf("the checkout was changed, or the worktree not trusted:\n%s", tm.text())
	}
	open(t, e).quit()
}
