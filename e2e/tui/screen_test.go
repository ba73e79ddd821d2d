package tui_test

import (
	"strings"
	"testing"

	"belay/e2e/harness"
)

// A shell's prompt is usually on the last row, so the frame has to scroll into view.
func TestAStartOnTheLastRowOverwritesNothing(t *testing.T) {
	for name, files := range map[string]map[string]string{
		idle:         {"a.txt": ""},
		"Trust them": {".belay/hooks.json": `{"version":1,"hooks":{"Stop":[{"hooks":[{"type":"command","command":"true"}]}]}}`},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.Commit(files)
			cmd := e.Command()
			cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c", `seq 101 130; exec "$0"`, cmd.Path}
			tm := harness.OnTerminal(t, cmd, 80, 24)
			tm.Await("127\n128\n129\n130\nbelay ", name)
			tm.Quit()
		})
	}
}

func TestAnEmptyAnswerIsNamed(t *testing.T) {
	e := newEnv(t)
	e.Play(`say " "`, `say " "`, `say " "`)
	tm := open(t, e)
	tm.Send("hello")
	tm.Await("replies are empty", idle)
	tm.Quit()
}

func TestAPasteThatMissedItsTurnIsNotRunAsACommand(t *testing.T) {
	e := newEnv(t)
	e.Play("hang")
	tm := open(t, e)
	tm.Send("first")
	tm.Until("the request", func() bool { return len(e.Model.Requests()) == 1 })
	tm.Send("\x1b[200~![a picture](a.png)" + strings.Repeat("\ntext", 20) + "\x1b[201~")
	tm.Await("next: [paste 1")
	tm.Press(esc)
	tm.Await("Interrupted", "› [paste 1: 21 lines]")
	e.Play("expect ![a picture]", "say Seen.")
	tm.Send("")
	tm.Await("Seen.")
	tm.Quit()
}
