package harness

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/term"

	"belay/internal/testenv"
)

// A Terminal is a pty with a command on one side and an emulator on the other.
type Terminal struct {
	Cmd *exec.Cmd

	t        testing.TB
	pty, tty *os.File
	cooked   term.State
	exited   chan struct{}
	keys     io.Writer // in one queue with the emulator's answers, as in a real terminal

	mu     sync.Mutex
	screen *vt.Emulator
	raw    bytes.Buffer
}

// OnTerminal starts cmd on a new pty of that size. With a width of 0 the pty is
// bare: it has no size and answers no query. The command ends with the test.
func OnTerminal(t testing.TB, cmd *exec.Cmd, width, height int) *Terminal {
	t.Helper()
	tm := &Terminal{Cmd: cmd, t: t, exited: make(chan struct{}), screen: vt.NewEmulator(80, 24)}
	var err error
	tm.pty, tm.tty, err = pty.Open()
	testenv.Must(t, err)
	tm.cooked = tm.modes()
	answers := io.Discard
	if tm.keys = tm.pty; width > 0 {
		answers, tm.keys = tm.pty, tm.screen.InputPipe()
		tm.Resize(width, height)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tm.tty, tm.tty, tm.tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	testenv.Must(t, cmd.Start())
	go func() { _ = cmd.Wait(); close(tm.exited) }()
	go func() { _, _ = io.Copy(answers, tm.screen) }()
	go tm.display()
	t.Cleanup(func() {
		tm.Kill()
		tm.tty.Close()
		tm.pty.Close()
	})
	return tm
}

func (tm *Terminal) display() {
	buf := make([]byte, 32<<10)
	for {
		n, err := tm.pty.Read(buf)
		if err != nil {
			return
		}
		tm.mu.Lock()
		tm.raw.Write(buf[:n])
		_, _ = tm.screen.Write(buf[:n]) // it takes any bytes
		tm.mu.Unlock()
	}
}

func (tm *Terminal) modes() term.State {
	state, err := term.GetState(int(tm.pty.Fd()))
	testenv.Must(tm.t, err)
	return *state
}

// Cooked reports whether the terminal's modes are those that it started with.
func (tm *Terminal) Cooked() bool { return tm.modes() == tm.cooked }

// Resize changes the size. The emulator cuts long lines, and does not wrap them again.
func (tm *Terminal) Resize(width, height int) {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	tm.screen.Resize(width, height)
	testenv.Must(tm.t, pty.Setsize(tm.pty, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))
}

// Press types keys in one write.
func (tm *Terminal) Press(keys string) {
	_, err := io.WriteString(tm.keys, keys)
	testenv.Must(tm.t, err)
}

// Send types a line and Enter.
func (tm *Terminal) Send(line string) { tm.Press(line + "\r") }

// Text returns the scrollback and the screen.
func (tm *Terminal) Text() string {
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

// Raw returns all that the command has written, escape sequences included.
func (tm *Terminal) Raw() string {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	return tm.raw.String()
}

// Until is testenv.Eventually, with the terminal's text in its failure.
func (tm *Terminal) Until(what string, done func() bool) {
	tm.t.Helper()
	if !testenv.Poll(done) {
		tm.t.Fatalf("gave up waiting for %s; the terminal shows:\n%s", what, tm.Text())
	}
}

// Await waits until the terminal shows all of texts, in that order.
func (tm *Terminal) Await(texts ...string) {
	tm.t.Helper()
	tm.Until(strings.Join(texts, " … "), func() (found bool) {
		rest := tm.Text()
		for _, text := range texts {
			if _, rest, found = strings.Cut(rest, text); !found {
				break
			}
		}
		return found
	})
}

// Once waits until the terminal shows each of texts exactly once. A frame that
// is half drawn may show one twice, or not at all.
func (tm *Terminal) Once(texts ...string) {
	tm.t.Helper()
	for _, text := range texts {
		tm.Until("just one "+text, func() bool { return strings.Count(tm.Text(), text) == 1 })
	}
}

// Answer presses keys once the form that shows question takes them.
func (tm *Terminal) Answer(question, keys string) {
	tm.t.Helper()
	tm.Await(question)
	tm.Until("the form to take keys", func() bool { return !strings.Contains(tm.Text(), "to answer.") })
	tm.Press(keys)
}

// Exited reports whether the command has ended.
func (tm *Terminal) Exited() bool {
	select {
	case <-tm.exited:
		return true
	default:
		return false
	}
}

// Kill ends the command with SIGKILL and waits for it.
func (tm *Terminal) Kill() {
	_ = tm.Cmd.Process.Kill() // it may have ended by itself
	<-tm.exited
}

// Ends waits for the command to exit with code, and to leave the terminal as it found it.
func (tm *Terminal) Ends(code int) {
	tm.t.Helper()
	tm.Until("the command to exit", tm.Exited)
	if got := tm.Cmd.ProcessState.ExitCode(); got != code {
		tm.t.Fatalf("exit code %d, want %d; the terminal shows:\n%s", got, code, tm.Text())
	}
	tm.Until("the terminal to be restored", func() bool {
		raw := tm.Raw()
		undone := func(set, reset string) bool { return strings.LastIndex(raw, set) <= strings.LastIndex(raw, reset) }
		return tm.Cooked() && undone("\x1b[?25l", "\x1b[?25h") && undone("\x1b[?2004h", "\x1b[?2004l") &&
			undone("\x1b[?1004h", "\x1b[?1004l") && undone("\x1b[>1u", "\x1b[<1u")
	})
}

// Quit leaves belay with Ctrl-D.
func (tm *Terminal) Quit() {
	tm.t.Helper()
	tm.Press("\x04")
	tm.Ends(0)
}
