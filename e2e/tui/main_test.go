// Package tui_test drives the built binary through a real pty, and reads the
// screen of an emulated terminal.
package tui_test

import (
	"strings"
	"testing"

	"belay/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	// idle is on the screen when belay waits for a prompt and the input is empty.
	idle = "Say what to do, or"

	esc, up, down, shiftTab           = "\x1b", "\x1b[A", "\x1b[B", "\x1b[Z"
	ctrlC, ctrlD, ctrlG, ctrlO, ctrlR = "\x03", "\x04", "\x07", "\x0f", "\x12"
)

func newEnv(t *testing.T) *harness.Env {
	t.Parallel()
	e := harness.New(t)
	e.Setenv("TERM", "xterm-256color")
	e.Unsetenv("NO_COLOR")
	return e
}

// open starts belay at 80x24 and waits until it is ready.
func open(t *testing.T, e *harness.Env, args ...string) *harness.Terminal {
	t.Helper()
	tm := harness.OnTerminal(t, e.Command(args...), 80, 24)
	// The greeting brings the first query of the terminal. Given a prompt, belay may
	// come to a question before it has ever drawn the status line.
	tm.Until("the first frame", func() bool {
		_, frame, _ := strings.Cut(tm.Text(), "belay ")
		return strings.Contains(frame, "context ") || strings.Contains(frame, "\n? ")
	})
	return tm
}
