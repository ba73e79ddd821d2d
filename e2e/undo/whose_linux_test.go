package undo

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/event"
	"belay/internal/testenv"
)

// inEachTier runs a test in a repository, under each sandbox tier that has a broker here.
func inEachTier(t *testing.T, test func(t *testing.T, e *harness.Env)) {
	for _, tier := range []string{"full", "basic"} {
		t.Run(tier, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			if tier == "full" {
				e.NeedFull()
			}
			e.Settings("[sandbox]\ntier = \"" + tier + "\"\n[limits]\ncheckpoint_bytes = 4000000")
			e.Commit(map[string]string{"a": "old\n", "b": "old\n", ".gitignore": "node_modules\ndata\n"})
			test(t, e)
		})
	}
}

func TestAPersonWorksDuringACommand(t *testing.T) {
	inEachTier(t, func(t *testing.T, e *harness.Env) {
		p := e.Start(e.Command("exec", "--", "sh", "-c", `git branch model; git remote add o ../o; mkdir -p d/e; ln -s a d/link; sed -i s/old/new/ b
			touch started; until test -e go; do sleep 0.02; done`))
		testenv.Eventually(t, "the command's start", func() bool { return e.Exists("started") })
		e.Write(map[string]string{"a": "mine\n", "mine/new": "mine\n"})
		e.Git("commit", "-qm", "mine", "a")
		e.Git("gc", "-q")
		e.Write(map[string]string{"go": ""})
		p.Wait().Want(0)
		e.Run("undo").Want(0, "restored b", "--all`: a, go, mine/new, git's state.")
		if got := e.Git("log", "-1", "--format=%s%d") + e.Git("remote") + "\n" + e.Git("status", "--porcelain"); got != "mine (HEAD -> main)\n?? go\n?? mine/" || e.Exists("d") {
			t.Errorf("after undo: %q", got)
		}
		e.Git("fsck", "--full")
		if e.Git("branch", "--list", "model") != "" {
			t.Error("the command's branch is still there")
		}
	})
}

func TestACallThatFailsClaimsNothing(t *testing.T) {
	inEachTier(t, func(t *testing.T, e *harness.Env) {
		e.Write(map[string]string{"docs/old": "old\n"})
		p := e.Start(e.Command("exec", "--", "sh", "-c", `mkdir img x; mv img docs; mv -T x docs; mv -n a b; mv a nowhere/
			python3 -c 'open("b", "x")'; touch started; until test -e go; do sleep 0.02; done`))
		testenv.Eventually(t, "the command's start", func() bool { return e.Exists("started") })
		mine := map[string]string{"a": "mine\n", "b": "mine\n", "docs/old": "mine\n", "docs/new": "mine\n"}
		e.Write(mine)
		e.Write(map[string]string{"go": ""})
		p.Wait().Want(0)
		e.Run("undo").Want(0)
		for name, want := range mine {
			if !e.Exists(name) || e.Read(name) != want || e.Exists("docs/img") {
				t.Errorf("%s is not as the person left it, or docs/img stayed", name)
			}
		}
	})
}

func TestAReaderDoesNotTakeAPersonsRows(t *testing.T) {
	inEachTier(t, func(t *testing.T, e *harness.Env) {
		const connect = `import os, sqlite3, time; db = sqlite3.connect("db", isolation_level=None); `
		person := func(statements string) {
			cmd := exec.CommandContext(t.Context(), "python3", "-c", connect+`db.executescript("`+statements+`"); db.close()`)
			cmd.Dir = e.Dir
			must(t, cmd.Run())
		}
		person("pragma journal_mode=wal; create table t(v)")
		p := e.Start(e.Command("exec", "--", "python3", "-c", connect+`db.execute("select * from t").fetchall(); os.mkdir("started")
while not os.path.exists("go"): time.sleep(0.02)
db.close()`))
		testenv.Eventually(t, "the command's start", func() bool { return e.Exists("started") })
		person("insert into t values(42)")
		e.Write(map[string]string{"go": ""})
		p.Wait().Want(0)
		e.Run("undo").Want(1, "someone else changed", "db")
	})
}

func TestNothingIsDestroyedWithoutACopy(t *testing.T) {
	inEachTier(t, func(t *testing.T, e *harness.Env) {
		large := strings.Repeat("x", 5<<20)
		e.Write(map[string]string{"node_modules/p/i.js": "patched\n", "data/large": large})
		e.Run("exec", "--", "git", "clean", "-qfdx").Want(1, "belay waive data/large")
		if e.Exists("node_modules") || e.Read("data/large") != large {
			t.Fatal("want the package gone, and the large file left")
		}
		var versions []event.Version
		must(t, json.Unmarshal([]byte(e.Run("log", "--json", "node_modules/p/i.js").Want(0).Stdout), &versions))
		e.Run("diff", "1").Want(0, "-patched")
		e.Run("restore", versions[0].ID).Want(0)
		if e.Read("node_modules/p/i.js") != "patched\n" {
			t.Error("the package did not come back")
		}
		e.Run("waive", "data").Want(0)
		e.Run("exec", "--", "rm", "data/large", "a", "b").Want(0)
		e.Run("undo", "a").Want(0, "Undid part of turn 3")
		e.Run("undo").Want(0, "restored b", "Not restored", "data/large")
	})
}
