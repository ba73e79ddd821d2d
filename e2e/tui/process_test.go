package tui_test

import (
	"regexp"
	"syscall"
	"testing"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

func TestBarePty(t *testing.T) {
	e := newEnv(t)
	e.Unsetenv("TERM")
	e.Play("expect early", "say First.", "expect late", "say Second.")
	tm := harness.OnTerminal(t, e.Command(), 0, 0)
	tm.Send("early") // before belay has made the terminal raw
	tm.Await("First.", idle)
	tm.Send("late")
	tm.Await("Second.", idle)
	tm.Quit()
}

func TestWithoutATerminal(t *testing.T) {
	newEnv(t).Run("hello").Want(3, "needs a terminal", "belay run")
}

func TestAFailedStartLeavesWithItsExitCode(t *testing.T) {
	tm := harness.OnTerminal(t, newEnv(t).Command("--resume", "nothing"), 80, 24)
	tm.Ends(3)
	tm.Await("belay: ", "nothing")
}

func TestNoColor(t *testing.T) {
	colour := regexp.MustCompile(`\x1b\[(\d+;)*([349][0-8]|10\d)(;\d+)*m`)
	for value, want := range map[string]bool{"": true, "1": false, "yes": false} {
		t.Run("NO_COLOR="+value, func(t *testing.T) {
			e := newEnv(t)
			e.Setenv("NO_COLOR", value)
			e.Play(`call Write {"file_path":"a.txt","content":"a\n"}`, "say `code`")
			tm := open(t, e, "go")
			tm.Await("1 + a", "code", idle)
			tm.Quit()
			if got := colour.MatchString(tm.Raw()); got != want {
				t.Errorf("coloured = %v", got)
			}
		})
	}
}

func TestTheTerminalIsRestored(t *testing.T) {
	for name, c := range map[string]struct {
		signal syscall.Signal
		code   int
	}{
		"SIGTERM": {syscall.SIGTERM, 130},
		"SIGINT":  {syscall.SIGINT, 130},
		"SIGHUP":  {syscall.SIGHUP, 130},
		"SIGKILL": {syscall.SIGKILL, -1},
		// Go ends on this as on a panic in any goroutine: no deferred call runs.
		"crash": {syscall.SIGABRT, 2},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.Play("hang")
			tm := open(t, e, "go")
			tm.Until("the request", func() bool { return len(e.Model.Requests()) == 1 })
			if tm.Cooked() {
				t.Fatal("the terminal is not raw")
			}
			testenv.Must(t, tm.Cmd.Process.Signal(c.signal))
			tm.Ends(c.code)
		})
	}
}
