package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"belay/internal/policy"
	"belay/internal/testenv"
)

func TestOrdinaryWork(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		f.open()
		for _, script := range []string{
			`echo a > new && mkdir -p d/e && mv new d/e/ && ln d/e/new hard && rm -r d hard`,
			`echo a > /dev/stdout && echo b > /dev/stderr && cat <(echo c) && head -c1 /dev/urandom > /dev/null`,
			`t=$(mktemp) && echo a > "$t" && echo "$t" > kept`,
			`grep -q a "$(cat kept)" && rm kept`,
			`echo b >> notes.txt && git commit -qm b notes.txt && git switch -qc topic && git switch -q main`,
			`git clone -q . copy && rm -rf copy`,
			`test "$(id -u)" = ` + fmt.Sprint(os.Getuid()),
		} {
			f.works(bash(script))
		}
		if runtime.GOOS != "linux" {
			return // Seatbelt cannot redirect git's config, and its tar has other flags
		}
		f.works(bash(`tar cf "$TMPDIR/a.tar" --owner=7 --group=7 notes.txt && tar xf "$TMPDIR/a.tar"`))
		f.works(bash(`git init -q --bare "$TMPDIR/far" && git remote add origin "$TMPDIR/far" && git push -qu origin main`))
		if got := testenv.Git(t, f.repo, "config", "branch.main.remote"); got != "origin" {
			t.Errorf("the upstream on the host is %q", got)
		}
	})
}

func TestPolicies(t *testing.T) {
	for _, row := range []struct {
		name               string
		mode               policy.Mode
		command            Command
		workspace, outside bool // may be written
	}{
		{"workspace-write", policy.WorkspaceWrite, Command{}, true, false},
		{"read-only", policy.ReadOnly, Command{}, false, false},
		{"plan mode", policy.WorkspaceWrite, Command{ReadOnly: true}, false, false},
		{"full access", policy.FullAccess, Command{}, true, true},
		{"plan mode under full access", policy.FullAccess, Command{ReadOnly: true}, false, false},
		{"confined under full access", policy.FullAccess, Command{Confined: true}, true, false},
		{"confined under read-only", policy.ReadOnly, Command{Confined: true}, false, false},
	} {
		t.Run(row.name, func(t *testing.T) {
			tiers(t, func(t *testing.T, f *fixture) {
				f.policy.Mode = row.mode
				f.open()
				c := row.command
				c.Argv = bash(`echo a > new; echo a > .git/new; echo a > "$OUTSIDE/new"; cat notes.txt && t=$(mktemp) && rm "$t"`).Argv
				f.works(c)
				for path, want := range map[string]bool{"new": row.workspace, ".git/new": row.workspace, f.outside + "/new": row.outside} {
					if got := f.read(path) != ""; got != want {
						t.Errorf("%s written: %v, want %v", path, got, want)
					}
				}
			})
		})
	}
}

func TestStartErrors(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("on macOS it is sandbox-exec that starts the program")
	}
	tiers(t, func(t *testing.T, f *fixture) {
		f.open()
		for program, code := range map[string]int{"no-such-program": 127, "./missing": 127, "./notes.txt": 126, "./app": 126} {
			_, err := f.box.Start(t.Context(), Command{Argv: []string{program}})
			if e, ok := errors.AsType[*ExecError](err); !ok || e.Code() != code {
				t.Errorf("%s: got %v, want an ExecError with %d", program, err, code)
			}
		}
		for want, c := range map[string]Command{
			"no command":          {},
			"NUL":                 bash("a\x00b"),
			"cannot enter":        {Argv: []string{"true"}, Dir: "missing"},
			"unknown integration": {Argv: []string{"true"}, Lend: []string{"nothing"}},
		} {
			if _, err := f.box.Start(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
		f.works(bash(`echo 'echo no interpreter line' > script && chmod +x script`))
		f.works(Command{Argv: []string{"./script"}})

		if err := f.box.Close(); err != nil {
			t.Fatal(err)
		}
		if _, err := f.box.Start(t.Context(), bash("true")); !errors.Is(err, ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	})
}

func TestStatusAndOutput(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		f.open()
		for script, want := range map[string]int{"exit 7": 7, "kill -TERM $$": 143, "read -r line": 1} {
			if _, exit := f.output(bash(script)); exit.Code != want {
				t.Errorf("%s: status %d, want %d", script, exit.Code, want)
			}
		}
		c := Command{Argv: bash(`echo "$PWD $LC_ALL"; printf 'a\xff' | cmp - <(printf %s "$0") >&2`).Argv, Dir: "app", Env: []string{"LC_ALL=POSIX"}}
		c.Argv = append(c.Argv, "a\xff")
		if got, want := f.works(c), f.repo+"/app POSIX\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		stdout, _, exit, err := f.box.Output(t.Context(), bash("head -c 1000000 /dev/zero"), 10)
		if len(stdout) != 10 || !exit.Truncated || exit.Code != 0 || err != nil {
			t.Errorf("got %d bytes, %+v, %v", len(stdout), exit, err)
		}

		p := f.start(bash(`trap 'exit 9' USR1; echo a > ready; while :; do sleep 0.05; done`))
		f.await("ready")
		if err := p.Signal(syscall.SIGUSR1); err != nil {
			t.Fatal(err)
		}
		if exit, err := p.Wait(); exit.Code != 9 || err != nil {
			t.Errorf("after a signal: %+v, %v", exit, err)
		}

		ctx, cancel := context.WithCancel(t.Context())
		go func() { testenv.Poll(func() bool { return f.read("second") != "" }); cancel() }()
		if _, _, _, err := f.box.Output(ctx, bash("echo a > second; sleep 1000"), 10); !errors.Is(err, context.Canceled) {
			t.Errorf("after cancelling: %v", err)
		}
	})
}

func TestConcurrentCommands(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		f.open()
		var all sync.WaitGroup
		const n = 8
		for i := range n {
			all.Go(func() {
				// Each waits for all, so none can end unless they do run side by side.
				c := bash(fmt.Sprintf(`touch "$TMPDIR/at%d"; until set -- "$TMPDIR"/at*; [ $# = %d ]; do sleep 0.02; done; echo %[1]d`, i, n))
				c.ReadOnly = i%2 == 0
				stdout, _, _, err := f.box.Output(t.Context(), c, 100)
				if string(stdout) != fmt.Sprintln(i) || err != nil {
					t.Errorf("command %d: %q, %v", i, stdout, err)
				}
			})
		}
		all.Wait()
	})
}

// holding starts c with a pipe as its output, which is closed once the last
// process of its tree has ended.
func (f *fixture) holding(c Command) (p *Process, ended func() bool) {
	f.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		f.Fatal(err)
	}
	defer w.Close()
	c.Stdout = w
	return f.start(c), drained(r)
}

func drained(r *os.File) func() bool {
	done := make(chan struct{})
	go func() {
		defer r.Close()
		_, _ = io.Copy(io.Discard, r)
		close(done)
	}()
	return func() bool {
		select {
		case <-done:
			return true
		default:
			return false
		}
	}
}

func TestKillEndsOneTree(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		f.open()
		first, firstEnded := f.holding(bash(`sleep 1000 & sleep 1000 &`))
		_, secondEnded := f.holding(bash(`sleep 1000 &`))
		if exit, err := first.Wait(); exit.Code != 0 || err != nil || firstEnded() {
			t.Fatalf("a background process must outlive its shell: %+v, %v", exit, err)
		}
		first.Kill()
		testenv.Eventually(t, "the killed tree to end", firstEnded)
		if f.works(bash("true")); secondEnded() {
			t.Fatal("Kill ended another command's tree")
		}
		if err := f.box.Close(); err != nil {
			t.Fatal(err)
		}
		testenv.Eventually(t, "Close to end the other tree", secondEnded)
		if _, err := os.Stat(f.box.temp); err == nil {
			t.Error("Close left the temporary directory")
		}
	})
}

func TestCheckoutShapes(t *testing.T) {
	const commit = `echo a > new && git add new && git commit -qm new && git status --short`
	for name, shape := range map[string]func(f *fixture){
		"subdirectory": func(f *fixture) { f.policy.Dir = f.repo + "/app" },
		"linked worktree": func(f *fixture) {
			f.policy.Dir = f.base + "/linked"
			testenv.Git(f, f.repo, "worktree", "add", "-q", f.policy.Dir)
		},
		"symlink": func(f *fixture) {
			f.policy.Dir = f.base + "/link"
			f.policy.Env = append(f.policy.Env, "START="+f.policy.Dir)
			if err := os.Symlink("repo", f.policy.Dir); err != nil {
				f.Fatal(err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			tiers(t, func(t *testing.T, f *fixture) {
				shape(f)
				f.open().works(bash(`cd "${START:-.}" && ` + commit))
				if got := testenv.Git(t, f.policy.Dir, "log", "-1", "--format=%s"); got != "new" {
					t.Errorf("the last commit is %q", got)
				}
				if name != "symlink" {
					f.fails(bash(`echo a >> "$BASE/repo/notes.txt"`))
				}
			})
		})
	}
}

func TestGrantFollowsAReplacedFile(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		testenv.Write(t, f.base, map[string]string{"tools/one": "old", "tools/next": "new", "tools/sibling": canary})
		f.policy.ReadOnly = append(f.policy.ReadOnly, f.base+"/tools/one")
		f.open().works(bash(`grep old "$BASE/tools/one"`))
		if err := os.Rename(f.base+"/tools/next", f.base+"/tools/one"); err != nil {
			t.Fatal(err)
		}
		f.works(bash(`grep new "$BASE/tools/one"`))
		f.fails(bash(`cat "$BASE/tools/sibling"`))
	})
}

func TestBorrowedCachesAreReadOnly(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		const file = `"${XDG_CACHE_HOME:-$HOME/.cache}/kept"`
		f.open().works(bash("echo owner >" + file))
		f.options.CachesOf = f.box
		if f.tryOpen() == nil {
			t.Fatal("a sandbox that can write got another's caches")
		}
		f.policy.Mode = policy.ReadOnly
		f.open().fails(bash("echo borrower >" + file))
		if got := f.works(bash("cat " + file)); got != "owner\n" {
			t.Errorf("the borrower read %q", got)
		}
	})
}
