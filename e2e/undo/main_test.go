// Package undo tests, through the built binary, that turns can be taken back and
// that a kill or a full disk loses nothing.
package undo

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"belay/e2e/harness"
	"belay/internal/llm/script"
	"belay/internal/testenv"
)

func TestMain(m *testing.M)    { harness.Main(m) }
func TestScripts(t *testing.T) { harness.Scripts(t, "testdata") }

var must = testenv.Must

func bash(command string) script.Step {
	return script.Step{Calls: []script.Call{{Name: "Bash", Args: map[string]any{"command": command}}}}
}

func TestLease(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Commit(map[string]string{"a": "old\n"})
	holder := e.Start(e.Command("exec", "--", "sh", "-c", "rm a; touch started; sleep 600"))
	testenv.Eventually(t, "the command's start", func() bool { return e.Exists("started") })
	for _, args := range [][]string{{"undo"}, {"redo"}, {"exec", "--", "true"}, {"run", "work"}} {
		if res := e.Run(args...); res.Code == 0 || !strings.Contains(res.Stderr, fmt.Sprint(holder.Cmd.Process.Pid)) {
			t.Errorf("%s: %s", args[0], res)
		}
	}
	e.Run("status").Want(0, "A turn is running")
	e.Run("exec", "--sandbox", "read-only", "--", "true").Want(0)
	e.Settings("lease = false")
	e.Run("exec", "--", "true").Want(0)
	e.Settings("")
	holder.Kill()
	e.Run("undo").Want(0, "restored a", "removed  started")
}

func TestDiffIsColouredAndPagedOnATerminal(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Run("exec", "--", "sh", "-c", "seq 100 >numbers").Want(0)
	e.Setenv("TERM", "xterm")
	e.Setenv("PAGER", "sed s/^/paged:/")
	for noColor, want := range map[string]string{"": "paged:\x1b[32m+100\x1b[0m", "1": "paged:+100"} {
		e.Setenv("NO_COLOR", noColor)
		cmd := e.Command("diff")
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
		must(t, err)
		out, _ := io.ReadAll(terminal)
		must(t, cmd.Wait())
		terminal.Close()
		if !strings.Contains(string(out), want) {
			t.Errorf("no %q in %q", want, out)
		}
	}
	if out := e.Run("diff").Want(0, "\n+100\n").Stdout; strings.Contains(out, "paged") {
		t.Error("a pipe was paged")
	}
}

func TestTwentyWorktreesAtOnce(t *testing.T) {
	const runs = 20
	e := harness.New(t)
	e.Commit(map[string]string{"shared": "base\n"})
	e.Model.Next = func(r script.Request) script.Step {
		if _, id, ok := strings.Cut(r.Input, "job "); ok {
			id = strings.Fields(id)[0]
			return bash("echo " + id + " >>shared && git commit -qam " + id + " && git worktree prune && touch untracked-" + id)
		}
		return script.Step{Text: "Result: " + r.Input}
	}
	var processes []*harness.Process
	for i := range runs {
		processes = append(processes, e.Start(e.Command("run", "--worktree", fmt.Sprint("job ", i))))
	}
	idle := e.Start(e.Command("run", "--worktree", "only talk"))
	var output string
	for _, p := range append(processes, idle) {
		output += p.Wait().Want(0).String()
	}

	var dirs []string
	for line := range strings.Lines(e.Git("worktree", "list", "--porcelain")) {
		if dir, ok := strings.CutPrefix(strings.TrimSpace(line), "worktree "); ok && dir != e.Repo {
			dirs = append(dirs, dir)
		}
	}
	if status := e.Git("status", "--porcelain", "--ignored"); status != "" || len(dirs) != runs {
		t.Fatalf("%d worktrees, and in the main checkout %q:\n%s", len(dirs), status, output)
	}
	done := map[string]bool{}
	for _, e.Dir = range dirs {
		id := e.Git("log", "-1", "--format=%s")
		if e.Read("shared") != "base\n"+id+"\n" || e.Git("status", "--porcelain") != "?? untracked-"+id || done[id] {
			t.Fatalf("%s has the work of %q and %q:\n%s", e.Dir, id, e.Read("shared"), output)
		}
		done[id] = true
		e.Run("undo").Want(0)
		if e.Read("shared") != "base\n" || e.Git("status", "--porcelain") != "" {
			t.Errorf("after undo in %s: %s", e.Dir, e.Git("status"))
		}
	}
	e.Git("fsck", "--full")
}
