package undo

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"belay/internal/safefile"
	"belay/internal/testenv"
)

// cutUndo logs an undo's plan, and takes only the first calls of its work.
func cutUndo(f *fixture, calls int) (finished bool) {
	must(f.t, f.open().withLock(func(tr *tracker) error {
		h, _, err := tr.toUndo(plain)
		must(f.t, err)
		p, err := tr.plan(h.task(false), false, nil)
		must(f.t, err)
		log, err := tr.logPlan(h, record{Type: recordUndo}, p)
		must(f.t, err)
		defer log.file.Close()
		a := tr.newApplier(p.steps)
		defer a.cursor.Close()
		limit := func(act action) action {
			return func(i int, s step, dir safefile.Dir, base string) error {
				if calls--; calls < 0 {
					return nil
				}
				return act(i, s, dir, base)
			}
		}
		a.eachFound(limit(a.prepare))
		a.each(limit(a.makeDirectory))
		a.each(limit(a.move))
		a.each(limit(a.stage))
		a.backward(limit(a.remove))
		a.each(limit(a.publish))
		a.backward(limit(a.restoreMode))
		return nil
	}))
	return calls >= 0
}

func TestAnUndoCutOffAtAnyStepIsFinished(t *testing.T) {
	f := newFixture(t, "mkdir -p d ro app; echo old | tee a d/x ro/x app/.env; ln -s a l; chmod 500 ro")
	f.turn("touch earlier")
	before := f.picture()
	f.turn("rm -r a d l; mkdir a; touch a/x d l; echo new >ro/x; mv app app2")
	after := f.picture()
	for calls, finished := 0, false; !finished; calls++ {
		finished = cutUndo(f, calls)
		f.says(f.undo(), "turn 2")
		f.matches(fmt.Sprintf("cut after %d calls", calls), before)
		f.redo()
		f.matches(fmt.Sprintf("cut after %d calls and redone", calls), after)
	}
}

func TestFinishingAnUndoSparesLaterWork(t *testing.T) {
	f := newFixture(t, "echo old | tee a b")
	f.turn("echo new | tee a b")
	cutUndo(f, 8)
	f.sh("echo mine >b")
	f.open()
	f.sh(`grep old a; grep mine b; test "$(ls -A | wc -l)" -eq 2`)
	f.says(strings.Join(f.notes, "\n"), "b has changed since")
}

func TestADamagedStore(t *testing.T) {
	for name, damage := range map[string]string{
		"a torn pack":   "printf '\\0\\0\\0\\1torn' >>pack",
		"a cut pack":    "head -c 30 pack >p; mv p pack",
		"no pack":       "rm pack",
		"a broken tree": "echo x >>tree",
		"no objects":    "rm -r ../../objects",
		"a torn log":    `printf '{"type":"pl\0\0' >>1.jsonl`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, random("large", 300)+"echo small >small")
			time.Sleep(50 * time.Millisecond) // or the files would be read again for their times alone
			f.turn("touch one")
			f.sh("cd ../data/checkpoints/v1/workspaces/*; " + damage)
			before := f.picture()
			f.turn("rm *")
			f.undo()
			f.matches("after undo", before)
			f.undo()
		})
	}
}

func TestDamagedContentIsNeverRestored(t *testing.T) {
	f := newFixture(t, random("large", 300)+"echo old >small; cp large ../good")
	f.turn("echo new | tee large small")
	f.sh("for o in ../data/checkpoints/v1/objects/*; do " + random("$o", 300) + "done")
	if _, err := f.open().Undo(plain); err == nil || !strings.Contains(err.Error(), "large: its stored copy is missing or damaged") {
		t.Errorf("got %v", err)
	}
	f.sh(`grep new large; test "$(ls -A | wc -l)" -eq 2; cp ../good ../data/checkpoints/v1/objects/*`)
	f.undo()
	f.sh("cmp large ../good; grep old small")
	f.redo()
	f.sh("grep new large; grep new small")
}

func TestCostFollowsTheChange(t *testing.T) {
	f := newFixture(t, "mkdir d; touch d/{1..50}")
	time.Sleep(50 * time.Millisecond)
	f.turn("true")
	turn := f.begin()
	defer f.end(turn)
	if !turn.watching() {
		if runtime.GOOS == "linux" {
			testenv.Skip(t, "inotify is not to be had")
		}
		t.Skip("every command walks on this system")
	}
	if n := turn.tree.find(f.dir + "/d/1"); n.pass != 0 {
		t.Error("a later snapshot went to a file that is the same")
	}
	first := turn.pass
	f.tool(turn, "echo x >d/7")
	var looked []string
	turn.tree.eachPath("/", func(n *node) bool { return n.pass > first }, func(path string, _ *node) { looked = append(looked, filepath.Base(path)) })
	if !slices.Equal(looked, []string{"work", "7"}) {
		t.Errorf("looked at %q", looked)
	}
}

// The fixture is an archive that the first format wrote for a workspace at /w, in
// which one turn ran: echo new >a; rm large "b%\xff"; ln -s a link
func TestFormatOne(t *testing.T) {
	const fixture = archive("testdata/v1")
	f := newFixture(t, "echo new >a; chmod 644 a; ln -s a link")
	s := f.open().archive
	must(t, os.CopyFS(string(s), os.DirFS(string(fixture))))
	log, err := os.ReadFile(s.log(1))
	must(t, err)
	must(t, os.WriteFile(s.log(1), []byte(strings.ReplaceAll(string(log), `"/w`, `"`+f.dir)), 0o600))
	f.sh(`mkdir ../data/checkpoints/v1/objects; head -c 300000 /dev/zero >../data/checkpoints/v1/objects/` + strings.TrimSpace(f.sh("cat "+s.file("pins"))))
	if n := loadTree(fixture.file("tree")).find("/w/a"); n == nil || n.Size != 4 || n.Mode != 0o644 {
		t.Errorf("the tree has %+v", n)
	}
	f.undo()
	f.sh(`grep old a; grep odd b%*; test ! -L link; test "$(wc -c <large)" -eq 300000`)

	must(t, os.WriteFile(s.log(2), []byte(`{"type":"turn","turn":{"version":3}}`), 0o600))
	if _, err := f.open().Undo(plain); err == nil || !strings.Contains(err.Error(), "upgrade belay") {
		t.Errorf("a later format: %v", err)
	}
}

// The fixture is an archive of the second format for a workspace at /w, in which one turn ran with a
// broker: rm node_modules/large; echo new >node_modules/m
func TestFormatTwo(t *testing.T) {
	const fixture = archive("testdata/v2")
	f := newFixture(t, "mkdir node_modules; echo new >node_modules/m; chmod 644 node_modules/m")
	s := f.open().archive
	must(t, os.CopyFS(string(s), os.DirFS(string(fixture))))
	must(t, s.relocate("/w", name(f.dir)))
	if n := loadTree(s.file("tree")).find(f.dir + "/node_modules/m"); n == nil || n.Size != 4 {
		t.Errorf("the tree has %+v", n)
	}
	f.undo()
	f.sh(`grep old node_modules/m; head -c 300000 /dev/zero | cmp - node_modules/large`)
}

func FuzzTree(f *testing.F) {
	data, err := os.ReadFile("testdata/v1/tree")
	must(f, err)
	f.Add(data[len(treeMagic):])
	f.Fuzz(func(t *testing.T, data []byte) {
		root := decodeNode(bufio.NewReader(bytes.NewReader(data)), 0)
		if root == nil {
			return
		}
		var again []byte
		root.each(func(n *node) { again = n.encode(again) })
		if copied := decodeNode(bufio.NewReader(bytes.NewReader(again)), 0); copied == nil || copied.state != root.state {
			t.Error("what was read cannot be written and read again")
		}
	})
}

func FuzzPack(f *testing.F) {
	data, err := os.ReadFile("testdata/v1/pack")
	must(f, err)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		path := filepath.Join(t.TempDir(), "pack")
		must(t, os.WriteFile(path, data, 0o600))
		p, err := openPack(path)
		must(t, err)
		defer p.file.Close()
		added := newBlob([]byte("after the damage"))
		must(t, p.add([]blob{added}))
		again, err := openPack(path)
		must(t, err)
		defer again.file.Close()
		if _, err := again.get(added.sum); err != nil {
			t.Error(err)
		}
	})
}
