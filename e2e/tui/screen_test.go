package tui_test

import (
	"strings"
	"testing"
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
			tm := start(t, cmd, false)
			tm.await("127\n128\n129\n130\nbelay ", name)
			tm.quit()
		})
	}
}

func TestAnEmptyAnswerIsNamed(t *testing.T) {
	e := newEnv(t)
	e.Play(`say " "`)
	tm := open(t, e)
	tm.send("hello")
	tm.await("answer was empty", idle)
	tm.quit()
}

func TestAPasteThatMissedItsTurnIsNotRunAsACommand(t *testing.T) {
	e := newEnv(t)
	e.Play("hang")
	tm := open(t, e)
	tm.send("first")
	tm.await("Type to steer")
	tm.send("\x1b[200~![a picture](a.png)" + strings.Repeat("\ntext", 20) + "\x1b[201~")
	tm.await("next: [paste 1")
	tm.press(esc)
	tm.await("Interrupted", "› [paste 1: 21 lines]")
	e.Play("expect ![a picture]", "say Seen.")
	tm.send("")
	tm.await("Seen.")
	tm.quit()
}
