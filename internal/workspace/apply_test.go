package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"belay/internal/testenv"
)

// tree describes everything below dir, one entry a line.
func tree(t testing.TB, dir string) string {
	t.Helper()
	var b strings.Builder
	must(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		info, err := e.Info()
		if err != nil {
			return err
		}
		if to, err := os.Readlink(path); err == nil {
			fmt.Fprintf(&b, "%s -> %s\n", path[len(dir)+1:], to)
			return nil
		}
		data, _ := os.ReadFile(path)
		fmt.Fprintf(&b, "%s %o %s\n", path[len(dir)+1:], info.Mode().Perm(), data)
		return nil
	}))
	return b.String()
}

func TestMain(m *testing.M) {
	syscall.Umask(0o022)
	os.Exit(m.Run())
}

const (
	beforePatch = "a 755 #!old\ngone 644 gone\nlink -> a\nz 644 old\n"
	afterPatch  = "a 755 new\nnew 755 \nnew/dir 755 \nnew/dir/b 644 new\nz 644 new\n"
)

func patchBase(t *testing.T) (*Workspace, string) {
	w, base := newWorkspace(t, map[string]string{"ws/a": "#!old", "ws/gone": "gone", "ws/z": "old"})
	must(t, os.Symlink("a", base+"/ws/link"))
	return w, base
}

func patch(t *testing.T, w *Workspace) (changes []Change) {
	for _, name := range []string{"a", "gone", "new/dir/b", "link", "z"} {
		remove, resolve := name == "gone" || name == "link", w.ForWrite
		if remove {
			resolve = w.ForDelete
		}
		p, err := resolve(name)
		must(t, err)
		before, err := w.Load(p)
		must(t, err)
		changes = append(changes, Change{Path: p, Before: before, Data: []byte("new"), Delete: remove})
	}
	return changes
}

func wantTree(t *testing.T, base, want string) {
	t.Helper()
	if got := tree(t, base+"/ws"); got != want {
		t.Errorf("the tree is:\n%swant:\n%s", got, want)
	}
	if left, _ := filepath.Glob(base + "/data/intents/*/*"); len(left) > 0 {
		t.Errorf("intents are left: %v", left)
	}
}

func TestFailureAtAnyStepChangesNothing(t *testing.T) {
	for at := 1; ; at++ {
		w, base := patchBase(t)
		n := 0
		w.afterStep = func(string) error {
			if n++; n == at {
				return syscall.ENOSPC
			}
			return nil
		}
		err := w.Apply(patch(t, w))
		if n < at {
			must(t, err)
			wantTree(t, base, afterPatch)
			return
		}
		if !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "nothing was changed") {
			t.Errorf("step %d: %v", at, err)
		}
		wantTree(t, base, beforePatch)
	}
}

// killed runs TestChild, which kills itself at its nth step, and reports whether it got so far.
func killed(t *testing.T, base, action string, n int) bool {
	t.Helper()
	cmd := exec.Command(os.Args[0], "-test.run=^TestChild$")
	cmd.Env = append(os.Environ(), "CHILD_BASE="+base, "CHILD_ACTION="+action, "CHILD_STEP="+strconv.Itoa(n))
	out, err := cmd.CombinedOutput()
	if err != nil && cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Fatalf("%v: %s", err, out)
	}
	return err != nil
}

// TestChild is the other process of the tests in this file.
func TestChild(t *testing.T) {
	base := os.Getenv("CHILD_BASE")
	if base == "" {
		return
	}
	w := openAt(t, base)
	left, _ := strconv.Atoi(os.Getenv("CHILD_STEP"))
	w.afterStep = func(string) error {
		if left--; left == 0 {
			must(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
			select {}
		}
		return nil
	}
	switch os.Getenv("CHILD_ACTION") {
	case "patch":
		must(t, w.Apply(patch(t, w)))
	case "recover":
		_, err := w.Recover()
		must(t, err)
	case "overflow":
		// The kernel cuts a write short at this limit as it does on a full disk.
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 16, Max: 1 << 16}))
		changes := patch(t, w)
		changes[len(changes)-1].Data = make([]byte, 1<<20)
		if err := w.Apply(changes); !errors.Is(err, syscall.EFBIG) {
			t.Fatalf("got %v", err)
		}
	}
}

// The steps of the patch: the record, three files staged, five renames.
const patchSteps = 9

func TestKillAtAnyStepIsAllOrNone(t *testing.T) {
	for at := 1; at <= patchSteps; at++ {
		w, base := patchBase(t)
		if !killed(t, base, "patch", at) {
			t.Fatalf("there is no step %d", at)
		}
		// Recovery is cut off too, after one more file each time.
		for killed(t, base, "recover", 2) {
			continue
		}
		_, err := w.Recover()
		must(t, err)
		if at == patchSteps {
			wantTree(t, base, afterPatch)
		} else {
			wantTree(t, base, beforePatch)
		}
	}
}

func TestShortWriteLeavesNothing(t *testing.T) {
	_, base := patchBase(t)
	killed(t, base, "overflow", 0)
	wantTree(t, base, beforePatch)
}

func TestRecoverKeepsAPersonsChange(t *testing.T) {
	w, base := patchBase(t)
	killed(t, base, "patch", patchSteps-1)
	must(t, os.WriteFile(base+"/ws/a", []byte("mine"), 0))
	notes, err := w.Recover()
	must(t, err)
	if len(notes) != 1 || !strings.Contains(notes[0], "left alone: a.") {
		t.Errorf("notes: %q", notes)
	}
	wantTree(t, base, strings.Replace(beforePatch, "#!old", "mine", 1))
}

func TestRecoverLeavesALiveIntentAlone(t *testing.T) {
	w, base := patchBase(t)
	w.afterStep = func(string) error {
		if notes, err := openAt(t, base).Recover(); len(notes) > 0 || err != nil {
			t.Errorf("got %q, %v", notes, err)
		}
		return nil
	}
	must(t, w.Apply(patch(t, w)))
	wantTree(t, base, afterPatch)
}

func TestStoredIntents(t *testing.T) {
	fixture, err := os.ReadFile("testdata/intent-v1.json")
	must(t, err)
	for name, c := range map[string]struct{ record, a string }{
		"version 1": {string(fixture), "old"},
		"torn":      {string(fixture[:len(fixture)/2]), "new"},
		"later":     {`{"version":2}`, "new"},
	} {
		w, base := newWorkspace(t, map[string]string{"ws/a": "new", "ws/b": "old"})
		testenv.Write(t, w.intentDir(), map[string]string{"1.json": strings.ReplaceAll(c.record, "/BASE", base)})
		if _, err := w.Recover(); (err != nil) != (name == "later") {
			t.Errorf("%s: %v", name, err)
		}
		if got := tree(t, base+"/ws"); got != "a 644 "+c.a+"\nb 644 old\n" {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestOwnerIsKeptAndReadOnlyFileRefused(t *testing.T) {
	w, base := newWorkspace(t, map[string]string{"ws/a": "old"})
	must(t, os.Chmod(base+"/ws/a", 0o444))
	if os.Geteuid() != 0 {
		if err := write(w, "a", "new"); err == nil || !strings.Contains(err.Error(), "read-only") {
			t.Errorf("got %v", err)
		}
		wantTree(t, base, "a 444 old\n")
		return
	}
	if err := os.Chown(base+"/ws/a", 1234, 5678); err != nil {
		testenv.Skip(t, "this root cannot give a file away")
	}
	must(t, write(w, "a", "new"))
	wantTree(t, base, "a 444 new\n")
	info, err := os.Stat(base + "/ws/a")
	must(t, err)
	if st := info.Sys().(*syscall.Stat_t); st.Uid != 1234 || st.Gid != 5678 {
		t.Errorf("the owner is %d:%d", st.Uid, st.Gid)
	}
}
