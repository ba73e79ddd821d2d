// Package learn_test plays the course through the built binary.
package learn_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"belay/e2e/harness"
	"belay/internal/learn"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata") }

const key = "sk-made-up-7Qw2Lx9Zr4Tb8Nv1"

// A learner has set the course up in its usual place, with the scripted model.
type learner struct {
	*harness.Env
	t    *testing.T
	root string
}

func newLearner(t *testing.T, prepare ...func(*harness.Env)) *learner {
	t.Parallel()
	e := harness.New(t)
	e.Setenv("TERM", "xterm-256color")
	e.Setenv("COURSE_KEY", key)
	for _, f := range prepare {
		f(e)
	}
	e.Run("learn", "init", "--provider", "other:COURSE_KEY", "--base-url", e.Model.URL(), "--model", "scripted", "--yes").Want(0)
	root, err := filepath.EvalSymlinks(filepath.Join(e.Home, ".belay-learn"))
	l := &learner{e, t, root}
	l.check(err)
	return l
}

func (l *learner) check(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *learner) file(name string) string {
	l.t.Helper()
	data, err := os.ReadFile(filepath.Join(l.root, name))
	l.check(err)
	return string(data)
}

func (l *learner) status() (s learn.Status) {
	l.t.Helper()
	l.Run("learn", "status", "--json").Want(0).JSON(&s)
	return s
}

func (l *learner) completed(id string) bool { return slices.Contains(l.status().Completed, id) }

// A terminal shows an interactive session of the course.
type terminal struct {
	t      *testing.T
	keys   io.Writer
	exited chan error

	mu     sync.Mutex
	screen *vt.Emulator
}

func (l *learner) open() *terminal {
	l.t.Helper()
	tm := &terminal{t: l.t, exited: make(chan error, 1), screen: vt.NewEmulator(200, 50)}
	tm.keys = tm.screen.InputPipe()
	cmd := l.Command("learn")
	f, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 200, Rows: 50})
	l.check(err)
	l.t.Cleanup(func() { f.Close() })
	go func() { tm.exited <- cmd.Wait() }()
	go func() { _, _ = io.Copy(f, tm.screen) }()
	go func() { _, _ = io.Copy(tm, f) }()
	tm.await("context ")
	return tm
}

func (tm *terminal) Write(p []byte) (int, error) {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	return tm.screen.Write(p)
}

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

func (tm *terminal) until(what string, done func(text string) bool) {
	tm.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(tm.text()); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			tm.t.Fatalf("waited in vain for %s; the terminal shows:\n%s", what, tm.text())
		}
	}
}

// await waits until the terminal shows all of texts, in that order.
func (tm *terminal) await(texts ...string) {
	tm.t.Helper()
	tm.until(strings.Join(texts, " … "), func(rest string) (found bool) {
		for _, text := range texts {
			if _, rest, found = strings.Cut(rest, text); !found {
				break
			}
		}
		return found
	})
}

func (tm *terminal) press(keys string) { _, _ = io.WriteString(tm.keys, keys) }

// send enters a line, and waits for what follows it and for the next prompt.
func (tm *terminal) send(line string, then ...string) {
	tm.t.Helper()
	tm.press(line + "\r")
	tm.await(slices.Concat([]string{line}, then, []string{"Say what to do"})...)
}

// decide answers the approval that a prompt leads to.
func (tm *terminal) decide(prompt, keys string) {
	tm.t.Helper()
	tm.press(prompt + "\r")
	tm.await(prompt, "Allow this?")
	tm.until("the question to take keys", func(text string) bool { return !strings.Contains(text, "to answer.") })
	tm.press(keys)
	tm.await(prompt, "Done.", "Say what to do")
}

func (tm *terminal) quit() {
	tm.t.Helper()
	tm.press("/quit\r")
	if err := <-tm.exited; err != nil {
		tm.t.Fatalf("%v; the terminal shows:\n%s", err, tm.text())
	}
}

// paste runs the current quest's shell block as a learner would, but for the
// line that starts the interface again.
func (l *learner) paste() {
	l.t.Helper()
	_, block, found := strings.Cut(l.Run("learn", "quest").Want(0).Stdout, "```sh\n")
	if !found {
		l.t.Fatal("the quest has nothing to paste")
	}
	block, _, _ = strings.Cut(block, "```")
	block = strings.ReplaceAll(strings.TrimSuffix(block, "belay learn\n"), "\n", "\n  ") // as the interface indents it
	cmd := exec.Command("bash", "-ec", block)
	cmd.Dir, cmd.Env = l.Dir, l.Vars
	l.Start(cmd).Wait().Want(0)
}
