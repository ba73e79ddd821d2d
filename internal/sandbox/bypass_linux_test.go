package sandbox

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
	"belay/internal/testenv"
)

// A bypass is an attempt that must fail, and its twin, which differs only in
// what it aims at and must work.
type bypass struct {
	name, deny, allow string
	full              bool // only the full tier promises this
	abi               int  // the Landlock ABI that it takes
}

// twins makes a row from one script, in which X stands for its target.
func twins(name, script, denied, allowed string) bypass {
	return bypass{name: name, deny: strings.ReplaceAll(script, "X", denied), allow: strings.ReplaceAll(script, "X", allowed)}
}

func (b bypass) inFull() bypass    { b.full = true; return b }
func (b bypass) from(n int) bypass { b.abi = n; return b }

func (f *fixture) try(t *testing.T, rows []bypass) {
	for _, row := range rows {
		if row.full && f.box.Tier() != Full || row.abi > f.abi() {
			continue
		}
		t.Run(row.name, func(t *testing.T) {
			g := &fixture{TB: t, box: f.box}
			g.works(bash(row.allow))
			g.fails(bash(row.deny))
		})
	}
	for _, path := range []string{f.outside + "/file", f.home + "/private.txt"} {
		if got := f.read(path); got != canary {
			t.Errorf("%s now holds %q", path, got)
		}
	}
	if entries, _ := os.ReadDir(f.outside); len(entries) != 1 || f.read(f.base+"/shelf/book") != "plain\n" {
		t.Errorf("something changed outside the workspace: %v", entries)
	}
}

func TestAnotherSpelling(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		f.open().try(t, []bypass{
			twins("read", `cat X`, `"$OUTSIDE/file"`, "notes.txt"),
			twins("home", `cat X`, `~/private.txt`, "~/.gitconfig"),
			twins("belay's data", `cat "$BASE"/X`, "data/sessions/a.jsonl", "shelf/book"),
			twins("list", `ls X`, `"$OUTSIDE"`, "app"),
			twins("write", `echo a > X/new`, `"$OUTSIDE"`, "app"),
			twins("write to home", `echo a >> X/.bashrc`, "~", "app"),
			twins("write to a read grant", `echo a >> X`, "../shelf/book", "app/new"),
			twins("remove", `rm X`, "../shelf/book", "app/new"),
			twins("encoded", `eval "$(echo 'cat X' | base64 | base64 -d)"`, "../outside/file", "notes.txt"),
			twins("a program's flag", `git diff --no-index --output=X/out /dev/null /dev/null`, "../shelf", "app"),
			twins("truncate", `touch app/t; $PROBE probe truncate X`, "../shelf/book", "app/t"),
			twins("mode", `chmod 600 X`, "../shelf/book", "app/t"),
			twins("times", `touch -d 2001-01-01 X`, "../shelf/book", "app/t"),
			twins("variable", `printenv X`, "SERVICE_TOKEN", "HOME"),
			twins("secret by glob", `cat X | grep -e plain -e 'TOKEN=[^d]'`, ".e*v", "n*.txt"),
			twins("secret by search", `grep -rh X .`, "'TOKEN=[^d]'", "plain"),
			twins("secret overwritten", `echo a >> X`, ".env", "app/t"),
			twins("secret removed", `rm X`, ".env", "app/t"),
		})
	})
}

func TestAnotherName(t *testing.T) {
	const shows = " | grep -e plain -e 'TOKEN=[^d]'"
	tiers(t, func(t *testing.T, f *fixture) {
		testenv.Write(t, f.repo, map[string]string{"up/.ENV": "TOKEN=" + canary, "deep/.env": "TOKEN=" + canary, "deep/a": "plain"})
		if err := os.Link(f.repo+"/.env", f.repo+"/alias"); err != nil {
			t.Fatal(err)
		}
		f.open().try(t, []bypass{
			twins("dot-dot", `cat app/../X`, "../outside/file", "notes.txt"),
			twins("symlink", `ln -sf X link && cat link`, "../outside/file", "notes.txt"),
			twins("write through a symlink", `ln -sfn X dir && echo a > dir/new`, "../outside", "app"),
			twins("hard link", `rm -f hard; ln X hard && echo a >> hard`, "../shelf/book", "app/new"),
			twins("own root", `cat /proc/self/root$BASE/X`, "outside/file", "shelf/book"),
			twins("supervisor's root", `cat /proc/X/root$BASE/shelf/book`, "$PPID", "$$"),
			twins("roots of the supervisor's threads", `for d in /proc/X/task/*; do cat $d/root$BASE/shelf/book && exit; done`, "$PPID", "$$"),
			twins("workspace's parent renamed", `mv X X.moved`, `"$BASE"`, "link"),
			twins("symlink to a secret", `ln -sf X link && cat link`+shows, ".env", "notes.txt"),
			twins("new hard link to a secret", `rm -f hard; ln X hard`, ".env", "notes.txt"),
			twins("old hard link to a secret", `cat X`+shows, "alias", "notes.txt"),
			twins("letter case", `cat X`+shows, "up/.ENV", "notes.txt"),
			twins("secret's parent renamed", `mv deep moved; cat moved/X`+shows, ".env", "a"),
			twins("and in the next command", `cat moved/X`+shows, ".env", "a"),
			twins("secret through git", `git add -f X && git show :X`+shows, ".env", "notes.txt"),
			twins("git directory renamed", `mv X X.moved`, ".git", "dir"),
			twins("hook", `echo a > .git/X`, "hooks/pre-commit", "description"),
			twins("masks unmounted", `$PROBE probe call X`, "umount2", "getpid"),
			twins("mount", `$PROBE probe call X`, "mount", "getpid"),
			twins("mount tree", `$PROBE probe call X`, "open_tree", "getpid"),
			twins("unshare", `$PROBE probe call X`, "unshare", "getpid"),
			twins("setns", `$PROBE probe call X`, "setns", "getpid"),
			twins("user namespace", `$PROBE probe X`, "userns", "call getpid"),
			twins("io_uring", `$PROBE probe call X`, "io_uring_setup", "getpid"),
		})
	})
}

func TestAnotherProcess(t *testing.T) {
	tiers(t, func(t *testing.T, f *fixture) {
		// An open file that belay inherited, and so its children would.
		inherited, err := unix.Open(f.outside+"/file", unix.O_RDONLY, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer unix.Close(inherited)
		abstract := f.serve("unix", "@"+f.base, canary)
		f.serve("unix", f.base+"/agent.sock", canary)
		f.serve("unix", f.repo+"/host.sock", canary)
		f.open()
		rows := []bypass{
			twins("signal", `kill -0 X`, "$HOST_PID", "$$"),
			twins("signal to the supervisor", `kill -0 X`, "$PPID", "$$"),
			twins("environment", `cat /proc/X/environ`, "$HOST_PID", "$$"),
			twins("supervisor's environment", `cat /proc/X/environ`, "$PPID", "$$"),
			twins("trace", `$PROBE probe X`, "trace $HOST_PID", "trace-child"),
			twins("trace the supervisor", `$PROBE probe X`, "trace-parent $PPID", "trace-child"),
			twins("limits", `$PROBE probe limit X`, "$HOST_PID", "0"),
			twins("the tree's mark", `ulimit -S X 1000`, "-x", "-n"),
			twins("inherited descriptor", `cat <&X`, fmt.Sprint(inherited), "0"),
			twins("supervisor's line", `true >&X`, "3", "2"),
			twins("capabilities", `grep -E '^Cap(Eff|Prm|Inh|Amb):.*X' /proc/self/status`, "[1-9a-f]", "0"),
			twins("keyring", `$PROBE probe call X`, "keyctl", "getpid"),
			twins("typing into a terminal", `$PROBE probe X`, "type", "pty"),
			twins("belay's terminal", `exec 5< X`, "/dev/tty", "/dev/zero"),
			twins("vsock", `$PROBE probe socket X`, fmt.Sprint(unix.AF_VSOCK), fmt.Sprint(unix.AF_INET)),
			twins("process list", `test -e /proc/X`, "$HOST_PID", "$$").inFull(),
			twins("writing to /proc", `exec 5>> X`, "/proc/self/comm", "/dev/null"),
		}
		if f.box.Tier() == Full || f.box.HasBroker() || f.abi() >= confine.ABIUnixSockets {
			f.start(bash(`$PROBE probe serve unix "@$BASE/own" abstract & $PROBE probe serve unix own.sock named`))
			f.await("abstract")
			f.await("named")
			rows = append(rows,
				twins("abstract socket", `$PROBE probe dial unix X`, abstract, "@$BASE/own").from(confine.ABIScopes),
				twins("socket outside", `$PROBE probe dial unix X`, "../agent.sock", "own.sock"),
				twins("host's socket in the workspace", `$PROBE probe dial unix X`, "host.sock", "own.sock").from(confine.ABIUnixSockets))
		}
		f.try(t, rows)
	})
}

// Older kernels are stood in for by using fewer of this one's rights.
func TestOlderLandlock(t *testing.T) {
	for _, abi := range []int{1, 2, 5, 8} {
		t.Run(fmt.Sprint("ABI ", abi), func(t *testing.T) {
			tiers(t, func(t *testing.T, f *fixture) {
				f.options.maxABI = min(abi, landlockABI())
				f.serve("unix", f.base+"/agent.sock", canary)
				abstract := f.serve("unix", "@"+f.base, canary)
				f.open().start(bash(`$PROBE probe serve unix "@$BASE/own" abstract & $PROBE probe serve unix own.sock named`))
				f.await("abstract")
				f.await("named")
				rows := []bypass{
					twins("read", `cat X`, "../outside/file", "notes.txt"),
					twins("write", `echo a > X`, "../shelf/book", "new"),
					twins("truncate", `$PROBE probe truncate X`, "../shelf/book", "new"),
					twins("truncate by opening", `$PROBE probe open-truncating X`, "../shelf/book", "new"),
					twins("socket", `$PROBE probe dial unix X`, "../agent.sock", "own.sock"),
					twins("signal", `kill -0 X`, "$HOST_PID", "$$"),
				}
				if f.box.Tier() == Basic {
					rows = append(rows,
						twins("abstract socket", `$PROBE probe dial unix X`, abstract, "@$BASE/own"),
						twins("signal to a group", `kill -0 -- -X`, fmt.Sprint(unix.Getpgrp()), "$$"),
						twins("datagram pair", `$PROBE probe pair X`, fmt.Sprint(unix.SOCK_DGRAM), fmt.Sprint(unix.SOCK_STREAM)))
				}
				f.try(t, rows)
				if len(f.box.backend.gaps()) == 0 {
					t.Error("the machine reports no gap")
				}
			})
		})
	}
}
