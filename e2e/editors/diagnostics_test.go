package editors

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"belay/e2e/harness"
	"belay/internal/llm/script"
	"belay/internal/testenv"
)

// A move is one call of the model's, and what the results must then say. They may say
// it late, so the model polls for it.
type move struct {
	tool string
	args object
	want string
}

func edit(file, from, to, want string) move {
	return move{"Edit", object{"file_path": file, "old_string": from, "new_string": to}, want}
}

// play has the model make the moves, and returns all the results that it got.
func play(t *testing.T, e *harness.Env, run func(), moves ...move) string {
	t.Helper()
	var all, since, want string
	var began time.Time
	polls := 0
	e.Model.Next = func(req script.Request) script.Step {
		all, since = all+req.Input+"\n", since+req.Input
		m := move{tool: "Glob", args: object{"pattern": fmt.Sprint("none", polls)}}
		switch polls++; {
		case !strings.Contains(since, want) && time.Since(began) < 2*time.Minute:
			time.Sleep(300 * time.Millisecond)
		case !strings.Contains(since, want):
			t.Errorf("no result says %q:\n%.3000s", want, since)
			fallthrough
		case len(moves) == 0:
			return script.Step{Text: "Done."}
		default:
			m, moves = moves[0], moves[1:]
			since, want, began = "", m.want, time.Now()
		}
		args, _ := json.Marshal(m.args)
		return script.Step{Calls: []script.Call{{Name: m.tool, Args: string(args)}}}
	}
	run()
	return all
}

func headless(e *harness.Env, stderr *string) func() {
	return func() { *stderr = e.Run("run", "go").Want(0).Stderr }
}

// withReal puts a real server on PATH. They are kept off it for the other tests.
func withReal(t *testing.T, program string) *harness.Env {
	t.Parallel()
	for _, dir := range filepath.SplitList(os.Getenv("BELAY_TEST_LANGUAGE_SERVERS")) {
		if _, err := os.Stat(filepath.Join(dir, program)); err == nil {
			e := harness.New(t)
			e.Setenv("PATH", dir+":"+e.Getenv("PATH"))
			return e
		}
	}
	testenv.Skip(t, "no directory in BELAY_TEST_LANGUAGE_SERVERS has "+program)
	return nil
}

func counts(t *testing.T, results string, want map[string]int) {
	t.Helper()
	for text, n := range want {
		if got := strings.Count(results, text); got != n {
			t.Errorf("%q is there %d times, want %d, in\n%.4000s", text, got, n, results)
		}
	}
}

func TestGopls(t *testing.T) {
	e := withReal(t, "gopls")
	e.Commit(map[string]string{
		"go.mod":     "module m\n\ngo 1.22\n",
		"a.go":       "package m\n\nfunc A() int { return 1 }\n\nvar _ = oldHere\n",
		"b.go":       "package m\n\nvar _ = oldThere\n",
		"lib/lib.go": "package lib\n\nfunc Twice(n int) int { return 2 * n }\n",
		"use/use.go": "package use\n\nimport \"m/lib\"\n\nvar _, _ = \"é😀\", lib.Twice(2)\n",
	})
	c := connect(t, e)
	session := c.open(e.Dir)
	turn := func() { c.say(session, "go") }
	counts(t, play(t, e, turn,
		edit("a.go", "func A() int { return 1 }", "\n\nfunc A() int { return newOne }", "a.go:5:23: undefined: newOne"),
		move{"Symbol", object{"find": "definition", "file_path": "use/use.go", "name": "lib.Twice", "line": 5}, "lib/lib.go:3: func Twice"},
		move{"Symbol", object{"find": "references", "file_path": "lib/lib.go", "name": "Twice"}, "use/use.go:5: var"},
		move{"Bash", object{"command": "printf 'package m\\nvar byShell = shellsFault\\n' > c.go"}, ""},
		edit("a.go", "newOne", "byShell + newTwo", "undefined: newTwo"),
		edit("lib/lib.go", "n int", "n, m int", "use/use.go:5:"),
	), map[string]int{"undefined: old": 0, "undefined: shellsFault": 0, "undefined: byShell": 0, "undefined: newOne": 1, "undefined: newTwo": 1})

	c.say(session, "/undo")
	counts(t, play(t, e, turn, edit("a.go", "return 1", "return byShell", "undefined: byShell")), map[string]int{"undefined: old": 0, "use.go:5:": 0})
	if !e.Model.Requests()[1].Offers("Symbol") || e.Model.Requests()[0].Offers("Symbol") {
		t.Error("Symbol must be offered from the server's start on")
	}
}

// One module is in the host's cache, and a command downloads the other while gopls runs.
func TestGoplsSeesDownloadedModules(t *testing.T) {
	for _, tier := range []string{"full", "basic"} {
		t.Run(tier, func(t *testing.T) {
			e := withReal(t, "gopls")
			e.Settings(fmt.Sprintf("sandbox.tier = %q", tier))
			for _, name := range []string{"early", "late"} {
				var packed bytes.Buffer
				w, mod := zip.NewWriter(&packed), "module a.test/"+name+"\n"
				for file, text := range map[string]string{"go.mod": mod, "a.go": "package " + name + "\nfunc F() {}\n"} {
					f, _ := w.Create("a.test/" + name + "@v1.0.0/" + file)
					_, _ = f.Write([]byte(text))
				}
				testenv.Must(t, w.Close())
				at := "_proxy/a.test/" + name + "/@v/v1.0.0"
				e.Write(map[string]string{at + ".zip": packed.String(), at + ".mod": mod, at + ".info": `{"Version":"v1.0.0"}`})
			}
			e.Commit(map[string]string{"go.mod": "module m\n\ngo 1.22\n", "a.go": "package m\n"})
			e.Setenv("GOPROXY", "file://"+e.Repo+"/_proxy")
			e.Setenv("GOSUMDB", "off")
			e.Setenv("GOFLAGS", "-modcacherw")
			get := exec.CommandContext(t.Context(), "go", "get", "a.test/early@v1.0.0")
			get.Dir, get.Env = e.Dir, e.Vars
			e.Start(get).Wait().Want(0)
			counts(t, play(t, e, headless(e, new("")),
				edit("a.go", "package m", "package m\nimport \"a.test/early\"\nvar _ = early.G", "undefined: early.G"),
				move{"Bash", object{"command": "go get a.test/late@v1.0.0"}, "added a.test/late"},
				edit("a.go", "var _", "import \"a.test/late\"\nvar _ = late.G\nvar _", "undefined: late.G"),
			), map[string]int{"undefined: early.G": 1, "could not import": 0})
		})
	}
}

func TestPyright(t *testing.T) {
	e := withReal(t, "pyright-langserver")
	e.Commit(map[string]string{"a.py": "\ufeffdef one() -> int:\r\n    return 1\r\n\r\nprint(old_name)\r\n"})
	counts(t, play(t, e, headless(e, new("")),
		edit("a.py", "    return 1", "    pass\n    return new_name", `a.py:3:12: "new_name" is not defined`),
		move{"Write", object{"file_path": "b.py", "content": "from a import one\none(1)\n"}, "b.py:2:"},
		move{"Symbol", object{"find": "definition", "file_path": "b.py", "name": "one", "line": 2}, "a.py:1: def one"},
	), map[string]int{"old_name": 0, "new_name": 1})
}

func withScripted(t *testing.T, settings string, args ...string) *harness.Env {
	t.Parallel()
	testenv.Need(t, "python3")
	server, err := os.ReadFile("testdata/server.py")
	testenv.Must(t, err)
	e := harness.New(t)
	e.Commit(map[string]string{"server.py": string(server), "m.zz": "bad old\none\ntwo\nthree\n", "private.zz": "\n", ".gitignore": ".env\n"})
	command, _ := json.Marshal(append([]string{"python3", "server.py"}, args...))
	e.Settings(fmt.Sprintf("%s\n[[language_servers]]\ncommand = %s\nextensions = [\"zz\"]\n", settings, command))
	return e
}

func TestServersThatMisbehave(t *testing.T) {
	for _, tt := range []struct{ mode, result, warning string }{
		{"slow", "m.zz:2:1: found bad new late", "took over a second"},
		{"noisy", "m.zz:2:1: found bad new late", "belay skipped"},
		{"huge", "and 2981 more", ""},
		{"crash", "Edited", "out of cheese"},
		{"deaf", "Edited", "took over a second"},
	} {
		t.Run(tt.mode, func(t *testing.T) {
			e, stderr := withScripted(t, "", tt.mode), ""
			moves := []move{edit("m.zz", "one", "bad new late", tt.result), edit("m.zz", "two", "2", "Edited"), edit("m.zz", "three", "3", "Edited")}
			if tt.mode == "crash" {
				moves = append(moves, move{"Symbol", object{"find": "definition", "file_path": "m.zz", "name": "old"}, ""})
			}
			results := play(t, e, headless(e, &stderr), moves...)
			if counts(t, results, map[string]int{"Edited m.zz": 3, "found bad old": 0}); len(results) > 20_000 {
				t.Errorf("the results have %d bytes", len(results))
			}
			if tt.warning != "" {
				counts(t, stderr, map[string]int{tt.warning: 1})
			}
		})
	}
}

func TestAServerThatMustBeAsked(t *testing.T) {
	e := withScripted(t, "", "pull")
	counts(t, play(t, e, headless(e, new("")), edit("m.zz", "one", "bad new", "m.zz:2:1: found bad new"), edit("m.zz", "two", "2", "Edited")),
		map[string]int{"found bad old": 0, "found bad new": 1})
}

func TestAServerLeavesAGrantedCacheToCommands(t *testing.T) {
	for _, tier := range []string{"full", "basic"} {
		t.Run(tier, func(t *testing.T) {
			e := withScripted(t, fmt.Sprintf("sandbox.tier = %q", tier), "plain")
			granted := filepath.Join(e.Getenv("HOME"), ".cache", "pip")
			testenv.Must(t, os.MkdirAll(granted, 0o700))
			e.Run("allow", "--write", granted).Want(0)
			touch := func(name string) move {
				return move{"Bash", object{"command": "touch ${XDG_CACHE_HOME:-~/.cache}/pip/" + name}, ""}
			}
			play(t, e, headless(e, new("")), touch("before"), edit("m.zz", "one", "bad new", "found bad new"), touch("after"))
			if files, _ := os.ReadDir(granted); len(files) != 2 {
				t.Errorf("the granted cache has %v", files)
			}
		})
	}
}

func TestAMissingServerIsReportedOnce(t *testing.T) {
	for _, on := range []bool{true, false} {
		e, stderr := harness.New(t), ""
		e.Commit(map[string]string{"m.zz": "one two\n"})
		e.Settings(fmt.Sprintf("diagnostics = %t\n[[language_servers]]\ncommand = [\"no-such-server\"]\nextensions = [\".zz\"]\n", on))
		play(t, e, headless(e, &stderr), edit("m.zz", "one", "1", "Edited"), edit("m.zz", "two", "2", "Edited"),
			move{"Symbol", object{"find": "definition", "file_path": "m.zz", "name": "1"}, ""})
		requests := e.Model.Requests()
		if n := strings.Count(stderr, "is off for this session"); (n == 1) != on || n > 1 || requests[len(requests)-1].Offers("Symbol") ||
			!on && slices.ContainsFunc(requests, func(r script.Request) bool { return r.Offers("Symbol") }) {
			t.Errorf("diagnostics = %t:\n%s", on, stderr)
		}
	}
}

func TestServersAreConfinedWhateverTheSessionMay(t *testing.T) {
	for _, tier := range []string{"full", "basic"} {
		t.Run(tier, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			testenv.Must(t, err)
			t.Cleanup(func() { listener.Close() })
			_, port, _ := net.SplitHostPort(listener.Addr().String())
			e := withScripted(t, fmt.Sprintf(`sandbox = {tier = %q, network = "open", pass_env = ["MADE_UP_TOKEN"]}
secrets.allow = [".env"]
[[rules]]
action = "deny"
tool = "Read"
pattern = "private.zz"`, tier), "probe", port)
			e.Write(map[string]string{".env": "PASSWORD=hunter2-made-up\n"})
			e.Setenv("MADE_UP_TOKEN", "made-up-Zq81xLm20pQ7")
			asCommand := "XDG_CACHE_HOME=$TMPDIR/c python3 -B -c 'import sys; sys.argv += [\"\", " + port + "]; import server; print(server.probe())'"
			counts(t, play(t, e, headless(e, new("")),
				edit("m.zz", "one", "new", "found ["),
				move{"Bash", object{"command": asCommand}, "[write cache shared connect variable secret]"},
			), map[string]int{"found [cache]": 1, "about a hidden file": 0})
		})
	}
}
