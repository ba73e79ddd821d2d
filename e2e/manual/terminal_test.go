package manual_test

import (
	"io"
	"os/exec"
	"regexp"
	"strings"
	"sync"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"belay/internal/testenv"
)

// A terminal shows one command, 80 columns wide and too tall to scroll.
type terminal struct {
	r      *reader
	exited chan error
	keys   io.Writer

	mu     sync.Mutex
	screen *vt.Emulator
}

func (r *reader) terminal(cmd *exec.Cmd) *terminal {
	r.t.Helper()
	const width, height = 80, 80
	tm := &terminal{r: r, exited: make(chan error, 1), screen: vt.NewEmulator(width, height)}
	tm.keys = tm.screen.InputPipe()
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: width, Rows: height})
	r.check(err)
	r.t.Cleanup(func() { master.Close() })
	go func() { tm.exited <- cmd.Wait() }()
	go func() { _, _ = io.Copy(master, tm.screen) }()
	go func() { _, _ = io.Copy(tm, master) }()
	return tm
}

func (tm *terminal) Write(p []byte) (int, error) {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	return tm.screen.Write(p)
}

func (tm *terminal) press(keys string) {
	_, err := io.WriteString(tm.keys, keys)
	tm.r.check(err)
}

// unsteady matches what differs from run to run: the version, times, token counts and padding.
var unsteady = regexp.MustCompile(`(?m)^belay \S+ ·|in [\d.]+s|( · [\dms]+)? *$|context \d+%|[↑↓][\d.]+k?`)

// shows waits until the screen holds text.
func (tm *terminal) shows(text string) {
	tm.r.t.Helper()
	var screen string
	text = unsteady.ReplaceAllString(strings.TrimSpace(text), "")
	if !testenv.Poll(func() bool {
		tm.mu.Lock()
		defer tm.mu.Unlock()
		screen = tm.screen.String()
		return strings.Contains(unsteady.ReplaceAllString(screen, ""), text)
	}) {
		tm.r.t.Fatalf("want:\n%s\nthe terminal shows:\n%s", text, strings.TrimSpace(screen))
	}
}

// leave types a line, after which the command must end well.
func (tm *terminal) leave(line string) {
	tm.r.t.Helper()
	tm.press(line + "\r")
	testenv.Eventually(tm.r.t, "the command's end", func() bool { return len(tm.exited) > 0 })
	tm.r.check(<-tm.exited)
}
