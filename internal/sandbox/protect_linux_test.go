package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/rootfs"
	"belay/internal/sandbox/supervisor"
	"belay/internal/testenv"
)

// save replaces a file as an editor does.
func (f *fixture) save(name, text string) {
	f.Helper()
	testenv.Write(f, f.base, map[string]string{"saving": text})
	if err := os.Rename(f.base+"/saving", f.repo+"/"+name); err != nil {
		f.Fatal(err)
	}
}

func TestPrivateTemp(t *testing.T) {
	f := newFixture(t, Full).open()
	name := strings.ReplaceAll(f.base, "/", "_")
	f.works(bash(`echo a > /tmp/` + name + ` && echo b > /dev/shm/` + name))
	f.works(bash(`grep a /tmp/` + name + ` && grep b /dev/shm/` + name + ` && test -z "$(ls -A /run | grep -v systemd)"`))
	for _, path := range []string{"/tmp/" + name, "/dev/shm/" + name} {
		if f.read(path) != "" || f.read(f.box.Policy().HostPath(path)) == "" {
			t.Errorf("%s is not in the session's own directory", path)
		}
	}
}

func TestSecretThatAppearsLater(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		f.open()
		f.works(bash(`echo TOKEN=made > .env.test && grep TOKEN=made .env.test`))
		testenv.Write(t, f.repo, map[string]string{"late/\xff/.env": "TOKEN=" + canary})
		f.fails(bash(`grep -r 'TOKEN=[^d]' late`))

		if err := os.RemoveAll(f.repo + "/late"); err != nil {
			t.Fatal(err)
		}
		f.works(bash(`mkdir late && rmdir late`))
	})
}

func TestANewSecretIsHiddenFromALiveCommand(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		testenv.Write(t, f.repo, map[string]string{".gitignore": "*.local\n"})
		p := f.open().start(bash(`echo TOKEN=made-by-1t > .env.own; echo a > ready
			for file in .env.new a.local; do timeout 30 sh -c "until grep -qs dummy $file; do sleep 0.02; done" && echo a > hid-$file.txt; done
			grep made-by .env.own`))
		f.await("ready")
		for _, name := range []string{".env.new", "a.local"} {
			f.save(name, "API_KEY=a81bc07f3e29d4\n")
			f.await("hid-" + name + ".txt")
		}
		if exit, err := p.Wait(); exit.Code != 0 || err != nil {
			t.Errorf("the command lost its own file: %+v, %v", exit, err)
		}
	})
}

func TestFileSavedUnderALiveCommand(t *testing.T) {
	f := newFixture(t, Full).open()
	p := f.start(bash(`echo a > ready; until [ -e go ]; do sleep 0.02; done
		cat .env > seen; echo '[core] pager = evil' >> .git/config`))
	f.await("ready")
	f.save(".env", "TOKEN=second-"+canary)
	f.save(".git/config", f.read(".git/config")+"[alias]\n\tst = status\n")

	// No command starts here, so only the watcher can have brought the mounts back.
	r, err := f.box.runner(f.box.backend)
	if err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the mounts to be back", func() bool {
		mounts := childMounts(r.PID())
		return strings.Contains(mounts, f.repo+"/.env ") && strings.Contains(mounts, f.repo+"/.git/config ")
	})
	testenv.Write(t, f.repo, map[string]string{"go": ""})
	if exit, err := p.Wait(); exit.Code != 0 || err != nil {
		t.Fatalf("%+v, %v", exit, err)
	}
	if seen := f.read("seen"); seen == "" || strings.Contains(seen, canary) {
		t.Errorf("the command read %q", seen)
	}
	if config := f.read(".git/config"); strings.Contains(config, "evil") || !strings.Contains(config, "st = status") {
		t.Errorf("the config is now:\n%s", config)
	}
}

// childMounts returns the mount tables of a process's children.
func childMounts(parent int) (tables string) {
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range all {
		if status, _ := os.ReadFile(dir + "/status"); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			mounts, _ := os.ReadFile(dir + "/mountinfo")
			tables += string(mounts)
		}
	}
	return tables
}

// A root that is built while a command shuffles directories must not mask a decoy.
func TestSecretMovedWhileARootIsBuilt(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		f.open()
		f.start(bash(`mkdir decoy; echo a > decoy/.env; echo a > ready
		while :; do mv app spare; mv decoy app; mv spare decoy; sleep 0.01; done`))
		f.await("ready")
		ran := 0
		for range 20 {
			c := bash(`cat */.env; true`)
			c.Lend = []string{"netrc"} // a new profile each time
			stdout, _, _, err := f.box.Output(t.Context(), c, 1<<16)
			if strings.Contains(string(stdout), canary) {
				t.Fatal("the secret was read")
			} else if err == nil {
				ran++
			}
		}
		if ran == 0 {
			t.Error("no command ran")
		}
	})
}

// The same swap, placed exactly between the plan and the mounts.
func TestStalePlanIsRefused(t *testing.T) {
	f := newFixture(t, Full).open()
	plan, planErr := f.box.guard.Plan(t.Context())
	r, runnerErr := f.box.runner(f.box.backend)
	v, viewErr := f.box.profileFor(Command{})
	if err := errors.Join(planErr, runnerErr, viewErr, os.Rename(f.repo+"/app", f.repo+"/moved")); err != nil {
		t.Fatal(err)
	}
	if err := f.box.adopt(r, plan, false); err != nil {
		t.Fatal(err)
	}
	for _, decoy := range []map[string]string{nil, {"app/.env": "decoy"}} {
		testenv.Write(t, f.repo, decoy)
		_, err := r.Start(&v.spec, supervisor.Command{Number: 1, Argv: []string{"true"}, Dir: f.repo}, [3]*os.File{}, unix.Close)
		if !errors.Is(err, rootfs.ErrMoved) {
			t.Errorf("with the decoy %v: %v", decoy, err)
		}
	}
	f.works(bash("grep plain moved/main.txt"))
	f.fails(bash("grep 'TOKEN=[^d]' moved/.env"))
}

func TestControlFilesDoNotLast(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		f.open()
		_, exit := f.output(bash(`git config core.fsmonitor ./evil; git config user.name Kept
			echo evil > .git/hooks/pre-commit; echo '{}' > .mcp.json`))
		config := f.read(".git/config")
		if strings.Contains(config, "evil") || !strings.Contains(config, "Kept") || f.read(".git/hooks/pre-commit")+f.read(".mcp.json") != "" {
			t.Errorf("a control file was changed; the config is:\n%s", config)
		}
		if notes := strings.Join(exit.Notes, "\n"); !strings.Contains(notes, "fsmonitor") || !strings.Contains(notes, ".mcp.json") {
			t.Errorf("the notes are %q", notes)
		}

		c := bash(`git config user.name Plan`)
		c.ReadOnly = true
		f.fails(c)
	})
}

func TestLend(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		testenv.Write(t, f.home, map[string]string{".aws/credentials": "key = " + canary})
		socket := f.serve("unix", f.outside+"/agent", "signed")
		f.policy.Env = append(f.policy.Env, "SSH_AUTH_SOCK="+socket, "AWS_SECRET_ACCESS_KEY="+canary)
		f.open()
		uses := []string{`$PROBE probe dial unix ` + socket, `cat ~/.aws/credentials`, `printenv AWS_SECRET_ACCESS_KEY`}
		lent := bash(strings.Join(uses, " && ") + ` && echo $$ > pid && { sleep 1000 & until [ -e go ]; do sleep 0.02; done; }`)
		lent.Lend = []string{"ssh-agent", "aws"}
		p, ended := f.holding(lent)
		other := "/proc/" + f.await("pid")

		for _, script := range append(uses, "cat "+other+"/environ", "cat "+other+"/root$HOME/.aws/credentials",
			"$PROBE probe dial unix "+other+"/root"+socket, "$PROBE probe trace "+filepath.Base(other)) {
			f.fails(bash(script))
		}
		testenv.Write(t, f.repo, map[string]string{"go": ""})
		if exit, err := p.Wait(); exit.Code != 0 || err != nil {
			t.Fatalf("%+v, %v", exit, err)
		}
		testenv.Eventually(t, "the loan to end with its command", ended)
	})
}

func TestHardResetWithAChangedSecret(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		testenv.Write(t, f.repo, map[string]string{".env": "TOKEN=committed\n"})
		testenv.Git(t, f.repo, "add", ".env")
		testenv.Git(t, f.repo, "commit", "-qm", "Add settings")
		testenv.Write(t, f.repo, map[string]string{".env": "TOKEN=" + canary})
		f.open().works(bash(`echo a >> notes.txt && git reset -q --hard && grep committed .env`))
		if f.read(".env") != "TOKEN="+canary || f.read("notes.txt") != "plain\n" {
			t.Error("the reset must take back everything but the secret")
		}
	})
}

func TestRootInAnotherUsersWorkspace(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		if os.Geteuid() != 0 || os.Chown(f.repo, 4242, 4242) != nil {
			// An ordinary user's own workspace is the twin.
			if f.open().works(bash("touch new")); f.told("belongs to user") != 0 {
				t.Errorf("the notices are %q", f.notices)
			}
			return
		}
		if f.open().fails(bash("touch new")); f.told("belongs to user 4242") != 1 {
			t.Errorf("the notices are %q", f.notices)
		}
		f.works(bash("touch app/new"))
	})
}

// A loan pauses the other commands. A second pause within it must let the loan go on.
func TestPauseWithinALoanEnds(t *testing.T) {
	f := newFixture(t, Full).open()
	c := bash(`echo a > ready; until test -e go; do sleep 0.01; done; echo a > finished`)
	c.Lend = []string{"netrc"}
	f.start(c)
	f.await("ready")
	r, err := f.box.runner(f.box.backend)
	if err != nil {
		t.Fatal(err)
	}
	r.Pause()()
	if err := os.WriteFile(f.repo+"/go", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	f.await("finished")
}
