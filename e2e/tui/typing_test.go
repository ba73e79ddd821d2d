package tui_test

import (
	"strings"
	"testing"

	"belay/internal/llm/script"
)

func TestMultiLineAndPaste(t *testing.T) {
	e := newEnv(t)
	long := strings.Repeat("\tindented\n", 50)
	e.Model.Play(script.Step{Expect: "one\ntwo\nthree\nfour\nfive " + long + "end", Text: "Got it."})
	tm := open(t, e)
	tm.Press("one\\\rtwo\x1b\rthree\n")
	tm.Press("\x1b[200~four\rfive \x1b[201~\x1b[200~" + long + "\x1b[201~end")
	tm.Await("› one\n  two\n  three\n  four\n  five [paste 1: 50 lines]end")
	tm.Send("")
	tm.Await("Got it.", idle)
	tm.Quit()
}

func TestHistoryOutlivesTheSessionWithoutItsSecrets(t *testing.T) {
	const secret = "tok-9f8e7d6c5b4a39281706"
	e := newEnv(t)
	e.Setenv("DEPLOY_TOKEN", secret)
	e.Play("say One.", "say Two.", "expect apples", "say Three.")
	tm := open(t, e)
	tm.Send("count the apples")
	tm.Await("One.", idle)
	tm.Send("use " + secret)
	tm.Await("Two.", idle)
	tm.Quit()
	if strings.Contains(e.Stored(), secret) {
		t.Error("the secret was stored")
	}

	tm = open(t, e)
	tm.Press(up)
	tm.Await("› use ")
	tm.Press(down + ctrlR + "appl")
	tm.Await("search history: appl", "count the apples")
	tm.Press("\r\r")
	tm.Await("Three.", idle)
	tm.Quit()
}

func TestCompletion(t *testing.T) {
	e := newEnv(t)
	e.Commit(map[string]string{"src/parser.go": "", "src/lexer.go": ""})
	e.Play("expect read @src/parser.go now", "say Read.")
	tm := open(t, e)
	tm.Press("read @pars")
	tm.Await("▸ @src/parser.go")
	tm.Send("\tnow")
	tm.Await("Read.", idle)
	tm.Press("/re")
	tm.Await("▸ /redo", "/rewind", "/resume")
	tm.Send("su")
	tm.Await("› /resume", "no other session")
	tm.Quit()
}

func TestExternalEditor(t *testing.T) {
	e := newEnv(t)
	e.Setenv("EDITOR", `printf ' and more\n' >>`)
	e.Play("expect a draft and more", "say Fine.")
	tm := open(t, e)
	tm.Press("a draft" + ctrlG)
	tm.Await("› a draft and more")
	tm.Send("")
	tm.Await("Fine.", idle)
	tm.Once("a draft", idle)
	tm.Quit()
}

func TestCtrlCClearsAndThenLeaves(t *testing.T) {
	tm := open(t, newEnv(t))
	tm.Press("draft")
	tm.Await("› draft")
	tm.Press(ctrlC + ctrlC)
	tm.Await(idle, "again to leave")
	tm.Press(ctrlC)
	tm.Ends(0)
}
