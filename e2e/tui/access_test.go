package tui_test

import (
	"os"
	"strings"
	"testing"
)

func TestAccessLastsAsLongAsThePersonSays(t *testing.T) {
	for _, tier := range []string{"auto", "basic"} {
		t.Run(tier, func(t *testing.T) {
			e := newEnv(t)
			e.Settings("sandbox.tier = \"" + tier + "\"\n")
			ask := func(name string) string {
				return `call Access {"path":"~/` + name + `","write":true,"reason":"for ` + name + `"}`
			}
			e.Play(ask("no"), "expect refused this call",
				ask("once"), "bash touch ~/once/a; (sleep 1; touch ~/once/late) & echo made$?", "expect made0", "bash sleep 1.5; touch ~/once/b", "expect belay allow --write",
				ask("session"), "bash touch ~/session/a", "bash touch ~/session/b", "reject exit code",
				ask("always"), "say Done.")
			tm := open(t, e, "--auto", "go")
			for _, step := range [][2]string{{"no", "n\r"}, {"once", "y"}, {"session", "s"}, {"always", "a"}} {
				tm.Await("for " + step[0])
				tm.Answer("Allow this?", step[1])
			}
			tm.Await("Done.", idle)
			tm.Quit()
			for name, want := range map[string]bool{"no": false, "once/a": true, "once/late": false, "once/b": false, "session/b": true} {
				if _, err := os.Stat(e.Home + "/" + name); (err == nil) != want {
					t.Errorf("%s: %v", name, err)
				}
			}
			if list := e.Run("allow", "--list").Want(0, "/always").Stdout; strings.Count(list, "\n") != 1 {
				t.Errorf("stored: %s", list)
			}
		})
	}
}

func TestAllowNeedsNoRestart(t *testing.T) {
	e := newEnv(t)
	tm := open(t, e)
	tm.Send("/allow --session --write ~/a")
	tm.Await("Allowed for this session")
	e.Run("allow", "--write", e.Home+"/b").Want(0)
	e.Play("expect The user changed the sandbox", "bash touch ~/a/x ~/b/x", "reject exit code", "say Both.")
	tm.Send("go")
	tm.Await("Both.", idle)

	tm.Send("/allow --revoke ~/a")
	tm.Await("Revoked")
	e.Run("allow", "--revoke", e.Home+"/b").Want(0)
	e.Play("bash touch ~/a/y", "expect exit code 1", "bash touch ~/b/y", "expect exit code 1", "say Neither.")
	tm.Send("again")
	tm.Await("Neither.", idle)
	tm.Quit()
}

func TestABlockedCommandRunsOnlyIfThePersonSaysSo(t *testing.T) {
	e := newEnv(t)
	e.Play("judge touch => block remote_destructive It looks bad.",
		"bash touch no", "expect It looks bad", "bash touch yes", "expect run it anyway", "say Done.")
	tm := open(t, e, "--auto", "go")
	tm.Await("It looks bad", "[y] run anyway")
	tm.Answer("Run it anyway?", "n\r")
	tm.Await("│ touch yes")
	tm.Answer("Run it anyway?", "y")
	tm.Await("Done.", idle)
	tm.Quit()
	if e.Exists("no") || !e.Exists("yes") || strings.Contains(tm.Raw(), "always") {
		t.Error("want only the second command to run, and no way to store it")
	}
}

func TestAPushIsBoundToItsURL(t *testing.T) {
	e := newEnv(t)
	e.Commit(map[string]string{"a.txt": "a\n"})
	first, second := e.Work+"/1.git", e.Work+"/2.git"
	e.Git("init", "-q", "--bare", first)
	e.Git("init", "-q", "--bare", second)
	e.Git("remote", "add", "origin", first)
	const push = "bash git push origin main"
	e.Play(push, "expect new branch", "bash touch "+first+"/x", "expect exit code 1", push, "expect up-to-date",
		"bash git remote set-url origin "+second, "reject dropped", push, "expect refused this call", "say Done.")
	tm := open(t, e, "--auto", "go")
	tm.Await("To:", "1.git")
	tm.Answer("Allow this?", "a")
	tm.Await("changes the remote")
	tm.Answer("Allow this?", "y")
	tm.Until("the second push", func() bool { return strings.Count(tm.Text(), "To:") == 2 })
	tm.Answer("Allow this?", "n\r")
	tm.Await("Done.", idle)
	tm.Quit()
	if e.Git("-C", first, "branch") == "" || e.Git("-C", second, "branch") != "" || !strings.Contains(e.Git("remote", "-v"), second) {
		t.Error("want the push in the first repository alone, and origin at the second")
	}
}

func TestAnApprovalHoldsOnlyForItsURL(t *testing.T) {
	e := newEnv(t)
	e.Commit(map[string]string{"a.txt": "a\n"})
	for _, name := range []string{"shown", "other"} {
		e.Git("init", "-q", "--bare", name+".git")
		e.Git("remote", "add", name, e.Path(name+".git"))
	}
	e.Git("config", "remote.pushDefault", "shown")
	e.Git("config", "push.default", "current")
	e.Play("bash git push", "expect changed after it was approved", "say Done.")
	tm := open(t, e, "go")
	tm.Await("shown.git")
	e.Git("config", "remote.pushDefault", "other")
	tm.Answer("Allow this?", "y")
	tm.Await("Done.", idle)
	tm.Quit()
}
