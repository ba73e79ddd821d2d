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
	tm.Await(" · build · workspace-write · context")
	tm.Send("change it")
	tm.Await("› change it", "✓ Read a.txt", "✓ Edit a.txt · +1 -1", "2 - two", "2 + three", "It is done.", "Changed a.txt", "/undo", idle)
	wantFile(t, e, "a.txt", "one\nthree\n")

	tm.Press(ctrlO + ctrlO)
	tm.Await("▾ Edit a.txt", "▾ Read a.txt", "one")
	tm.Send("/diff")
	tm.Await("› /diff", "a.txt", "2 + three")
	tm.Send("/undo")
	tm.Await("› /undo", "a.txt")
	wantFile(t, e, "a.txt", "one\ntwo\n")
	tm.Send("/redo")
	tm.Await("› /redo", "a.txt")
	wantFile(t, e, "a.txt", "one\nthree\n")
	tm.Send("/quit")
	tm.Ends(0)
	tm.Once("It is done.", "› change it")
}

func TestInterruptKeepsTheSession(t *testing.T) {
	e := newEnv(t)
	e.Play("bash echo tick$((1+1)); sleep 600", "expect go on", "hang", "expect once more", "say Back.")
	tm := open(t, e)
	tm.Send("wait")
	tm.Await("• Bash", "│ tick2", "esc interrupts")
	tm.Press(esc)
	tm.Await("interrupted", "Interrupted.", idle)
	tm.Send("go on")
	tm.Until("the second request", func() bool { return len(e.Model.Requests()) == 2 })
	tm.Press(ctrlC)
	tm.Await("› go on", "Interrupted.", idle)
	tm.Send("once more")
	tm.Await("Back.", idle)
	tm.Quit()
}

func TestAMessageSteersTheTurnAndACommandWaits(t *testing.T) {
	e := newEnv(t)
	release := make(chan struct{})
	e.Model.Play(script.Step{Wait: release, Calls: []script.Call{{Name: "Glob", Args: `{"pattern":"*"}`}}},
		script.Step{Expect: "use tabs", Reject: "/status", Text: "Tabs, then."})
	tm := open(t, e)
	tm.Send("format it")
	tm.Until("the request", func() bool { return len(e.Model.Requests()) == 1 })
	tm.Send("/status")
	tm.Send("use tabs")
	tm.Await("next: use tabs", "next: /status")
	close(release)
	tm.Await("✓ Glob", "› use tabs", "Tabs, then.", "› /status", "Session")
	tm.Quit()
}

func TestAResumedCommandIsShownAsTyped(t *testing.T) {
	e := newEnv(t)
	e.Play("say No faults.", "say None there either.")
	tm := open(t, e)
	tm.Send("/review the parser")
	tm.Await("No faults.", idle)
	tm.Send("!echo noted")
	tm.Await("echo noted", "noted", idle)
	tm.Send("/review the lexer")
	tm.Await("None there either.", idle)
	tm.Quit()

	tm = open(t, e, "--continue")
	tm.Await("Resumed session", "› /review the parser", "No faults.", "› /review the lexer", "None there either.")
	tm.Quit()
}

func TestResumeNewAndRewind(t *testing.T) {
	e := newEnv(t)
	e.Play(`call Write {"file_path":"one.txt","content":"1"}`, "say Wrote one.",
		`call Write {"file_path":"two.txt","content":"2"}`, "say Wrote two.", "say Fresh.", "say Again.")
	tm := open(t, e, "first job")
	tm.Await("Wrote one.", "Changed one.txt")
	tm.Quit()
	tm.Await("belay --resume ")

	tm = open(t, e, "--continue")
	tm.Await("Resumed session", "› first job", "✓ Write one.txt", "Wrote one.", "context 1%")
	tm.Send("second job")
	tm.Await("Changed two.txt")
	tm.Send("/new")
	tm.Send("other job")
	tm.Await("new conversation", "Fresh.", idle)
	if sent := e.Model.Requests()[4].Text(); strings.Contains(sent, "first job") {
		t.Errorf("a new conversation holds the old one:\n%s", sent)
	}
	tm.Send("/resume")
	tm.Answer("which session?", "first\r")
	tm.Await("› /resume", "Resumed session", "Wrote two.")
	tm.Send("/rewind")
	tm.Answer("before which turn?", "\r")
	tm.Await("back to before turn 2")
	tm.Send("third job")
	tm.Await("Again.")
	if sent := e.Model.Requests()[5].Text(); !strings.Contains(sent, "first job") || strings.Contains(sent, "Wrote two") {
		t.Errorf("after the rewind the model was sent:\n%s", sent)
	}
	if !e.Exists("one.txt") || e.Exists("two.txt") {
		t.Error("the rewind did not take back the second turn's file alone")
	}
	tm.Quit()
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
	tm := open(t, e, "talk on")
	tm.Await(append(marks, "No files changed", idle)...)
	tm.Once(append(marks, idle, "workspace-write")...)
	tm.Quit()
	if raw := tm.Raw(); strings.Contains(raw, "\x1b[?1049h") || strings.Contains(raw, "\x1b[2J") {
		t.Error("belay took or cleared the whole screen")
	}
}

func TestResize(t *testing.T) {
	e := newEnv(t)
	const words = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda"
	e.Play("say "+words, "say "+strings.ToUpper(words))
	tm := open(t, e)
	tm.Press("draft")
	tm.Await("› draft")
	tm.Resize(40, 24)
	tm.Await("› draft", "workspace-write\n", "context")
	tm.Send("")
	tm.Await("alpha beta gamma delta epsilon zeta eta\ntheta iota kappa lambda", idle)
	tm.Resize(100, 30)
	tm.Await("workspace-write · context")
	tm.Send("again")
	tm.Await(strings.ToUpper(words), idle)
	tm.Once("draft", idle, "workspace-write")
	tm.Quit()
}

func TestCommands(t *testing.T) {
	e := newEnv(t)
	e.Commit(map[string]string{".belay/commands/greet.md": "---\ndescription: Says hello\nmode: plan\n---\nGreet $1 warmly."})
	e.Settings("[[models]]\nname = \"main\"\nbase_url = \"{{MODEL_URL}}\"\n[[models]]\nname = \"other\"\nmodel = \"other-id\"\nbase_url = \"{{MODEL_URL}}\"\n")
	e.Play("expect Greet Ada warmly.", "expect made-42", "say Hello.", `call Bash {"command":"sleep 600","background":true}`, "say Started.", "say A summary.")
	tm := open(t, e)
	tm.Send("/help")
	tm.Await("/undo", "/greet", "Says hello", "ctrl+d")
	tm.Send("/nope")
	tm.Await("there is no command /nope")
	tm.Send("!echo made-$((6*7)); exit 3")
	tm.Await("│ made-42", "exit 3")
	tm.Send("/model")
	tm.Answer("Which model?", down+"\r")
	tm.Await("other · build")
	tm.Send("/greet Ada")
	tm.Await("Hello.", idle, "other · build")
	if got := e.Model.Requests()[0].Model; got != "other-id" {
		t.Errorf("the request went to %q", got)
	}
	tm.Send("serve")
	tm.Await("Started.")
	tm.Send("/jobs")
	tm.Await("› /jobs", "running  sleep 600")
	tm.Send("/compact")
	tm.Await("Compacted")
	tm.Send("/mode plan")
	tm.Await("other · plan · read-only")
	tm.Quit()
}

func TestAProtectionThatIsOffStaysInTheStatusLine(t *testing.T) {
	e := newEnv(t)
	e.Setenv("BELAY_JUDGE", "off")
	tm := open(t, e, "--sandbox", "danger-full-access")
	tm.Await(idle, "danger-full-access", "the sandbox is off", "the judge is off")
	tm.Quit()
}

func TestWorktreeSharesTheTrustOfItsCheckout(t *testing.T) {
	e := newEnv(t)
	e.Commit(map[string]string{".belay/settings.toml": "[[rules]]\naction = \"allow\"\ntool = \"Bash\"\npattern = \"ls *\"\n"})
	e.Play(`call Write {"file_path":"a.txt","content":"a"}`, "say Written.")
	tm := harness.OnTerminal(t, e.Command("--worktree", "go"), 80, 24)
	tm.Answer("Trust them?", "y")
	tm.Await("Written.", "Changed a.txt")
	tm.Quit()
	tm.Await("belay: ", "branch")
	if e.Exists("a.txt") || strings.Contains(tm.Text(), "not trusted") {
		t.Errorf("the checkout was changed, or the worktree not trusted:\n%s", tm.Text())
	}
	open(t, e).Quit()
}
