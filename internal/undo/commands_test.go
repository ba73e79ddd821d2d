package undo

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"belay/internal/event"
	"belay/internal/sandbox/broker"
)

// commands stands in for a sandbox with a broker: each of its methods reports a change, and then makes it.
type commands struct {
	f     *fixture
	store *Store

	mu   sync.Mutex
	live []uint32
	last uint32
	sent uint64
}

// brokered gives the fixture a broker, and returns its commands with a store open.
func (f *fixture) brokered() *commands {
	f.commands = &commands{f: f}
	f.commands.store = f.session()
	return f.commands
}

func (c *commands) HasBroker() bool { return true }
func (c *commands) Sent() uint64    { return c.sent }

func (c *commands) Writing(id uint32) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return id == 0 && len(c.live) > 0 || slices.Contains(c.live, id)
}

// start returns the function that ends a new command.
func (c *commands) start() (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last++
	id := c.last
	c.live = append(c.live, id)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.live = slices.DeleteFunc(c.live, func(other uint32) bool { return other == id })
	}
}

func (c *commands) run(turn *Turn, do func()) {
	must(c.f.t, turn.Before(c.f.t.Context(), nil))
	stop := c.start()
	do()
	stop()
	turn.After(nil)
}

// turn runs do as the one command of a turn.
func (c *commands) turn(do func()) event.Changes {
	turn := c.store.Begin(Meta{})
	c.run(turn, do)
	changes, err := turn.End()
	must(c.f.t, err)
	return changes
}

func (c *commands) report(op broker.Op, path, to string) error {
	if to != "" {
		to = filepath.Join(c.f.dir, to)
	}
	return c.store.Changing(broker.Change{Command: c.live[len(c.live)-1], Op: op, Path: filepath.Join(c.f.dir, path), To: to})
}

func (c *commands) mkdirs(dir string) {
	if _, err := os.Lstat(filepath.Join(c.f.dir, dir)); err != nil {
		c.mkdirs(filepath.Dir(dir))
		must(c.f.t, errors.Join(c.report(broker.Make, dir, ""), os.Mkdir(filepath.Join(c.f.dir, dir), 0o755)))
	}
}

func (c *commands) open(path string, flag int) *os.File {
	c.mkdirs(filepath.Dir(path))
	must(c.f.t, c.report(broker.Write, path, ""))
	file, err := os.OpenFile(filepath.Join(c.f.dir, path), os.O_WRONLY|os.O_CREATE|flag, 0o644)
	must(c.f.t, err)
	return file
}

func (c *commands) write(path, content string) {
	file := c.open(path, os.O_TRUNC)
	_, err := file.WriteString(content)
	must(c.f.t, errors.Join(err, file.Close()))
}

func (c *commands) remove(path string) {
	must(c.f.t, c.report(broker.Remove, path, ""))
	must(c.f.t, os.Remove(filepath.Join(c.f.dir, path)))
}

func (c *commands) rename(from, to string) {
	c.mkdirs(filepath.Dir(to))
	must(c.f.t, c.report(broker.Rename, from, to))
	must(c.f.t, os.Rename(filepath.Join(c.f.dir, from), filepath.Join(c.f.dir, to)))
}

// pause is a moment in which the command does nothing.
func (c *commands) pause() {
	c.store.poll()
	c.store.paused()
}

func (c *commands) undo() string {
	c.f.t.Helper()
	return c.f.outcome(c.store.Undo(event.UndoRequest{}))
}

func TestWhatNoCommandReportedIsThePersons(t *testing.T) {
	for _, noWatcher := range []bool{false, true} {
		f := newFixture(t, "echo old | tee a b mode")
		f.noWatcher = noWatcher
		c := f.brokered()
		changes := c.turn(func() {
			f.sh("echo mine | tee a b; mkdir dir; ln -s a link; chmod 700 mode")
			c.write("b", "turn")
			c.write("new/c", "turn")
		})
		if !slices.Equal(changes.Files, []string{"b", "mode", "new/c"}) {
			t.Errorf("changed files: %q", changes.Files)
		}
		f.says(c.undo(), "--all`: a, b, dir, link.")
		f.sh("grep mine a; grep mine b; test -d dir; test -L link; test ! -e new; test ! -x mode")
	}
}

func TestASaveOverACommandsWriteIsAConflict(t *testing.T) {
	f := newFixture(t, "echo old >a")
	if c := f.brokered(); c.store.watching() {
		c.turn(func() { c.write("a", "turn"); f.sh("echo mine >a") })
		f.refuses("a")
	}
}

func TestInstalledFilesAreCopiedOnlyWhenThreatened(t *testing.T) {
	f := newFixture(t, "mkdir -p node_modules/{p,q} ../lib; echo patched | tee node_modules/p/{i,j} ../lib/f; echo untouched >node_modules/q/i")
	f.options.Directories = []string{"../lib"}
	before, c := f.picture(), f.brokered()
	c.turn(func() { c.write("node_modules/n/i", "first") })
	between := f.picture()
	c.turn(func() {
		c.rename("node_modules/p", "node_modules/.p")
		c.write("node_modules/p/i", "new")
		c.remove("node_modules/.p/i")
		c.remove("../lib/f")
		c.write("node_modules/n/i", "second")
	})
	after := f.picture()
	c.undo()
	f.matches("after undo", between)
	c.undo()
	f.matches("after a second undo", before)
	f.sh("grep patched ../lib/f")
	f.redo()
	f.redo()
	f.matches("after redo", after)
	if f.stores("untouched") {
		t.Error("a file that nothing threatened was stored")
	}
}

func TestWhatCannotBeKeptIsRefusedUnlessWaived(t *testing.T) {
	f := newFixture(t, "mkdir data; "+random("data/big", 3000))
	f.maxBytes = 2 << 20
	c := f.brokered()
	c.turn(func() {
		for _, op := range []broker.Op{broker.Write, broker.Remove} {
			if err := c.report(op, "data/big", ""); !errors.Is(err, unix.EDQUOT) || !strings.Contains(err.Error(), "belay waive data/big") {
				t.Errorf("got %v", err)
			}
		}
		if err := c.report(broker.Rename, "data", "../elsewhere"); err == nil {
			t.Error("it may leave the workspace")
		}
		c.rename("data/big", "data/moved")
		c.write("own", strings.Repeat("x", 3<<20))
		c.write("own", strings.Repeat("y", 3<<20))
	})
	c.undo()
	f.sh("test -s data/big; test ! -e own")

	turn := c.store.Begin(Meta{})
	if err := turn.Before(t.Context(), []string{f.dir + "/data/big"}); err == nil {
		t.Error("a file tool may overwrite it")
	}
	covered := turn.Prepare(t.Context())
	must(t, f.open().Waive(f.dir+"/data", false))
	if !covered || turn.Prepare(t.Context()) {
		t.Errorf("covered before the waiver: %v; it must be, and not after", covered)
	}
	c.run(turn, func() { c.remove("data/big") })
	f.says(strings.Join(f.end(turn).Caveats, " "), "Not restored", "data/big")
}

func TestVersionsInBetweenAreNotStored(t *testing.T) {
	f := newFixture(t, random("app", 300)+"for i in {1..8}; do "+random("../$i", 300)+"done")
	c := f.brokered()
	turn := c.store.Begin(Meta{})
	for _, build := range strings.Fields("1 2 3 4 5 6 7 8") {
		c.run(turn, func() { c.write("app", f.sh("cat ../"+build)) })
	}
	f.end(turn)
	if used := measure(f.data); used > 700<<10 {
		t.Errorf("the store has %d KiB", used>>10)
	}
	f.undo()
	f.redo()
	f.sh("cmp app ../8")
}

func TestAJobsChangesBelongToItsTurn(t *testing.T) {
	f := newFixture(t, "echo old | tee a b log")
	before, c := f.picture(), f.brokered()
	turn := c.store.Begin(Meta{})
	must(t, turn.Before(t.Context(), nil))
	stop := c.start()
	log := c.open("log", os.O_APPEND)
	turn.After(nil)
	c.write("a", "job")
	_, err := turn.End()
	must(t, err)
	c.write("b", "job")
	_, err = log.WriteString("job\n")
	must(t, errors.Join(err, log.Close()))
	if idle, _ := c.store.Settle(); idle {
		t.Error("idle while a job lives")
	}
	c.undo()
	f.matches("after undo", before)

	c.write("a", "after the undo")
	stop()
	if idle, err := c.store.Settle(); !idle || err != nil {
		t.Errorf("idle %v, %v", idle, err)
	}
	f.says(f.undo(), "turn 2")
	f.matches("after undoing the job", before)
}

func TestAnUnreportedChangeCannotHide(t *testing.T) {
	f := newFixture(t, "mkdir node_modules; echo old | tee a node_modules/m; ln a ../twin")
	c := f.brokered()
	time.Sleep(30 * time.Millisecond) // a file's times then prove something
	c.turn(func() {
		f.sh("for f in ../twin node_modules/m; do touch -r $f ../was; echo NEW >$f; touch -r ../was $f; done")
	})
	f.says(f.status(), "--all`: a.", "May have been changed", "node_modules/m")
	f.outcome(f.open().Undo(all))
	f.sh("grep old a")
}

func TestEditsAndReadsTakeNoSnapshot(t *testing.T) {
	f := newFixture(t, "echo bystander >b; echo old >a")
	s := f.session()
	_, err := s.Begin(Meta{}).End()
	if must(t, err); measure(f.data) != 0 {
		t.Error("a turn that only read wrote to the store")
	}
	before := f.picture()
	turn := s.Begin(Meta{})
	paths := []string{f.dir + "/a", f.dir + "/d/e/new"}
	must(t, turn.Before(t.Context(), paths))
	f.sh("echo new >a; mkdir -p d/e; touch d/e/new")
	kill(turn)
	f.outcome(f.open().Undo(event.UndoRequest{}))
	if f.matches("after undo", before); f.stores("bystander") {
		t.Error("an edit took a snapshot")
	}
}

func TestASnapshotInTheMiddleOfAnEditKeepsIt(t *testing.T) {
	f := newFixture(t, "echo old >a")
	before := f.picture()
	turn, paths := f.session().Begin(Meta{}), []string{f.dir + "/a", f.dir + "/d/new"}
	must(t, turn.Before(t.Context(), paths))
	f.sh("echo new >a; mkdir d")
	turn.Prepare(t.Context())
	f.sh("touch d/new")
	turn.After(paths)
	f.end(turn)
	f.undo()
	f.matches("after undo", before)
}

func TestTheNetworkCaveatNeedsACause(t *testing.T) {
	c := newFixture(t, "").brokered()
	quiet, loud := c.turn(func() {}), c.turn(func() { c.sent++ })
	if quiet.Caveats != nil || !slices.Equal(loud.Caveats, []string{NetworkCaveat}) {
		t.Errorf("caveats: %q, then %q", quiet.Caveats, loud.Caveats)
	}
}

func TestABranchThatAPersonPacksAtOnceIsStillTheCommands(t *testing.T) {
	f := newFixture(t, "git init -q -b main; git commit -q --allow-empty -m one")
	c := f.brokered()
	c.turn(func() {
		c.write(".git/refs/heads/model.lock", f.sh("git rev-parse HEAD"))
		c.rename(".git/refs/heads/model.lock", ".git/refs/heads/model")
		c.store.enter() // so that no scan comes between
		defer c.store.leave()
		f.sh("git branch mine; git gc -q")
	})
	must(t, c.store.Close())
	f.undo()
	if got := f.sh("git branch --format='%(refname:short)'"); got != "main\nmine\n" {
		t.Errorf("branches after undo: %q", got)
	}
}

func TestAWriteThroughAnothersDescriptorIsAConflict(t *testing.T) {
	f := newFixture(t, "echo old | tee log dated")
	theirs, err := os.OpenFile(f.dir+"/log", os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer theirs.Close()
	if c := f.brokered(); c.store.watching() {
		c.turn(func() {
			c.write("log", "turn")
			c.write("dated", "turn")
			must(t, os.Chtimes(f.dir+"/dated", time.Time{}, time.Unix(1, 0)))
			_, _ = theirs.WriteString("mine")
		})
		f.refuses("log")
	}
}

func TestAPersonsEditThatCannotBeKeptIsAConflict(t *testing.T) {
	f := newFixture(t, "")
	f.maxBytes = 1 << 20
	f.turn("echo x > y")
	f.sh("head -c 2M /dev/urandom >> y")
	f.refuses("y")
	f.says(f.outcome(f.open().Undo(forced)), "turn 1", "Left in place")
}

func TestADirectoryThatIsMadeAgainIsWatchedAgain(t *testing.T) {
	f := newFixture(t, "")
	if c := f.brokered(); c.store.watching() {
		c.turn(func() {
			c.write("d/a", "turn")
			c.rename("d", "e")
			c.write("d/b", "turn")
			f.sh("echo mine > d/b")
		})
		f.refuses("d/b")
	}
}

func TestAnInstallIsUndoneAfterAnEditOfItWas(t *testing.T) {
	f := newFixture(t, "")
	c := f.brokered()
	c.turn(func() { c.write("node_modules/p/a", "installed") })
	turn, paths := c.store.Begin(Meta{}), []string{f.dir + "/node_modules/p/a"}
	must(t, turn.Before(t.Context(), paths))
	f.sh("echo edited > node_modules/p/a")
	turn.After(paths)
	_, err := turn.End()
	must(t, err)
	c.undo()
	c.undo()
	f.sh("test ! -e node_modules")
}
