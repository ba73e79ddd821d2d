package manual_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"belay/internal/testenv"
)

const (
	idle = "Say what to do"

	median = "def median(values):\n    values = sorted(values)\n    mid = len(values) // 2\n    return values[mid]\n"
	test   = `import unittest
from stats import median

class Median(unittest.TestCase):
    def test_even(self):
        self.assertEqual(median([1, 2, 3, 4]), 2.5)
`
)

var fixMedian = []string{
	"expect fix the failing test", "bash python3 -m unittest -q",
	"expect FAILED", call("Read", "file_path", "stats.py"),
	"say median ignores lists of even length.",
	"and " + call("Edit", "file_path", "stats.py", "old_string", "    return values[mid]",
		"new_string", "    if len(values) % 2:\n        return values[mid]\n    return (values[mid - 1] + values[mid]) / 2"),
	"bash python3 -m unittest -q",
	"expect OK", "say Fixed: median now averages the two middle values, and the tests pass.",
}

func readme(r *reader) {
	testenv.Need(r.t, "python3")
	r.run("demo", "go run ./cmd/belay", "belay").Want(0, "The test passes", "every file has its bytes back")

	r.Setenv("PYTHONDONTWRITEBYTECODE", "1")
	r.Commit(files{"stats.py": median, "test_stats.py": test})
	r.keep("export PATH")
	r.keep("export ANTHROPIC_API_KEY")
	r.keep("cd ")
	r.Play(fixMedian...)
	r.run("belay run").Want(0, "the tests pass", "changed stats.py")
	r.Git("checkout", "stats.py")

	r.Play(fixMedian...)
	tm := r.terminal(r.take(true, "belay"))
	tm.Await(idle)
	tm.Send("fix the failing test")
	banner, turn, _ := strings.Cut(r.block("$ belay", "$ belay\n", ""), "\n")
	shows(tm, banner) // a notice about this machine may follow it
	shows(tm, turn)
	tm.Quit()

	r.run("belay undo").Want(0, "restored stats.py")
	r.require(r.Read("stats.py") == median, "undo took the fix back")
	r.run("belay learn init").Want(0, "The course is ready")
}

func interactive(r *reader) {
	r.Commit(files{"stats.py": median})
	branches := r.GuardedRemote()
	r.Play("bash git push origin main")
	tm := r.terminal("belay 'push it'")
	shows(tm, r.block("needs your approval", "git@github.com:you/app.git", r.Git("remote", "get-url", "origin")))
	tm.Answer("Allow this?", "y")
	tm.Await("Done.", "─", idle)
	tm.Quit()
	r.require(branches() == "main", "a yes lends the credentials")
}

func headless(r *reader) {
	r.Commit(files{"a.txt": "old\n", "prompt.md": "The prompt from a file.\n"})
	r.Play("expect fix the failing test", "bash echo new >a.txt", "say Fixed.")
	r.require(r.run("belay run").Want(0).Stdout == "Fixed.\n", "stdout carries only the result")

	r.Play("expect review this change", "expect +new", "say Fine.")
	r.run("git diff |").Want(0, "Fine.")
	r.require(!r.last().Offers("Write"), "the review is read-only")

	r.Play("expect The prompt from a file.")
	r.run("< prompt.md").Want(0)
}

func fleets(r *reader) {
	r.Play("bash echo 2 >linter && git add linter && git commit -qm Upgrade")
	var result struct{ Outcome, Worktree, Branch string }
	r.run("--worktree").Want(0).JSON(&result)
	r.require(result.Outcome == "success" && r.Git("show", result.Branch+":linter") == "2", "the branch has the work")
	r.require(r.Exists(filepath.Join(result.Worktree, "linter")) && !r.Exists("linter"), "the work is in the worktree alone")

	testenv.Need(r.t, "jq", "sed")
	manifest, err := os.ReadFile("../../docs/examples/job.yaml")
	testenv.Must(r.t, err)
	_, job, _ := strings.Cut(string(manifest), "\n---\n")
	path, err := yaml.PathString("$.spec.template.spec.containers[0].args[0]")
	testenv.Must(r.t, err)
	var pod string
	testenv.Must(r.t, path.Read(strings.NewReader(job), &pod))
	testenv.Write(r.t, r.Work, files{"task": "Add a note.", "repositories": "another\nfile://" + r.Dir + "\n"})
	r.Setenv("JOB_COMPLETION_INDEX", "1")
	r.Play("expect Add a note.", "bash echo noted >note && git add note && git commit -qm Note")
	r.Start(r.bash(r.replace(pod, "/task/", r.Work+"/"))).Wait().Want(0, `"outcome":"success"`, "+noted")
}

func undo(r *reader) {
	r.Commit(files{".gitignore": "data/\n", "data/set.csv": "1,2\n"})
	r.Git("branch", "feature")
	for _, step := range strings.Split("\n"+r.block("$ belay undo"), "\n$ ")[1:] {
		command, want, _ := strings.Cut(step, "\n")
		res := r.Start(r.bash(command)).Wait().Want(0)
		if strings.TrimSpace(res.Stdout) != strings.TrimSpace(want) {
			r.t.Errorf("%s: want\n%s\ngot %s", command, want, res)
		}
	}
	r.require(r.Read("data/set.csv") == "1,2\n" && r.Git("branch", "--list", "feature") != "", "the data and the branch are back")
}

func tools(r *reader) {
	r.Commit(files{"app.go": "oldName(1)\noldName(2)\n", "old.go": "package app\n"})
	r.turn("call Patch " + strings.ReplaceAll(r.block(`"edits"`), "\n", ""))
	r.require(r.Read("app.go") == "newName(1)\nnewName(2)\n" && r.Exists("name.go") && !r.Exists("old.go"), "the patch was applied")
}

func cells(r *reader) {
	testenv.Need(r.t, "python3")
	r.standIn("pytest")
	r.Commit(files{"a.py": "def fetch_user(): pass\n", "b.py": "fetch_user()\nfetch_user()\n"})
	r.turn(call("Python", "code", r.block("workspace.grep")), "expect ran pytest -q")
	r.require(r.Read("a.py")+r.Read("b.py") == "def load_user(): pass\nload_user()\nload_user()\n", "the cell renamed the function")
}

func learn(r *reader) {
	r.Setenv("ANTHROPIC_API_KEY", madeUpKey)
	r.run("learn init").Want(0, "The course is ready")
	path := filepath.Join(r.Home, ".belay-learn/agent/settings.toml")
	testenv.Must(r.t, os.WriteFile(path, []byte(r.replace(r.Read(path), "https://api.anthropic.com", r.Model.URL())), 0o600))

	r.Play("expect hello", "say Welcome aboard.")
	tm := r.terminal(r.take(true, "belay learn"))
	tm.Await(idle)
	tm.Send("hello")
	tm.Await("No files changed")
	tm.Send("/quest")
	tm.Await("Level 1 of 8")
	tm.Quit()
	tm.Await("belay learn --resume")
}

func packs(r *reader) {
	r.Setenv("COURSE_KEY", madeUpKey)
	r.Run("learn", "init", "--provider", "other:COURSE_KEY", "--base-url", r.Model.URL(), "--model", "scripted", "--yes").Want(0)
	r.Play("say Welcome aboard.")
	r.Run("learn", "run", "hello").Want(0)
	r.Write(files{"tidy/pack.yml": r.block("# pack.yml"), "tidy/branch.md": r.block("id: on-a-branch")})
	res := r.Run("learn", "pack", "check", "tidy").Want(0, "is valid")
	r.require(res.Stderr == "", "the pack has no warning: "+res.Stderr)
	r.Run("learn", "pack", "add", "--yes", "tidy").Want(0)
	r.Run("learn", "unlock").Want(0, "shell")
	for _, branch := range []string{"other", "topic"} {
		r.Play("bash git switch -qc " + branch + " && git commit -q --allow-empty -m Change")
		r.Run("learn", "run", "go").Want(0)
		var status struct{ Completed []string }
		r.Run("learn", "status", "--json").Want(0).JSON(&status)
		done := slices.ContainsFunc(status.Completed, func(id string) bool { return strings.HasSuffix(id, "on-a-branch") })
		r.require(done == (branch == "topic"), "only the branch topic completes the quest")
	}
}
