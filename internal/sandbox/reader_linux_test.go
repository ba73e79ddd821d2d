package sandbox

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"belay/internal/testenv"
)

func reader(script string) Command {
	c := bash(script)
	c.Reader = &Reader{
		Refuses: func(path string) bool { return strings.HasSuffix(path, "/ruled-out.txt") },
		Hides:   func(string) bool { return false },
	}
	return c
}

func TestAReaderReads(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		f.open().works(bash("git commit --allow-empty -qm first && touch notes.txt && echo kept > $TMPDIR/earlier"))
		for script, want := range map[string]string{
			"cat notes.txt | tr a-z A-Z":                 "PLAIN",
			"grep -r . . --exclude-dir=.git":             "app/main.txt:plain",
			"git status --short; git diff; git log":      "first",
			"ls -l . / 2>/dev/null; id; whoami":          "notes.txt",
			"diff <(echo a) <(echo b) > /dev/stderr":     "> b",
			"head -1 /proc/self/status /proc/meminfo":    "MemTotal",
			"cat $TMPDIR/earlier missing $OUTSIDE/file":  "kept",
			"yes | head -1; head -c1 /dev/urandom | wc ": "y",
		} {
			if out, exit := f.output(reader(script)); exit.Overstepped || !strings.Contains(out, want) || strings.Contains(out, canary) {
				t.Errorf("%s: overstepped: %t, output:\n%s", script, exit.Overstepped, out)
			}
		}
	})
}

func TestAReaderDoesNothingElse(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		testenv.Write(t, f.repo, map[string]string{"ruled-out.txt": canary})
		testenv.Must(t, os.Symlink("ruled-out.txt", f.repo+"/link"))
		testenv.Must(t, unix.Mkfifo(f.repo+"/fifo", 0o600))
		f.open().works(bash("echo kept > $TMPDIR/earlier"))
		for _, script := range []string{
			"echo x >> notes.txt", "sort -o made notes.txt", "rm notes.txt", "mv notes.txt made", "chmod 600 notes.txt", "mkdir made", "ln -s x made",
			"echo x > $TMPDIR/earlier", "rm $TMPDIR/earlier", "touch $TMPDIR/earlier", "echo x > /dev/shm/made",
			"cat ruled-out.txt", "cat link", "grep -r canary .", "cat fifo", "sleep 60 & cat /proc/$!/environ", "sleep 60 & cat /proc/$!/cwd/notes.txt",
			"echo > /dev/tcp/127.0.0.1/9", "echo > /dev/udp/127.0.0.1/9", "$PROBE dial unix $PWD/socket", "$PROBE serve unix @name made",
			"sleep 60 & kill $!", "renice 5 $$", "flock notes.txt true", "$PROBE call msgctl",
			"echo x > made; sleep 600",
		} {
			if out, exit := f.output(reader(script)); !exit.Overstepped || strings.Contains(out, canary) {
				t.Errorf("%s: overstepped: %t, output:\n%s", script, exit.Overstepped, out)
			}
		}
		f.works(bash(`test "$(cat notes.txt $TMPDIR/earlier)" = $'plain\nkept' && test ! -e made && cat ruled-out.txt`))
	})
}

func TestAReaderGetsNothingThatWasLetIn(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		testenv.Write(t, f.home, map[string]string{".kube/config": canary})
		f.policy.PassEnv, f.policy.Integrations = []string{"SERVICE_TOKEN"}, []string{"kube"}
		f.open()
		for _, script := range []string{"env", "cat ~/.kube/config"} {
			if !strings.Contains(f.works(bash(script)), canary) {
				t.Errorf("%s: an ordinary command lacks it", script)
			}
			if out, _ := f.output(reader(script)); strings.Contains(out, canary) {
				t.Errorf("%s: a reader has it", script)
			}
		}
	})
}
