package undo

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"belay/e2e/harness"
	"belay/internal/llm/script"
	"belay/internal/safefile"
	"belay/internal/testenv"
)

const (
	lanes       = 4
	killsInRuns = 35 // in each lane
	killsInUndo = 20
	patched     = 8
)

// Each lane first aims a kill at every one of these, so that none is left to chance.
var (
	runPlaces  = []string{"write", "patch", "shell", "intents", "checkpoints", "sessions"}
	undoPlaces = []string{"patch", "shell"}
)

// A lane is one workspace in which belay is killed again and again. A kill comes
// after a seeded number of file system events, so the kills fall where belay writes.
type lane struct {
	*harness.Env
	t             *testing.T
	random        *rand.Rand
	before, after map[string]string
	hit           func(place string)
}

func TestKilledAnywhere(t *testing.T) {
	var mu sync.Mutex
	places, total := map[string]int{}, 0
	// The lanes mostly wait for the disk, so more of them run than there are cores.
	var wg sync.WaitGroup
	for seed := range uint64(lanes) {
		wg.Go(func() {
			t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
				l := newLane(t, seed)
				l.hit = func(place string) {
					mu.Lock()
					defer mu.Unlock()
					places[place]++
					total++
				}
				l.killRuns()
				l.killUndos()
			})
		})
	}
	wg.Wait()
	t.Logf("%d kills, by the last place written: %v", total, places)
}

func newLane(t *testing.T, seed uint64) *lane {
	l := &lane{Env: harness.New(t), t: t, random: rand.New(rand.NewPCG(seed, 0))}
	text := func(word string, lines int) string { return strings.Repeat(word+"\n", lines) }
	l.before = map[string]string{"write/large": text("old", 70_000), "shell/moved": "moved\n"}
	l.after = map[string]string{"write/large": text("new", 70_000), "shell/renamed": "moved\n"}
	var edits []any
	for i := range patched {
		name := fmt.Sprint("patch/", i)
		l.before[name], l.after[name] = text("same", 500)+"old\n", text("same", 500)+"new\n"
		l.before[fmt.Sprint("shell/removed", i)] = text("data", i)
		edits = append(edits, map[string]any{"file_path": name, "old_string": "old", "new_string": "new"})
	}
	l.Write(l.before)
	l.Model.Next = func(r script.Request) script.Step {
		if !strings.HasSuffix(strings.TrimSpace(r.Input), "wreck it") {
			return script.Step{Text: "Done."}
		}
		return script.Step{Calls: []script.Call{
			{Name: "Edit", Args: map[string]any{"file_path": "write/large", "old_string": "old", "new_string": "new", "replace_all": true}},
			{Name: "Patch", Args: map[string]any{"edits": edits}},
			{Name: "Bash", Args: map[string]any{"command": "setsid sleep 600 & rm shell/removed*; mv shell/moved shell/renamed"}},
		}}
	}
	return l
}

// files leaves out the temporary files that a kill may leave until the next start.
func (l *lane) files(withTemporary bool) map[string]string {
	files := map[string]string{}
	for _, dir := range []string{"write", "patch", "shell"} {
		entries, err := os.ReadDir(l.Path(dir))
		must(l.t, err)
		for _, entry := range entries {
			if withTemporary || !strings.HasPrefix(entry.Name(), ".belay-") {
				files[dir+"/"+entry.Name()] = l.Read(dir + "/" + entry.Name())
			}
		}
	}
	return files
}

func (l *lane) is(want map[string]string) bool { return maps.Equal(l.files(true), want) }

func (l *lane) require(when string, want map[string]string) {
	l.t.Helper()
	if !l.is(want) {
		l.t.Fatalf("%s, the files are %.12q\n%s", when, l.files(true), l.Run("status"))
	}
}

// A moment is when to kill: at the first event in a place, or after a number of events.
type moment struct {
	place  string
	events int
}

func (l *lane) moment(kills int, places []string, span int) moment {
	if kills < len(places) {
		return moment{place: places[kills]}
	}
	return moment{events: 1 + l.random.IntN(span)}
}

// watched runs belay, and kills it at that moment; the zero moment never comes. It
// returns the number of events, and whether the kill came in time.
func (l *lane) watched(at moment, args ...string) (events int, killed bool) {
	w := safefile.NewWatcher(func(err error) { l.t.Error(err) })
	defer w.Close()
	for _, dir := range []string{l.Data, l.Path("write"), l.Path("patch"), l.Path("shell")} {
		must(l.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				return w.Add(path)
			}
			return err
		}))
	}
	p := l.Start(l.Command(args...))
	ctx, stop := context.WithCancel(l.t.Context())
	var place string
	var wg sync.WaitGroup
	wg.Go(func() {
		for due := false; !due && w.Wait(ctx) == nil; {
			drained, _ := w.Drain()
			for _, e := range drained {
				rest := strings.TrimPrefix(strings.TrimPrefix(e.Path, l.Data+"/"), l.Repo+"/")
				place, _, _ = strings.Cut(rest, "/")
				events++
				if due = events == at.events || place == at.place; due {
					break
				}
			}
		}
		_ = p.Cmd.Process.Kill() // it may have finished
	})
	res := p.Wait()
	stop()
	wg.Wait()
	if killed = res.Code < 0; !killed {
		res.Want(0)
		return events, false
	}
	l.hit(args[0] + " " + place)
	testenv.Eventually(l.t, "the end of every process", func() bool { return !l.anyProcess() })
	for name, text := range l.files(false) {
		if was, ok := l.before[name]; (!ok || text != was) && text != l.after[name] {
			l.t.Fatalf("after a kill at %d events, %s is neither old nor new: %d bytes", events, name, len(text))
		}
	}
	return events, true
}

func (l *lane) anyProcess() bool {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if environ, _ := os.ReadFile(path); bytes.Contains(environ, []byte("HOME="+l.Home+"\x00")) {
			return true
		}
	}
	return false
}

func (l *lane) notStuck(tries, kills int) {
	if tries-kills > 200 {
		l.t.Fatalf("only %d of %d kills came in time", kills, tries)
	}
}

func (l *lane) killRuns() {
	var span int
	for range 2 { // the first run makes the directories that the second is watched in
		span, _ = l.watched(moment{}, "run", "wreck it")
		l.require("after a whole run", l.after)
		l.Run("undo").Want(0)
	}
	for i, kills := 0, 0; kills < killsInRuns; i++ {
		l.notStuck(i, kills)
		point := l.moment(kills, runPlaces, span)
		if _, killed := l.watched(point, "run", "wreck it"); killed {
			kills++
		}
		l.Run("run", "--continue", "go on").Want(0, "Done.")
		changed := 0
		for name, text := range l.files(true) {
			if strings.HasPrefix(name, "patch/") && text != l.before[name] {
				changed++
			}
		}
		if changed != 0 && changed != patched {
			l.t.Fatalf("after a kill at %+v, the patch reached %d of %d files", point, changed, patched)
		}
		if !l.is(l.before) {
			l.Run("undo").Want(0)
		}
		l.require(fmt.Sprintf("after a kill at %+v and undo", point), l.before)
	}
}

func (l *lane) killUndos() {
	l.Run("run", "wreck it").Want(0)
	span, _ := l.watched(moment{}, "undo")
	moves := []struct {
		command string
		want    map[string]string
	}{{"redo", l.after}, {"undo", l.before}}
	for i, kills := 0, 0; kills < killsInUndo; i++ {
		l.notStuck(i, kills)
		move, point := moves[i%2], l.moment(kills, undoPlaces, span)
		if _, killed := l.watched(point, move.command); killed {
			kills++
		}
		// The next start finishes what was begun, so the work is all done or none of it is.
		if l.Run("log").Want(0); l.is(moves[(i+1)%2].want) {
			l.Run(move.command).Want(0)
		}
		l.require(fmt.Sprintf("after a kill of %s at %+v", move.command, point), move.want)
	}
}
