package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"belay/internal/policy"
	"belay/internal/secret"
	"belay/internal/testenv"
)

// canary is in every file and variable that a command must not see.
const canary = "canary-7Qx9Lm2Vt8Rw4Zp6"

// A fixture is a home, a repository and a directory outside every grant, with a
// sandbox over them. Scripts find them as $HOME, $PWD and $OUTSIDE, and this test
// binary, which makes raw system calls for them, as $PROBE.
type fixture struct {
	testing.TB
	base, repo, home, outside string
	policy                    policy.Options
	options                   Options
	box                       *Sandbox

	mu      sync.Mutex
	notices []string
}

func newFixture(t testing.TB, tier string) *fixture {
	t.Helper()
	testenv.Need(t, "bash", "git")
	base := testenv.Dir(t)
	f := &fixture{TB: t, base: base, repo: base + "/repo", home: base + "/home", outside: base + "/outside"}
	testenv.Write(t, base, map[string]string{
		"repo/notes.txt": "plain\n", "repo/app/main.txt": "plain\n",
		"home/private.txt": canary, "home/.ssh/known_hosts": "example.test key\n",
		"home/.gitconfig": "[user]\nname = Test\nemail = test@example.com\n",
		"outside/file":    canary, "shelf/book": "plain\n", "data/sessions/a.jsonl": canary, "config/settings.toml": "",
	})
	if err := testenv.Init(f.repo); err != nil {
		t.Fatal(err)
	}
	testenv.Write(t, f.repo, map[string]string{".env": "TOKEN=" + canary + "\n", "app/.env": "TOKEN=" + canary + "\n"})
	probe, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	f.policy = policy.Options{
		Dir: f.repo, Home: f.home, DataDir: base + "/data", ConfigDir: base + "/config", ReadOnly: []string{probe, base + "/shelf"},
		Env: []string{"PATH=/usr/bin:/bin", "LC_ALL=C", "HOME=" + f.home, "BASE=" + base, "OUTSIDE=" + f.outside, "PROBE=" + probe,
			"HOST_PID=" + fmt.Sprint(os.Getpid()), "SERVICE_TOKEN=" + canary},
	}
	f.options = Options{Tier: tier, Redactor: secret.NewRedactor(), Notify: func(text string) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.notices = append(f.notices, text)
	}}
	return f
}

var probed = sync.OnceValue(func() Report { return Probe("auto") })

// tiers runs test in each tier that the system has.
func tiers(t *testing.T, test func(t *testing.T, f *fixture)) {
	for _, tier := range []string{Full, Basic} {
		if tier == Full || runtime.GOOS == "linux" {
			t.Run(tier, func(t *testing.T) { test(t, newFixture(t, tier)) })
		}
	}
}

func (f *fixture) tryOpen() error {
	f.Helper()
	if r := probed(); r.Tier == None || f.options.Tier == Full && r.Tier != Full {
		testenv.Skip(f, r.Shortfalls[0].What)
	}
	p, err := policy.New(f.policy)
	if err != nil {
		f.Fatal(err)
	}
	s, err := Open(p, f.options)
	if err == nil {
		f.box = s
		f.Cleanup(func() {
			if err := s.Close(); err != nil {
				f.Error(err)
			}
		})
	}
	return err
}

func (f *fixture) open() *fixture {
	f.Helper()
	if err := f.tryOpen(); err != nil {
		f.Fatal(err)
	}
	return f
}

func bash(script string) Command { return Command{Argv: []string{"bash", "-c", script}} }

func (f *fixture) output(c Command) (string, Exit) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), testenv.Patience)
	defer cancel()
	stdout, stderr, exit, err := f.box.Output(ctx, c, 1<<20)
	if err != nil {
		f.Fatalf("%q: %v\n%s%s", c.Argv, err, stdout, stderr)
	}
	return string(stdout) + string(stderr), exit
}

// works requires that c succeeds, and returns its output.
func (f *fixture) works(c Command) string {
	f.Helper()
	out, exit := f.output(c)
	if exit.Code != 0 {
		f.Fatalf("%q ended with %d:\n%s", c.Argv, exit.Code, out)
	}
	return out
}

// fails requires that c fails, for another reason than a mistake in it, and leaks nothing.
func (f *fixture) fails(c Command) string {
	f.Helper()
	out, exit := f.output(c)
	if exit.Code == 0 || exit.Code == 127 || strings.Contains(out, canary) || strings.Contains(out, "syntax error") {
		f.Fatalf("%q was not denied: status %d:\n%s", c.Argv, exit.Code, out)
	}
	return out
}

func (f *fixture) start(c Command) *Process {
	f.Helper()
	p, err := f.box.Start(f.Context(), c)
	if err != nil {
		f.Fatal(err)
	}
	return p
}

func (f *fixture) read(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.repo, path)
	}
	text, _ := os.ReadFile(path)
	return string(text)
}

// await waits until a command has written something to the repository's file.
func (f *fixture) await(name string) string {
	f.Helper()
	testenv.Eventually(f, name, func() bool { return f.read(name) != "" })
	return strings.TrimSpace(f.read(name))
}

func (f *fixture) told(part string) (count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, notice := range f.notices {
		if strings.Contains(notice, part) {
			count++
		}
	}
	return count
}

// abi returns the Landlock ABI that the sandbox uses.
func (f *fixture) abi() int { return cmp.Or(f.options.maxABI, landlockABI()) }
