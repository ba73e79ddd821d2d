package tui_test

import (
	"strings"
	"testing"

	"belay/e2e/harness"
)

func TestEscGivesQueuedLinesBackOneByOne(t *testing.T) {
	e := newEnv(t)
	e.Play("hang")
	tm := open(t, e)
	tm.Send("first")
	tm.Until("the request", func() bool { return len(e.Model.Requests()) == 1 })
	tm.Send("/context")
	tm.Send("skip this")
	tm.Send("send this")
	tm.Await("next: send this")
	tm.Press(esc)
	tm.Await("Interrupted", "› /context", "2 more lines kept")
	tm.Send("")
	tm.Await("Tool results", "› skip this", "1 more line kept")
	tm.Press(esc)
	tm.Await("› send this")
	e.Play("expect send this", "reject /context", "reject skip this", "say Sent.")
	tm.Send("")
	tm.Await("Sent.", idle)
	tm.Send("/rewind 2")
	tm.Await("back to before turn 2", "› send this")
	tm.Press(ctrlC)
	tm.Quit()
}

func TestThoughtsJobsAndEffort(t *testing.T) {
	e := newEnv(t)
	e.Play("think I should wait."+strings.Repeat(" And so on.", 20)+" Last words.", "bash echo tick$((1+1)); sleep 600", "say Left running.")
	tm := open(t, e)
	tm.Send("/effort high")
	tm.Await("The effort is now high")
	tm.Send("wait")
	tm.Await("∴ Thought: I should wait.", "│ tick2")
	if strings.Contains(tm.Text(), "Last words") {
		t.Error("the thought is not folded")
	}
	tm.Press("\x02")
	tm.Await("Left running.", "1 job running")
	tm.Press(ctrlO + ctrlO)
	tm.Await("▾ Thought", "words.")
	tm.Send("/jobs 1")
	tm.Await("› /jobs 1", "tick2")
	tm.Send("/jobs stop 1")
	tm.Await("Stopped job 1")
	tm.Until("the count to go", func() bool { return !strings.Contains(tm.Text(), "job running") })
	tm.Send("/cost")
	tm.Await("› /cost", "Output")
	tm.Quit()
	if body := e.Model.Requests()[0].Body; !strings.Contains(body, `"high"`) {
		t.Errorf("the request has no effort: %.300s", body)
	}
}

func TestAPersonWhoIsAwayIsNotified(t *testing.T) {
	e := newEnv(t)
	e.Settings(askRule("Bash", "touch *"))
	e.Play("bash touch a", "say Made.")
	tm := open(t, e)
	tm.Press("\x1b[O")
	tm.Send("make it")
	tm.Until("the notification", func() bool { return strings.Contains(tm.Raw(), "\x1b]9;belay needs you in ") })
	tm.Press("\x1b[I")
	tm.Answer("Allow this?", "y")
	tm.Await("Made.", idle)
	tm.Quit()
	if strings.Contains(tm.Raw(), "has finished") {
		t.Error("a person who was looking was notified")
	}
}

func TestABareResumeAndALoneWord(t *testing.T) {
	e := newEnv(t)
	e.Play(`call Patch {"edits":[{"file_path":"p.txt","content":"x"}]}`, `call Git {"args":["status","--short"]}`, "say Patched.")
	e.Run("run", "the earlier task").Want(0)

	tm := harness.OnTerminal(t, e.Command("resume"), 80, 24)
	tm.Await("belay --resume", "[y/N]")
	tm.Send("")
	tm.Ends(3)

	tm = open(t, e, "--resume")
	tm.Await("Go on with which session?", "the earlier task")
	tm.Send("")
	tm.Await("Patch p.txt", "Git status --short", "Patched.", idle)
	tm.Send("!echo " + strings.Repeat("word ", 14) + "un$((1+1))broken-at-the-margin")
	tm.Await("│ un2broken-at-the-margin")
	tm.Quit()
}

func TestOneFileIsTakenBackFromTheSessionsDiff(t *testing.T) {
	e := newEnv(t)
	e.Commit(map[string]string{"a.txt": "zero\n"})
	e.Play("bash echo one >a.txt; echo kept >b.txt", "say First.", "bash echo two >a.txt", "say Second.", "say A summary.")
	tm := open(t, e)
	tm.Send("do one")
	tm.Await("First.", "Changed")
	tm.Send("do two")
	tm.Await("Second.", "Changed", idle)
	tm.Send("/diff all")
	tm.Await("- zero", "+ two", "+ kept", "/undo --session FILE")
	if strings.Contains(tm.Text(), "diff a/") {
		t.Error("a file is named twice")
	}
	tm.Send("/undo --session a.txt")
	tm.Await("› /undo --session a.txt", "restored")
	wantFile(t, e, "a.txt", "zero\n")
	wantFile(t, e, "b.txt", "kept\n")
	tm.Send("/compact the marzipan")
	tm.Await("Compacted")
	if requests := e.Model.Requests(); !strings.Contains(requests[len(requests)-1].Body, "the marzipan") {
		t.Error("the summary was asked for without its focus")
	}
	tm.Quit()
}
