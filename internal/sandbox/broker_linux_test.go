package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/broker"
	"belay/internal/testenv"
)

// The kernel itself is the oracle for the calls that the broker performs.
func TestCallsDoWhatTheKernelDoes(t *testing.T) {
	script, err := os.ReadFile("testdata/calls_test.py")
	if err != nil {
		t.Fatal(err)
	}
	testenv.Need(t, "/usr/bin/python3")
	tiers(t, func(t *testing.T, f *fixture) {
		testenv.Write(t, f.repo, map[string]string{"calls.py": string(script)})
		bare := exec.Command("/usr/bin/python3", "calls.py")
		bare.Dir = f.repo
		want, err := bare.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, want)
		}
		got := strings.Split(f.open().works(bash("python3 calls.py")), "\n")
		for i, line := range strings.Split(string(want), "\n") {
			if got[i] != line {
				t.Errorf("got  %s\nwant %s", got[i], line)
			}
		}
	})
}

// A second thread swaps the path while the call waits for the broker.
func TestAPathThatChangesGainsNothing(t *testing.T) {
	f := newFixture(t, Basic).open()
	for _, row := range [][3]string{
		{"read", "notes.txt", ".env"}, {"read", "/dev/null", ".env"}, {"read", "notes.txt", f.outside + "/file"},
		{"write", "/dev/null", ".env"}, {"write", "scratch", f.outside + "/file"}, {"chmod", "notes.txt", f.outside + "/file"},
		{"remove", "scratch", ".env"},
	} {
		if out := f.works(bash(`$PROBE probe race ` + strings.Join(row[:], " "))); strings.Contains(out, canary) {
			t.Errorf("%q read the secret", row)
		}
	}
	info, err := os.Stat(f.outside + "/file")
	if err != nil || info.Mode()&0o100 != 0 || f.read(f.outside+"/file") != canary || f.read(".env") != "TOKEN="+canary+"\n" {
		t.Errorf("a race was won: %v, %v", info, err)
	}
	if info, _ := os.Stat(f.repo + "/notes.txt"); info.Mode()&0o100 == 0 {
		t.Error("the allowed side of the race never ran")
	}
}

func TestAnotherDoorToAFile(t *testing.T) {
	f := newFixture(t, Basic).open()
	f.try(t, []bypass{
		twins("a descriptor that only names it", `$PROBE probe reopen X | grep -e plain -e canary`, ".env", "notes.txt"),
		twins("the same, outside", `$PROBE probe reopen X`, "../outside/file", "notes.txt"),
		twins("belay's own descriptors", `ls /proc/X/fd/`, "$HOST_PID", "self"),
		twins("belay's memory map", `cat /proc/X/maps`, "$HOST_PID", "self"),
		twins("belay's directory", `ls /proc/X/cwd/`, "$HOST_PID", "self"),
		twins("a secret's directory moved out", `$PROBE probe rename X "$TMPDIR/out"`, "app", "app/main.txt"),
		twins("a secret replaced", `echo a > new; mv new X`, ".env", "newer"),
		twins("a secret's mode", `chmod 600 X`, ".env", "newer"),
		twins("a hook linked in", `ln -s ../../newer .git/X`, "hooks/pre-push", "link"),
		twins("a second listener", `$PROBE probe X`, "listener", "call getpid"),
	})
}

func TestLiteralTemp(t *testing.T) {
	f := newFixture(t, Basic)
	name := "/tmp/" + strings.ReplaceAll(f.base, "/", "_")
	others := name + "-other"
	testenv.Write(t, others, map[string]string{"file": canary})
	t.Cleanup(func() { os.RemoveAll(others) })
	f.open().works(bash(`mkdir ` + name + ` && cp /bin/true ` + name + `/own`))
	f.try(t, []bypass{
		twins("read", `cat X`, others+"/file", name+"/own"),
		twins("list", `ls X`, others, name),
		twins("write", `echo a > X/new`, others, name),
		twins("link", `ln X `+name+`/link`, others+"/file", name+"/own"),
		twins("rename", `mv X X.moved && mv X.moved X`, others, name),
		twins("remove", `rm X`, others+"/file", name+"/link"),
	})
	f.works(bash(name + "/own"))
	if err := f.box.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(name); err == nil || f.read(others+"/file") != canary {
		t.Error("the session must remove what it made in /tmp, and nothing else")
	}
}

func TestChangesAreReportedFirst(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		var mu sync.Mutex
		var seen []string
		commands := map[CommandID]bool{}
		f.open().box.Observe(func(c Change) error {
			mu.Lock()
			defer mu.Unlock()
			commands[c.Command] = true
			seen = append(seen, strings.ReplaceAll(fmt.Sprintf("%d %s %s %q", c.Op, c.Path, c.To, f.read(c.Path)), f.repo+"/", ""))
			if filepath.Base(c.Path) == "main.txt" {
				return fmt.Errorf("it cannot be kept: %w", unix.ENOSPC)
			}
			return nil
		})
		p := f.start(bash(`ln -s app via; echo a > via/../notes.txt; cat notes.txt > "$TMPDIR/t"; mv notes.txt via/moved
			(cd app && setsid rm moved); echo a > via/main.txt; echo a > ../shelf/book; true`))
		exit, err := p.Wait()
		want := []string{
			fmt.Sprint(broker.Make, ` via  ""`),
			fmt.Sprint(broker.Write, ` notes.txt  "plain\n"`), fmt.Sprint(broker.Rename, ` notes.txt app/moved "a\n"`),
			fmt.Sprint(broker.Remove, ` app/moved  "a\n"`), fmt.Sprint(broker.Write, ` app/main.txt  "plain\n"`),
		}
		mu.Lock()
		defer mu.Unlock()
		if err != nil || !slices.Equal(seen, want) || len(commands) != 1 || !commands[p.ID()] {
			t.Errorf("%v; commands %v did\n%q, want\n%q", err, commands, seen, want)
		}
		if f.read("app/main.txt") != "plain\n" || !strings.Contains(strings.Join(exit.Notes, ""), "cannot be kept") {
			t.Errorf("the refused change went on, or was not explained: %q", exit.Notes)
		}
		if !slices.Contains(exit.Denied, Denial{Path: f.base + "/shelf/book", Write: true}) {
			t.Errorf("the denials are %v", exit.Denied)
		}
	})
}

func TestWithoutABroker(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		f.options.noBroker = errors.New("taken")
		f.open().try(t, []bypass{
			twins("read", `cat X`, "../outside/file", "notes.txt"),
			twins("write", `echo a > X`, "../shelf/book", "new"),
			twins("secret", `grep -e plain -e 'TOKEN=[^d]' X`, ".env", "notes.txt").inFull(),
		})
		f.output(bash(`echo evil > .git/hooks/pre-commit`))
		if f.box.HasBroker() || !strings.Contains(f.box.backend.gaps()[0].What, "no broker (taken)") || f.read(".git/hooks/pre-commit") != "" {
			t.Errorf("the gaps are %v", f.box.backend.gaps())
		}
	})
}

// Docker's default filter lets a program without capabilities make none of these calls.
func TestInsideAContainersFilter(t *testing.T) {
	cmd := exec.Command(os.Args[0], "probe", "contained", "-test.v", "-test.run", "(CallsDo|Connections|OrdinaryWork).*/basic")
	if out, err := cmd.CombinedOutput(); err != nil || strings.Count(string(out), "\n--- PASS") != 3 {
		t.Errorf("%v:\n%s", err, out)
	}
}
