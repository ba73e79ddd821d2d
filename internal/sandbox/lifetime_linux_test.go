package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"belay/internal/network"
	"belay/internal/policy"
	"belay/internal/sandbox/supervisor"
	"belay/internal/testenv"
)

// escapee leaves its session and loses its parent, twice over.
const escapee = `(setsid bash -c '(setsid bash -c "echo a > escaped; exec sleep 1000" &)' &)`

func TestKillReachesEscapees(t *testing.T) {
	for name, script := range map[string]string{
		"setsid":      escapee,
		"running":     escapee + "; sleep 1000",
		"ever moving": `echo 'echo a >> escaped; setsid sh hop &' > hop; sh hop`,
	} {
		t.Run(name, func(t *testing.T) {
			tiers(t, func(t *testing.T, f *fixture) {
				p, ended := f.open().holding(bash(script))
				if f.await("escaped"); ended() {
					t.Fatal("it ended by itself")
				}
				p.Kill()
				testenv.Eventually(t, "the tree to end", ended)
			})
		})
	}
}

// session stands in for belay: it runs script in the working directory, with the
// policy in $MODE, and prints what happens.
func session(tier, script string) error {
	dir, _ := os.Getwd()
	p, err := policy.New(policy.Options{Mode: policy.Mode(os.Getenv("MODE")), Dir: dir, Home: os.Getenv("HOME"), Env: os.Environ(),
		Network: network.Rules{Mode: network.Mode(os.Getenv("NETWORK"))}})
	if err != nil {
		return err
	}
	s, err := Open(p, Options{Tier: tier, Notify: func(text string) { fmt.Println("notice:", text) }})
	if err != nil {
		return err
	}
	defer s.Close()
	fmt.Println("tier:", s.Tier(), "probed:", Probe("auto").Tier)
	c := bash(script)
	c.Stdout, c.Stderr = os.Stdout, os.Stderr
	for range 2 {
		process, err := s.Start(context.Background(), c)
		if err != nil {
			return err
		}
		if _, err := process.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (f *fixture) session(env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(f.Context(), f.policy.ReadOnly[0], append([]string{"probe"}, args...)...)
	cmd.Dir, cmd.Env = f.repo, append(append(env, f.policy.Env...), "TMPDIR="+f.outside)
	return cmd
}

func TestNothingOutlivesBelay(t *testing.T) {
	for _, mode := range []policy.Mode{policy.WorkspaceWrite, policy.FullAccess} {
		t.Run(string(mode), func(t *testing.T) {
			tiers(t, func(t *testing.T, f *fixture) {
				f.open()
				r, w, err := os.Pipe()
				if err != nil {
					t.Fatal(err)
				}
				cmd := f.session([]string{"MODE=" + string(mode)}, "session", f.options.Tier, escapee+"; sleep 1000")
				cmd.Stdout = w
				if err := cmd.Start(); err != nil {
					t.Fatal(err)
				}
				w.Close()
				f.await("escaped")
				if err := cmd.Process.Kill(); err != nil {
					t.Fatal(err)
				}
				_ = cmd.Wait()
				testenv.Eventually(t, "every process to end", drained(r))
				testenv.Eventually(t, "the temporary files to go", func() bool {
					left, _ := filepath.Glob(f.outside + "/belay-*")
					return len(left) == 0
				})
			})
		})
	}
}

func TestSupervisorKilled(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		p, ended := f.open().holding(bash(escapee + "; sleep 1000"))
		f.await("escaped")
		r, err := f.box.runner(f.box.backend)
		if err != nil {
			t.Fatal(err)
		}
		if err := syscall.Kill(r.PID(), syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		if _, err := p.Wait(); !errors.Is(err, supervisor.ErrGone) {
			t.Errorf("Wait: %v", err)
		}
		select {
		case <-r.Gone():
		default:
			t.Error("Wait returned while the supervisor still passed for alive")
		}
		testenv.Eventually(t, "its commands to end", ended)

		f.works(bash("cat notes.txt"))
		f.fails(bash("cat ../outside/file"))
		if f.box.Tier() == Full {
			f.fails(bash("grep 'TOKEN=[^d]' .env"))
		}
	})
}

func TestMissingKernelFeatures(t *testing.T) {
	const script = `echo ran; cat ../outside/file`
	for _, row := range []struct {
		lacks, tier, env string
		want             []string
		runs             bool
	}{
		{"namespaces", "auto", "", []string{"tier: basic probed: basic", "notice: only the basic", "allow user namespaces"}, true},
		{"mounts", "auto", "", []string{"tier: basic probed: basic", "notice: only the basic"}, true},
		{"namespaces", "basic", "", []string{"tier: basic"}, true},
		{"namespaces", "full", "", []string{`tier = "full" cannot be met`, "allow user namespaces"}, false},
		{"namespaces", "auto", "NETWORK=allowlist", []string{"tier: basic"}, true},
		{"landlock", "auto", "", []string{"tier: none probed: none", "was not run", "Landlock"}, false},
		{"landlock", "full", "", []string{"cannot be met", "Landlock"}, false},
		{"landlock", "auto", "MODE=danger-full-access", []string{"tier: none", canary}, true},
		{"seccomp", "auto", "", []string{"install a seccomp filter"}, false},
	} {
		t.Run(fmt.Sprintf("no %s, %s %s", row.lacks, row.tier, row.env), func(t *testing.T) {
			f := newFixture(t, Basic).open()
			output, err := f.session(strings.Fields(row.env), "without", row.lacks, "session", row.tier, script).CombinedOutput()
			text := string(output)
			if (err == nil) != row.runs || strings.Contains(text, "ran\n") != row.runs {
				t.Errorf("want a run: %v; got %v:\n%s", row.runs, err, text)
			}
			for _, want := range row.want {
				if strings.Count(text, want) != 1 && want != canary || !strings.Contains(text, want) {
					t.Errorf("want %q, once, in:\n%s", want, text)
				}
			}
			if strings.Contains(text, canary) && !strings.HasPrefix(row.env, "MODE=") || row.tier == Basic && strings.Contains(text, "notice:") {
				t.Errorf("unexpected output:\n%s", text)
			}
		})
	}
}

// Views that serve one command, or are outdated, must not pile up.
func TestSupervisorKeepsNoThreads(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		f.open()
		r, err := f.box.runner(f.box.backend)
		if err != nil {
			t.Fatal(err)
		}
		const rounds = 20
		for i := range rounds {
			f.save(".env", fmt.Sprint("TOKEN=", i))
			c := bash("true")
			f.works(c)
			c.Lend = []string{"netrc"}
			f.works(c)
		}
		testenv.Eventually(t, "the views' threads to end", func() bool {
			threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", r.PID()))
			return len(threads) > 0 && len(threads) < rounds
		})
	})
}
