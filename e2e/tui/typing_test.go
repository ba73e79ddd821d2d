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
	tm.press("one\\\rtwo\x1b\rthree\n")
	tm.press("\x1b[200~four\rfive \x1b[201~\x1b[200~" + long + "\x1b[201~end")
	tm.await("› one\n  two\n  three\n  four\n  five [paste 1: 50 lines]end")
	tm.send("")
	tm.await("Got it.", idle)
	tm.quit()
}

func TestHistoryOutlivesTheSessionWithoutItsSecrets(t *testing.T) {
	const secret = "tok-9f8e7d6c5b4a39281706"
	e := newEnv(t)
	e.Setenv("DEPLOY_TOKEN", secret)
	e.Play("say One.", "say Two.", "expect apples", "say Three.")
	tm := open(t, e)
	tm.send("count the apples")
	tm.await("One.", idle)
	tm.send("use " + secret)
	tm.await("Two.", idle)
	tm.quit()
	if strings.Contains(e.Stored(), secret) {
		t.Error("the secret was stored")
	}

	tm = open(t, e)
	tm.press(up)
	tm.await("› use ")
	tm.press(down + ctrlR + "appl")
	tm.await("search history: appl", "count the apples")
	tm.press("\r\r")
	tm.await("Three.", idle)
	tm.quit()
}

func TestCompletion(t *testing.T) {
	e := newEnv(t)
	e.Commit(map[string]string{"src/parser.go": "", "src/lexer.go": ""})
	e.Play("expect read @src/parser.go now", "say Read.")
	tm := open(t, e)
	tm.press("read @pars")
	tm.await("▸ @src/parser.go")
	tm.send("\tnow")
	tm.await("Read.", idle)
	tm.press("/re")
	tm.await("▸ /redo", "/rewind", "/resume")
	tm.send("s")
	tm.await("› /resume", "no other session")
	tm.quit()
}

func TestExternalEditor(t *testing.T) {
	e := newEnv(t)
	e.Setenv("EDITOR", `printf ' and more\n' >>`)
	e.Play("expect a draft and more", "say Fine.")
	tm := open(t, e)
	tm.press("a draft" + ctrlG)
	tm.await("› a draft and more")
	tm.send("")
	tm.await("Fine.", idle)
	tm.once("a draft", idle)
	tm.quit()
}

func TestCtrlCClearsAndThenLeaves(t *testing.T) {
	tm := open(t, newEnv(t))
	tm.press("draft")
	tm.await("› draft")
	tm.press(ctrlC + ctrlC)
	tm.await(idle, "again to leave")
	tm.press(ctrlC)
	tm.ends(0)
}
