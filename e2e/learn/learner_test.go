// Package learn_test plays the course through the built binary.
package learn_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/learn"
	"belay/internal/testenv"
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
	testenv.Must(l.t, err)
	return l
}

func (l *learner) file(name string) string {
	l.t.Helper()
	data, err := os.ReadFile(filepath.Join(l.root, name))
	testenv.Must(l.t, err)
	return string(data)
}

func (l *learner) status() (s learn.Status) {
	l.t.Helper()
	l.Run("learn", "status", "--json").Want(0).JSON(&s)
	return s
}

func (l *learner) completed(id string) bool { return slices.Contains(l.status().Completed, id) }

// A terminal shows an interactive session of the course.
type terminal struct{ *harness.Terminal }

func (l *learner) open() *terminal {
	l.t.Helper()
	tm := &terminal{harness.OnTerminal(l.t, l.Command("learn"), 200, 50)}
	tm.Await("context ")
	return tm
}

// send enters a line, and waits for what follows it and for the next prompt.
func (tm *terminal) send(line string, then ...string) {
	tm.Send(line)
	tm.Await(slices.Concat([]string{"› " + line}, then, []string{"Say what to do"})...)
}

// decide answers the approval that a prompt leads to.
func (tm *terminal) decide(prompt, keys string) {
	tm.Send(prompt)
	tm.Await(prompt, "Allow this?")
	tm.Answer("Allow this?", keys)
	tm.Await(prompt, "Done.", "Say what to do")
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
