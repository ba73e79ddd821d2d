// Package tui_test drives the built binary through a real pty, and reads the
// screen of an emulated terminal.
package tui_test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/term"

	"belay/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	patience = time.Minute
	// idle is on the screen when belay waits for a prompt and the input is empty.
	idle = "Say what to do, or"

	esc, up, down, shiftTab           = "\x1b", "\x1b[A", "\x1b[B", "\x1b[Z"
	ctrlC, ctrlD, ctrlG, ctrlO, ctrlR = "\x03", "\x04", "\x07", "\x0f", "\x12"
)

// A terminal is a pty with belay on one side and an emulator on the other.
type terminal struct {
	t        *testing.T
	cmd      *exec.Cmd
	pty, tty *os.File
	cooked   *term.State
	exited   chan struct{}
	keys     io.Writer // in one queue with the emulator's answers, as in a real terminal

	mu     sync.Mutex
	screen *vt.Emulator
	raw    bytes.Buffer
}

func newEnv(t *testing.T) *harness.Env {
	t.Parallel()
	e := harness.New(t)
	e.Setenv("TERM", "xterm-256color")
	e.Unsetenv("NO_COLOR")
	return e
}

// open starts belay at 80x24 and waits until it is ready.
func open(t *testing.T, e *harness.Env, args ...string) *terminal {
	t.Helper()
	tm := start(t, e.Command(args...), false)
	tm.await("context ")
	return tm
}

// start runs cmd on a new pty. A bare one has no size and answers no query.
func start(t *testing.T, cmd *exec.Cmd, bare bool) *terminal {
	t.Helper()
	tm := &terminal{t: t, cmd: cmd, exited: make(chan struct{}), screen: vt.NewEmulator(80, 24)}
	var err error
	tm.pty, tm.tty, err = pty.Open()
	tm.check(err)
	tm.cooked = tm.modes()
	answers := io.Discard
	if tm.keys = tm.pty; !bare {
		answers, tm.keys = tm.pty, tm.screen.InputPipe()
		tm.resize(80, 24)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tm.tty, tm.tty, tm.tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	tm.check(cmd.Start())
	go func() { _ = cmd.Wait(); close(tm.exited) }()
	go func() { _, _ = io.Copy(answers, tm.screen) }()
	go func() { _, _ = io.Copy(tm, tm.pty) }()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-tm.exited
		tm.tty.Close()
		tm.pty.Close()
	})
	return tm
}

func (tm *terminal) check(err error) {
	tm.t.Helper()
	if err != nil {
		tm.t.Fatal(err)
	}
}

func (tm *terminal) Write(p []byte) (int, error) {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	tm.raw.Write(p)
	return tm.screen.Write(p)
}

func (tm *terminal) modes() *term.State {
	state, err := term.GetState(int(tm.pty.Fd()))
	tm.check(err)
	return state
}

func (tm *terminal) resize(width, height int) {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	tm.screen.Resize(width, height)
	tm.check(pty.Setsize(tm.pty, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))
}

func (tm *terminal) press(keys string) {
	_, err := io.WriteString(tm.keys, keys)
	tm.check(err)
}

// send types a line and Enter in one write.
func (tm *terminal) send(line string) { tm.press(line + "\r") }

// text gives the scrollback and the screen.
func (tm *terminal) text() string {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	var b strings.Builder
	for _, line := range tm.screen.Scrollback().Lines() {
		b.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	for line := range strings.SplitSeq(tm.screen.String(), "\n") {
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}

func (tm *terminal) bytes() string {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	return tm.raw.String()
}

func (tm *terminal) until(what string, done func() bool) {
	tm.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			tm.t.Fatalf("waited in vain for %s; the terminal shows:\n%s", what, tm.text())
		}
	}
}

// await waits until the terminal shows all of texts, in that order.
func (tm *terminal) await(texts ...string) {
	tm.t.Helper()
	tm.until(strings.Join(texts, " … "), func() (found bool) {
		rest := tm.text()
		for _, text := range texts {
			if _, rest, found = strings.Cut(rest, text); !found {
				break
			}
		}
		return found
	})
}

func (tm *terminal) awaitGone(text string) {
	tm.t.Helper()
	tm.until("the end of "+text, func() bool { return !strings.Contains(tm.text(), text) })
}

// answer presses keys once the form that shows question takes them.
func (tm *terminal) answer(question, keys string) {
	tm.t.Helper()
	tm.await(question)
	tm.awaitGone("to answer.")
	tm.press(keys)
}

// once requires that each of texts is on the terminal exactly once.
func (tm *terminal) once(texts ...string) {
	tm.t.Helper()
	all := tm.text()
	for _, text := range texts {
		if n := strings.Count(all, text); n != 1 {
			tm.t.Errorf("%q is shown %d times:\n%s", text, n, all)
		}
	}
}

// ends waits for belay to exit with code, and to leave the terminal as it found it.
func (tm *terminal) ends(code int) {
	tm.t.Helper()
	select {
	case <-tm.exited:
	case <-time.After(patience):
		tm.t.Fatalf("belay did not exit; the terminal shows:\n%s", tm.text())
	}
	if got := tm.cmd.ProcessState.ExitCode(); got != code {
		tm.t.Fatalf("exit code %d, want %d; the terminal shows:\n%s", got, code, tm.text())
	}
	tm.until("the terminal to be restored", func() bool {
		raw := tm.bytes()
		undone := func(set, reset string) bool { return strings.LastIndex(raw, set) <= strings.LastIndex(raw, reset) }
		return *tm.modes() == *tm.cooked && undone("\x1b[?25l", "\x1b[?25h") && undone("\x1b[?2004h", "\x1b[?2004l") &&
			undone("\x1b[?1004h", "\x1b[?1004l") && undone("\x1b[>1u", "\x1b[<1u")
	})
}

func (tm *terminal) quit() {
	tm.t.Helper()
	tm.press(ctrlD)
	tm.ends(0)
}
