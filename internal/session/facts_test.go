package session

import (
	"os"
	"os/exec"
	"runtime"
	"testing"

	"belay/internal/policy"
	"belay/internal/sandbox"
	"belay/internal/testenv"
)

// A change to an ignored file needs no git, and no other change is missed for that.
func TestFactsPassOverIgnoredFiles(t *testing.T) {
	testenv.Need(t, "git", "bash")
	for _, c := range []struct {
		change       string
		quiet, dirty bool
	}{
		{change: "echo b > a.log; mkdir -p out/deep; echo b > out/deep/b; rm out/a", quiet: true},
		{change: "echo b > new.log"},
		{change: "git config status.showUntrackedFiles no"},
		{change: "echo b > a.txt", dirty: true},
		{change: "echo b > mixed/kept", dirty: true},
		{change: "rm -r out; echo b > out", dirty: true},
		{change: "rm a.out; mkdir a.out; echo b > a.out/b", dirty: true},
		{change: "echo .gitignore > env/.gitignore", dirty: true},
		{change: "git add -f out/a", dirty: true},
	} {
		t.Run(c.change, func(t *testing.T) {
			dir := testenv.Repo(t, map[string]string{"a.txt": "a\n", "mixed/kept": "a\n"})
			testenv.Write(t, dir, map[string]string{
				".git/info/exclude": "*.log\nout/\nmixed/\n*.out\n!*.out/\n",
				"a.log":             "a\n", "a.out": "a\n", "out/a": "a\n", "mixed/made": "a\n", "env/.gitignore": "*\n", "env/a": "a\n",
			})
			home := testenv.Dir(t)
			env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}
			p, err := policy.New(policy.Options{Dir: dir, Home: home, Env: env})
			if err != nil {
				t.Fatal(err)
			}
			sb, err := sandbox.Open(p, sandbox.Options{})
			if err != nil {
				t.Fatal(err)
			}
			defer sb.Close()
			if sb.Tier() == sandbox.None {
				testenv.Skip(t, "this kernel has no sandbox")
			}
			d := &factCache{sandbox: sb}
			if facts, err := d.repository(t.Context()); err != nil || facts.Dirty || facts.Branch != "main" {
				t.Fatalf("at first: %+v, %v", facts, err)
			}
			before := [2]uint64{d.tree, d.git}

			cmd := exec.Command("bash", "-ec", c.change)
			cmd.Dir, cmd.Env = dir, env
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			if facts, err := d.repository(t.Context()); err != nil || facts.Dirty != c.dirty {
				t.Errorf("got %+v, %v", facts, err)
			}
			if c.quiet && runtime.GOOS == "linux" && before != [2]uint64{d.tree, d.git} {
				t.Error("git was asked again")
			}
		})
	}
}
