package protect

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"belay/internal/git"
	"belay/internal/policy"
	"belay/internal/secret"
	"belay/internal/testenv"
)

// A session is a guard over a real repository. Its commands run unconfined: the mounts are the sandbox's to test.
type session struct {
	testing.TB
	*Guard
	top, dir string
	red      *secret.Redactor
	told     []string
	gitCalls int
}

func newSession(t testing.TB, committed map[string]string) *session {
	s := &session{TB: t, top: testenv.Dir(t)}
	s.dir = s.top + "/ws"
	testenv.Write(t, s.top, map[string]string{"ws/a.txt": "a\n", "temp/tmp/x": "", "home/.npm/x": ""})
	testenv.Write(t, s.dir, committed)
	s.must(testenv.Init(s.dir))
	return s
}

func (s *session) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *session) open(mounted bool) *session {
	p, err := policy.New(policy.Options{Dir: s.dir, Home: s.top + "/home", DataDir: s.top + "/data"})
	s.must(err)
	s.red = secret.NewRedactor()
	g := Open(p.WithTemp(s.top+"/temp", false), Options{
		StateDir: testenv.Dir(s.TB), Redactor: s.red, Mounted: mounted, Notify: func(text string) { s.told = append(s.told, text) },
		Git: func(ctx context.Context, c git.Command) (git.Output, error) {
			s.gitCalls++
			cmd := exec.CommandContext(ctx, "git", c.Args...)
			if c.Stdin != nil {
				cmd.Stdin = c.Stdin
			}
			out, _ := cmd.Output()
			return git.Output{Stdout: string(out), Code: cmd.ProcessState.ExitCode()}, nil
		},
	})
	s.Cleanup(func() { g.Close() })
	s.Guard = g
	s.planned()
	return s
}

func (s *session) planned() Plan {
	s.Helper()
	plan, err := s.Plan(s.Context())
	s.must(err)
	return plan
}

// person runs a script while no command is live.
func (s *session) person(script string, env ...string) string {
	s.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = s.dir
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.top + "/home", "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com",
		"GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com"}, env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// command runs a script as a live command, and returns the audit's notes.
func (s *session) command(script string) string {
	s.Helper()
	s.Begin()
	plan := s.planned()
	env := plan.Env
	if len(plan.GitConfigs) > 0 {
		env = append(slices.Clip(env), "COPY="+plan.GitConfigs[0].Source)
	}
	s.person(script, env...)
	s.End()
	return strings.Join(s.Audit(), "\n")
}

// sees returns the stand-in for each masked file in the workspace.
func (s *session) sees() map[string]string {
	s.Helper()
	seen := map[string]string{}
	for _, m := range s.planned().Masks {
		if name, ok := strings.CutPrefix(m.Path, s.dir+"/"); ok {
			data, _ := os.ReadFile(m.Source)
			seen[name] = string(data)
		}
	}
	return seen
}

func (s *session) wantMasked(names ...string) {
	s.Helper()
	seen := s.sees()
	if len(seen) != len(names) || slices.ContainsFunc(names, func(name string) bool { _, ok := seen[name]; return !ok }) {
		s.Errorf("masked %q, want %q", seen, names)
	}
}

func TestFourKindsOfStandIn(t *testing.T) {
	s := newSession(t, map[string]string{".env.changed": "KEY=committed-01\n", ".env.same": "KEY=same-value-02\n"})
	s.person(`echo KEY=untracked-03 > .env; echo '{"token":"in-json-04"}' > credentials.json
		git update-index --assume-unchanged .env.changed; echo KEY=uncommitted5 > .env.changed
		printf 'fund=false\n//r/:_authToken=npm-token-06\n' > .npmrc`)
	seen := s.open(true).sees()
	if len(seen) != 4 || !strings.HasPrefix(seen[".env"], "KEY=dummy") || !strings.HasPrefix(seen["credentials.json"], "{") ||
		seen[".env.changed"] != "KEY=committed-01\n" || strings.TrimSpace(seen[".npmrc"]) != "fund=false" {
		t.Errorf("stand-ins: %q", seen)
	}
	if got := s.red.String("committed-01 same-value-02 untracked-03 in-json-04 uncommitted5 npm-token-06"); strings.Count(got, secret.Mark) != 6 {
		t.Errorf("redacted to %q", got)
	}
	s.command(`echo b > b.txt; git add -A; test "$(git diff --cached --name-only)" = b.txt; git commit -qm b`)
	s.planned()
	if len(s.told) != 1 || !strings.Contains(s.told[0], ".env.same") {
		t.Errorf("told %q", s.told)
	}
	s.person(`git add -f .env; git commit -qm env; echo more >> .env.same`)
	s.wantMasked(".env.changed", ".env.same", ".npmrc", "credentials.json")
}

func TestPlanCostsNothingWhileNoSecretChanges(t *testing.T) {
	s := newSession(t, nil)
	s.person(`echo K=1 > .env`)
	before, calls := s.open(true).planned(), s.gitCalls
	tree, git := s.Changes()
	s.command(`mkdir -p x/y; echo b > x/y/b`)
	if after := s.planned(); after.Version != before.Version || s.gitCalls != calls {
		t.Errorf("version %d to %d, %d calls of git", before.Version, after.Version, s.gitCalls-calls)
	}
	if tree2, git2 := s.Changes(); tree2 == tree || s.watcher.Active() && git2 != git {
		t.Errorf("counters went from %d, %d to %d, %d", tree, git, tree2, git2)
	}
}

func TestSecretsAreFollowed(t *testing.T) {
	for _, watching := range []bool{true, false} {
		t.Run(fmt.Sprint("watching=", watching), func(t *testing.T) {
			s := newSession(t, nil)
			s.person(`mkdir -p app/.kube; echo K=1 > app/.env; ln app/.env old-link; echo t > app/.kube/config; echo K=2 > target; ln -s target .env.local`)
			s.open(true)
			if !watching {
				s.mu.Lock()
				s.watcher.Close()
				s.mu.Unlock()
			}
			s.wantMasked("app/.env", "old-link", "app/.kube/config", "target")
			s.person(`mv app/.kube app/k; mv app b; mv b/.env b/plain; ln b/plain new-link; rm old-link; mkdir -p c/d; echo K=3 > c/d/.ENV`)
			s.wantMasked("b/plain", "new-link", "b/k/config", "target", "c/d/.ENV")
			if info, err := os.Stat(s.dir + "/new-link"); err != nil || !s.IsSecretFile(info) {
				t.Errorf("the link is not secret: %v", err)
			}
			s.person(`rm -r b new-link target; for n in 1 2 3 4; do echo > reused$n; done; mv c e; ln -s e c`)
			s.wantMasked("e/d/.ENV")
		})
	}
}

func TestAMovedSecretIsKnownInTheNextSession(t *testing.T) {
	s := newSession(t, nil)
	s.person(`mkdir .kube certs node_modules node_modules/p; echo {} | tee certs/package.json > node_modules/p/package.json; echo t > .kube/config; echo '-----BEGIN PRIVATE KEY-----' | tee certs/a.pem > node_modules/p/test.pem`)
	s.open(true).command(`mv .kube k; mv certs node_modules/`)
	s.must(s.Close())
	s.open(true).wantMasked("k/config", "node_modules/certs/a.pem")
}

func TestUnsearchableDirectoriesAreHidden(t *testing.T) {
	s := newSession(t, nil)
	s.person(`mkdir shut; echo K=1 > shut/.env; chmod 0 shut; n=$(printf %0200d 0); for i in $(seq 25); do mkdir $n; cd $n; done; echo K=1 > .env`)
	seen := s.open(true).sees()
	_, shut := seen["shut"]
	if len(seen) != 2 || shut == (os.Geteuid() == 0) {
		t.Errorf("masked %d paths, the closed directory: %v", len(seen), shut)
	}
	s.person(`chmod 755 shut; rm -rf 0*`)
	s.wantMasked("shut/.env")
}

func TestChangedFiresWhenAMaskedFileIsReplaced(t *testing.T) {
	s := newSession(t, nil)
	s.person(`echo K=1 > .env`)
	before := s.open(true).planned()
	s.Begin()
	s.person(`echo KEY=new-value-77 > saved; mv saved .env`)
	testenv.Eventually(t, "Changed", func() bool { return s.Sync(t.Context()) == nil && len(s.Changed()) > 0 })
	if s.planned().Version == before.Version || s.red.String("new-value-77") != secret.Mark {
		t.Error("the new file went unnoticed")
	}
}

func BenchmarkCommand(b *testing.B) {
	for _, files := range []int{10, 20000} {
		b.Run(fmt.Sprint(files, "files"), func(b *testing.B) {
			s := newSession(b, nil)
			s.person(fmt.Sprintf(`echo K=1 > .env; for d in $(seq %d); do mkdir d$d; (cd d$d; touch {1..10}); done; sleep 2`, files/10))
			s.open(true)
			for b.Loop() {
				s.Begin()
				s.planned()
				s.End()
			}
		})
	}
}

// A file system may give a new file the number of the one just deleted, and the mount is gone all the same.
func TestVersionGrowsWhenACoveredFileIsMadeAgain(t *testing.T) {
	for _, watching := range []bool{true, false} {
		s := newSession(t, map[string]string{".mcp.json": "{}"})
		s.person(`echo K=1 > .env`)
		s.open(true)
		scripts := []string{`git config a.b 1; git config a.b 2`, `rm .mcp.json; echo {} > .mcp.json`, `rm -r .git/hooks; mkdir .git/hooks`, `rm .env; echo K=1 > .env`}
		s.mu.Lock()
		if !watching {
			s.watcher.Close()
		} else if s.watcher.Active() {
			scripts = append(scripts, `ln .env x; rm .env; mv x .env`)
		}
		s.mu.Unlock()
		for _, script := range scripts {
			before := s.planned().Version
			s.mu.Lock() // so that the guard sees only the outcome
			s.person(script)
			s.mu.Unlock()
			if s.planned().Version == before {
				t.Errorf("watching=%v: %s went unnoticed", watching, script)
			}
		}
	}
}

func TestASecretTooLargeToLearnIsMaskedAndReported(t *testing.T) {
	s := newSession(t, nil)
	full := strings.Repeat("#", secret.MaxFile)
	testenv.Write(t, s.dir, map[string]string{".env.fits": full, ".env.large": full + "\n"})
	s.open(true).wantMasked(".env.fits", ".env.large")
	if len(s.told) != 1 || !strings.Contains(s.told[0], ".env.large is a secret file of over 1 MiB") {
		t.Errorf("the user was told %q", s.told)
	}
}

func TestAGainedGrantIsSearchedWhileACommandIsLive(t *testing.T) {
	s := newSession(t, nil)
	s.person(`git init -q n; git init -q ../lib; cd ../lib; echo KEY=made-up-value-1 > .env; echo {} > .mcp.json; echo true > .git/hooks/pre-commit`)
	lib := s.top + "/lib"
	s.open(true).Begin()
	gained := s.p.Allowing([]policy.Access{{Path: lib, Write: true}})
	s.must(s.SetPolicy(t.Context(), gained))
	plan := s.planned()
	if !slices.ContainsFunc(plan.Masks, func(m Mask) bool { return m.Path == lib+"/.env" }) || !slices.Contains(plan.ReadOnly, lib+"/.mcp.json") ||
		s.red.String("made-up-value-1") != secret.Mark {
		t.Errorf("the plan is %+v", plan)
	}
	// The person's hook stays, and those that the command adds do not.
	s.person(`echo true | tee n/.git/hooks/pre-push > ../lib/.git/hooks/pre-push`)
	s.End()
	s.person(`test -e ../lib/.git/hooks/pre-commit; test -e ../lib/.mcp.json; test ! -e ../lib/.git/hooks/pre-push; test ! -e n/.git/hooks/pre-push`)
}

// BenchmarkSearch gives the search of 100,000 files, and a command without a watcher, as multiples of git status.
func BenchmarkSearch(b *testing.B) {
	s := newSession(b, map[string]string{".gitignore": "*.log\n/build/\n.env\n*.sw?\n**/tmp/*.txt\n"})
	s.person(`for d in {1..100}; do mkdir -p d$d/e{1..50}; touch d$d/e{1..50}/file{1..20}.go; done
		git add -A; git -c gc.auto=0 -c maintenance.auto=false commit -qm all; echo KEY=made-up-value-1 > .env; sleep 3; git status`)
	var status, search, command time.Duration
	timed := func(total *time.Duration, f func()) {
		began := time.Now()
		f()
		*total += time.Since(began)
	}
	for b.Loop() {
		timed(&status, func() { s.person("git status") })
		timed(&search, func() { s.open(true) })
		s.watcher.Close()
		timed(&command, func() { s.command("true") })
		s.must(s.Close())
	}
	b.ReportMetric(float64(search)/float64(status), "search/status")
	b.ReportMetric(float64(command)/float64(status), "unwatched/status")
}
