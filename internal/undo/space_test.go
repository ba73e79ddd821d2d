package undo

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

func random(path string, kib int) string {
	return fmt.Sprintf("head -c %d /dev/urandom >%s; ", kib<<10, path)
}

func (f *fixture) holdsCap() {
	f.t.Helper()
	if used := measure(storeDir(f.data)); used > f.maxBytes {
		f.t.Errorf("the store has %d bytes, over its cap of %d", used, f.maxBytes)
	}
}

func TestContentIsStoredOnce(t *testing.T) {
	f := newFixture(t, random("large", 1024)+random("small", 200)+"mkdir ../other; cp large ../other")
	f.turn("cp large large2; cp small small2")
	f.turn("touch large small", "mv small small3")
	f.in("../other").turn("rm large")
	if used := measure(f.data); used > 1400<<10 {
		t.Errorf("the store has %d KiB", used>>10)
	}
	must(t, Forget(f.data, f.dir))
	f.in("../other").undo()
	must(t, Forget(f.data, f.in("../other").dir))
	if used := measure(f.data); used > 64<<10 {
		t.Errorf("%d KiB are left", used>>10)
	}
}

func TestTheOldestTurnsGoFirst(t *testing.T) {
	for _, kib := range []int{200, 400} { // packed, and loose
		f := newFixture(t, "")
		f.maxBytes = int64(5*kib) << 10
		var pictures []picture
		for range 8 {
			pictures = append(pictures, f.picture())
			f.turn(random("file", kib))
			f.holdsCap()
		}
		undone := 0
		for ; ; undone++ {
			if _, err := f.open().Undo(plain); errors.Is(err, ErrNothingToUndo) {
				break
			}
			f.matches("after undo", pictures[7-undone])
			f.holdsCap()
		}
		if undone < 2 || undone > 4 {
			t.Errorf("%d turns of %d KiB could be undone", undone, kib)
		}
	}
}

func TestTheCapHoldsAcrossWorkspaces(t *testing.T) {
	f := newFixture(t, "mkdir a b c d")
	f.maxBytes = 2 << 20
	for _, dir := range []string{"a", "b", "c", "d"} {
		f.in(dir).sh(random("large", 600) + random("small", 200))
		f.in(dir).turn("rm large small")
		f.holdsCap()
	}
	if _, err := f.in("a").open().Undo(plain); !errors.Is(err, ErrNothingToUndo) || !strings.Contains(err.Error(), "dropped to make room") {
		t.Errorf("the oldest workspace: %v", err)
	}
	f.in("c").undo()
	f.in("d").undo()
	f.sh("test -s c/large; test -s d/small")
}

func TestARunningTurnLosesNothingToAnother(t *testing.T) {
	f := newFixture(t, "mkdir a b; "+random("a/file", 1200)+random("b/file", 1300))
	f.maxBytes = 2 << 20
	a := f.in("a")
	turn := a.begin()
	a.tool(turn, "rm file")
	f.in("b").turn("touch new")
	f.says(f.in("b").status(), "file (no room")
	a.end(turn)
	f.holdsCap()
	a.undo()
	a.sh("test -s file")
}

func TestAHugeDataDirectory(t *testing.T) {
	f := newFixture(t, "mkdir data; for i in {1..12}; do "+random("data/$i", 300)+"done; echo 0 >n")
	f.maxBytes = 2 << 20
	for i := range 3 {
		f.turn(fmt.Sprintf("echo %d >n", i+1))
		f.holdsCap()
	}
	f.says(f.status(), "Not covered: data/", "no room under limits.checkpoint_bytes")
	before := f.picture()
	f.turn("mv data moved")
	f.undo()
	f.matches("after undo", before)
	for range 3 {
		f.undo()
	}
	f.sh("grep 0 n")

	f.maxBytes = 1 << 20
	f.turn("echo 1 >n")
	f.holdsCap()
	f.undo()
}

func TestManyBelaysShareOneStore(t *testing.T) {
	f := newFixture(t, random("same", 300)+"for i in {0..7}; do mkdir $i; cp same $i; done")
	var wg sync.WaitGroup
	for i := range 8 {
		w := f.in(fmt.Sprint(i))
		wg.Go(func() {
			before := w.picture()
			w.turn("rm same; "+random("own", 300), random("small", 1))
			w.undo()
			w.matches("after undo", before)
		})
	}
	wg.Wait()
}

func TestTwoTurnsInOneWorkspace(t *testing.T) {
	f := newFixture(t, "echo old | tee a b")
	one := f.begin()
	two := f.begin()
	f.tool(one, "echo one >a")
	f.tool(two, "echo two >b")
	f.end(one)
	f.end(two)
	f.undo()
	f.sh("grep one a; grep old b")
	f.undo()
	f.sh("grep old a")
}

func TestAKillBesideAnotherTurn(t *testing.T) {
	f := newFixture(t, "touch a b")
	one := f.begin()
	must(t, one.Before(t.Context(), nil))
	f.sh("rm a")
	two := f.begin()
	must(t, two.Before(t.Context(), nil))
	f.sh("rm b")
	f.turn("true")
	kill(one)
	kill(two)
	f.undo()
	f.sh("test -e b; test ! -e a")
	f.undo()
	f.sh("test -e a")
}

func TestALargeSnapshotShowsProgress(t *testing.T) {
	f := newFixture(t, "touch first")
	f.turn("true")
	if len(f.notes) > 0 {
		t.Errorf("notes for a small snapshot: %q", f.notes)
	}
	for i := range 10_000 {
		must(t, os.Link(f.dir+"/first", fmt.Sprint(f.dir, "/", i)))
	}
	f.turn("true")
	f.says(strings.Join(f.notes, "\n"), "snapshot at 0 of 10001 files", "done")
}

func TestASmallProjectOutlivesALargeOnesHistory(t *testing.T) {
	f := newFixture(t, "mkdir small large; echo thesis >small/t")
	f.maxBytes = 2 << 20
	f.in("small").turn("rm t")
	large := f.in("large")
	for range 8 {
		large.turn(random("out", 400))
	}
	f.holdsCap()
	f.says(strings.Join(large.notes, "\n"), "large can no longer be undone")
	f.says(large.status(), "dropped to make room")
	f.in("small").undo()
	f.sh("grep thesis small/t")
}

func TestVersionsOfALargeFileShareTheirChunks(t *testing.T) {
	f := newFixture(t, random("file", 2048))
	var pictures []picture
	for i := range 6 {
		pictures = append(pictures, f.picture())
		f.turn(fmt.Sprintf("{ head -c %d file; echo a new line; tail -c +%d file; } >t; mv t file", i*300_000, i*300_000+1))
	}
	if used := measure(f.data); used > 6<<20 {
		t.Errorf("seven versions of 2 MiB take %d KiB", used>>10)
	}
	for _, want := range slices.Backward(pictures) {
		f.undo()
		f.matches("after undo", want)
	}
}
