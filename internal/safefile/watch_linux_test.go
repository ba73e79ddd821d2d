package safefile

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"belay/internal/testenv"
)

func watching(t testing.TB) (*Watcher, string) {
	t.Helper()
	w := NewWatcher(func(err error) { t.Error(err) })
	t.Cleanup(func() { w.Close() })
	dir := t.TempDir()
	testenv.Must(t, w.Add(dir))
	return w, dir
}

func TestDrainSeesAllThatCameBefore(t *testing.T) {
	w, dir := watching(t)
	a, b, sub := filepath.Join(dir, "a"), filepath.Join(dir, "b\n"), filepath.Join(dir, "sub")
	testenv.Must(t, os.WriteFile(a, []byte("x"), 0o600))
	testenv.Must(t, os.Rename(a, b))
	testenv.Must(t, os.Mkdir(sub, 0o700))
	want := []Event{
		{Path: a, Created: true}, {Path: a, Written: true}, {Path: a, Closed: true}, {Path: a, Removed: true},
		{Path: b, Created: true}, {Path: sub, Dir: true, Created: true},
	}
	if got, overflow := w.Drain(); overflow || !slices.Equal(got, want) {
		t.Errorf("got %v, overflow %v; want %v", got, overflow, want)
	}
	if got, overflow := w.Drain(); overflow || got != nil {
		t.Errorf("second drain: %v, overflow %v", got, overflow)
	}
}

func TestAddFollowsARenameAndNoLink(t *testing.T) {
	w, dir := watching(t)
	from, to := filepath.Join(dir, "from"), filepath.Join(dir, "to")
	testenv.Must(t, os.Mkdir(from, 0o700))
	testenv.Must(t, w.Add(from))
	testenv.Must(t, os.Rename(from, to))
	testenv.Must(t, w.Add(to))
	testenv.Must(t, os.Symlink(to, filepath.Join(to, "link")))
	if got, _ := w.Drain(); !slices.Contains(got, Event{Path: filepath.Join(to, "link"), Created: true}) {
		t.Errorf("no event under the new name: %v", got)
	}
	if w.Add(filepath.Join(to, "link")) == nil {
		t.Error("watched through a link")
	}
}

func TestOverflowIsReported(t *testing.T) {
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	testenv.Must(t, err)
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	testenv.Must(t, err)
	w, dir := watching(t)
	names := []string{filepath.Join(dir, "a"), filepath.Join(dir, "b")}
	for _, name := range names {
		testenv.Must(t, os.WriteFile(name, nil, 0o600))
	}
	for i := range limit {
		testenv.Must(t, os.Chmod(names[i%2], 0o600))
	}
	if _, overflow := w.Drain(); !overflow {
		t.Error("no overflow")
	}
}

func TestWait(t *testing.T) {
	w, dir := watching(t)
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if err := w.Wait(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	done := make(chan error)
	go func() { done <- w.Wait(t.Context()) }()
	testenv.Must(t, os.Mkdir(filepath.Join(dir, "sub"), 0o700))
	testenv.Must(t, <-done)
	w.Drain()
	go func() { done <- w.Wait(t.Context()) }()
	w.Close()
	if err := <-done; !errors.Is(err, fs.ErrClosed) {
		t.Errorf("closed: %v", err)
	}
}

func TestAStoppedWatcherAsksForAWalk(t *testing.T) {
	w, dir := watching(t)
	if _, overflow := w.Drain(); overflow || !w.Active() {
		t.Error("a new watcher asks for a walk")
	}
	w.Close()
	testenv.Must(t, w.Add(dir))
	if _, overflow := w.Drain(); !overflow || w.Active() {
		t.Error("a stopped watcher claims that nothing changed")
	}
}

type causes []Cause

func (c *causes) Saw(_ Event, cause Cause) { *c = append(*c, cause) }
func (c *causes) Missed()                  { *c = nil }

func TestAFollowerTakesNothingFromDrain(t *testing.T) {
	w, dir := watching(t)
	var got causes
	w.Follow(&got)
	done := make(chan error)
	go func() { done <- w.Wait(t.Context()) }()
	testenv.Must(t, os.WriteFile(dir+"/a", []byte("x"), 0o600))
	testenv.Must(t, os.Remove(dir+"/a"))
	w.Poll()
	if want := (causes{Made, Touched, Closed, Moved}); !slices.Equal(got, want) {
		t.Errorf("the follower saw %v, want %v", got, want)
	}
	testenv.Must(t, <-done)
	testenv.Must(t, w.Wait(t.Context()))
	if events, overflow := w.Drain(); len(events) != 4 || overflow {
		t.Errorf("drained %v, overflow %v", events, overflow)
	}
}
