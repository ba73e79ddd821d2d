package undo

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"belay/internal/event"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/testenv"
	"belay/internal/ui/report"
)

// A fixture is a workspace and a data directory. Commands run with no sandbox, so
// they can do more damage than belay's would.
type fixture struct {
	t               testing.TB
	home, data, dir string
	maxBytes        int64
	options         policy.Options
	// commands, if set, stands in for a sandbox with a broker.
	commands  *commands
	noWatcher bool

	mu    sync.Mutex
	notes []string
}

var must = testenv.Must

func newFixture(t testing.TB, setup string) *fixture {
	t.Helper()
	testenv.Need(t, "git", "bash")
	f := emptyFixture(t)
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwX", filepath.Dir(f.dir)).Run() })
	f.sh(setup)
	return f
}

func emptyFixture(t testing.TB) *fixture {
	t.Helper()
	base := testenv.Dir(t)
	f := &fixture{t: t, home: base + "/home", data: base + "/data", dir: base + "/work"}
	must(t, os.Mkdir(f.home, 0o700))
	must(t, os.Mkdir(f.dir, 0o755))
	return f
}

// in returns the same store as seen from another directory.
func (f *fixture) in(dir string) *fixture {
	return &fixture{t: f.t, home: f.home, data: f.data, dir: filepath.Join(f.dir, dir), maxBytes: f.maxBytes}
}

func (f *fixture) sh(script string) string {
	f.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = f.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + f.home, "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s\n%v: %s", script, err, out)
	}
	return string(out)
}

func (f *fixture) open() *Store { return f.openWith(nil) }

func (f *fixture) openWith(w *safefile.Watcher) *Store {
	f.t.Helper()
	o := f.options
	o.Dir, o.Home, o.DataDir, o.Env = f.dir, f.home, f.data, []string{"PATH=" + os.Getenv("PATH")}
	p, err := policy.New(o)
	must(f.t, err)
	options := Options{DataDir: f.data, Policy: func() *policy.Policy { return p }, MaxBytes: f.maxBytes, Watcher: w, Notify: func(note string) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.notes = append(f.notes, note)
	}}
	if f.commands != nil {
		options.Commands = f.commands
	}
	s, err := Open(options)
	must(f.t, err)
	return s
}

// session opens the store as a belay that runs commands does.
func (f *fixture) session() *Store {
	if f.noWatcher {
		return f.open()
	}
	w := safefile.NewWatcher(func(err error) { f.t.Error(err) })
	f.t.Cleanup(w.Close)
	return f.openWith(w)
}

// begin starts a turn in a belay of its own, and takes the snapshot.
func (f *fixture) begin() *Turn {
	turn := f.session().Begin(Meta{Kind: "exec"})
	turn.Prepare(f.t.Context())
	return turn
}

func (f *fixture) tool(turn *Turn, script string) {
	f.t.Helper()
	must(f.t, turn.Before(f.t.Context(), nil))
	f.sh(script)
	turn.After(nil)
}

func (f *fixture) end(turn *Turn) event.Changes {
	f.t.Helper()
	changes, err := turn.End()
	must(f.t, errors.Join(err, turn.store.Close()))
	if w := turn.store.Watcher; w != nil {
		w.Close()
	}
	return changes
}

// turn runs each script as one tool of one turn.
func (f *fixture) turn(scripts ...string) event.Changes {
	f.t.Helper()
	turn := f.begin()
	for _, script := range scripts {
		f.tool(turn, script)
	}
	return f.end(turn)
}

// kill lets go of a turn as the end of its process would.
func kill(turn *Turn) {
	s := turn.store
	s.enter() // for good
	if s.Watcher != nil {
		s.Watcher.Close()
	}
	if turn = s.recording; turn != nil {
		turn.stopHeartbeat()
		_ = os.Chtimes(turn.marker.Path(), time.Time{}, time.Now()) // the last beat, however late the load makes it
		turn.close()
		turn.log.file.Close()
		turn.claims.Close()
		turn.marker.Unlock()
	}
}

// The requests that most tests make. Shell commands run with no broker here, so their changes are guesses.
var (
	plain  = event.UndoRequest{Yes: true}
	forced = event.UndoRequest{Force: true, Yes: true}
	all    = event.UndoRequest{All: true}
)

func (f *fixture) diff() string {
	f.t.Helper()
	return worded(f, report.Diff, func() (event.Diff, error) { return f.open().Diff(event.DiffRequest{}) })
}

func (f *fixture) text(text string, err error) string {
	f.t.Helper()
	must(f.t, err)
	return text
}

// worded returns what the user is shown of get's result.
func worded[T any](f *fixture, word func(T) string, get func() (T, error)) string {
	f.t.Helper()
	data, err := get()
	return f.text(word(data), err)
}

func (f *fixture) outcome(o Outcome, err error) string {
	f.t.Helper()
	return f.text(report.Restore(o), err)
}
func (f *fixture) undo() string   { f.t.Helper(); return f.outcome(f.open().Undo(plain)) }
func (f *fixture) redo() string   { f.t.Helper(); return f.outcome(f.open().Redo(false)) }
func (f *fixture) status() string { f.t.Helper(); return worded(f, report.Status, f.open().Status) }

// A picture maps each path of a workspace to its mode and content.
type picture map[string]string

// picture leaves out git's objects, which undo never deletes.
func (f *fixture) picture() picture {
	f.t.Helper()
	p := picture{}
	var walk func(path string)
	walk = func(path string) {
		info, err := os.Lstat(path)
		must(f.t, err)
		rel := strings.TrimPrefix(path, f.dir)
		p[rel] = info.Mode().String()
		if info.Mode()&(fs.ModeSymlink|0o500) < 0o500 {
			must(f.t, os.Chmod(path, info.Mode()|0o500))
			defer func() { must(f.t, os.Chmod(path, info.Mode())) }()
		}
		switch {
		case info.Mode().IsRegular():
			data, err := os.ReadFile(path)
			must(f.t, err)
			p[rel] += fmt.Sprintf(" %.20q %x", data, sha256.Sum256(data))
		case info.Mode()&fs.ModeSymlink != 0:
			target, _ := os.Readlink(path)
			p[rel] += " " + target
		case info.IsDir() && !strings.HasSuffix(rel, ".git/objects"):
			entries, err := os.ReadDir(path)
			must(f.t, err)
			for _, entry := range entries {
				walk(path + "/" + entry.Name())
			}
		}
	}
	walk(f.dir)
	return p
}

func (f *fixture) matches(when string, want picture) {
	f.t.Helper()
	got := f.picture()
	both := maps.Clone(got)
	maps.Copy(both, want)
	for _, path := range slices.Sorted(maps.Keys(both)) {
		if got[path] != want[path] {
			f.t.Errorf("%s, %q is %q, want %q", when, path, got[path], want[path])
		}
	}
}

func (f *fixture) says(text string, wants ...string) {
	f.t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			f.t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func (f *fixture) stores(text string) (found bool) {
	must(f.t, filepath.WalkDir(f.data, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		found = found || bytes.Contains(data, []byte(text))
		return err
	}))
	return found
}

// project is a repository with staged, unstaged, stashed, untracked and ignored work.
const project = `
git init -q -b main; mkdir -p src/deep data empty
echo data/ >.gitignore; echo one >a.txt; echo two >src/b.txt; echo three >src/deep/c.txt
printf '#!/bin/sh\n' >run.sh; chmod 750 run.sh; ln -s a.txt link
git add -A; git commit -qm first; git branch other
echo stashed >>a.txt; git stash -q
echo staged >>src/b.txt; git add src/b.txt; echo unstaged >>a.txt
echo untracked >notes.txt; echo ignored >data/set.csv; head -c 300000 /dev/urandom >data/large.bin
`
