package undo

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"belay/internal/ui/report"
)

func TestUndoAndRedoGiveTheSameBytes(t *testing.T) {
	for name, damage := range map[string]string{
		"rm -rf":              "rm -rf data notes.txt src empty link",
		"reset":               "git reset -q --hard",
		"clean":               "git clean -qfdx",
		"no .git":             "rm -rf .git",
		"everything":          "find . -mindepth 1 -delete",
		"a new .git":          "rm -rf .git; git init -q; git add -A; git commit -qm again",
		"refs and stash":      "git branch -qD other; git stash clear; git commit -qam more; git tag v1",
		"gc":                  "git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
		".gitignore":          ": >.gitignore; git add -A; echo '*' >.gitignore",
		"a clone":             "git clone -q . copy",
		"a worktree":          "git worktree add -q inner other",
		"modes":               "chmod 600 run.sh; chmod 4755 a.txt; chmod 700 src",
		"kinds":               "rm -r a.txt src link empty; mkdir a.txt link; echo x >a.txt/x; echo x >src; ln -s /etc empty",
		"renames":             "mv src lib; mv data lib/deep; echo x >lib/deep/data/new",
		"closed directories":  "rm src/deep/c.txt; echo x >src/deep/new; chmod 0 src/deep a.txt; chmod 500 src .",
		"odd names":           `mkdir -- $'-d\n\xff%41'; mv a.txt -- $'-d\n\xff%41/\e[2J é'; ln -s $'\xfe%zz' odd`,
		"same size and time":  "cp -p notes.txt ../was; echo UNTRACKED >notes.txt; touch -r ../was notes.txt",
		"a tag on user data":  "touch data/CACHEDIR.TAG; rm data/set.csv",
		"a hard link's twin":  "ln notes.txt ../twin; echo more >>../twin",
		"more than the queue": "mkdir many; for i in {1..9000}; do : >data/$((i%2)).tmp; done; rm a.txt",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, project)
			before := f.picture()
			f.turn(damage)
			after := f.picture()
			f.undo()
			f.matches("after undo", before)
			f.sh("git fsck --no-dangling; git stash show -p >/dev/null")
			f.redo()
			f.matches("after redo", after)
			f.undo()
			f.matches("after a second undo", before)
		})
	}
}

func TestTurnByTurn(t *testing.T) {
	f := newFixture(t, "echo 0 >n")
	if _, err := f.open().Undo(plain); !errors.Is(err, ErrNothingToUndo) {
		t.Fatalf("with no turn: %v", err)
	}
	if got := f.turn("echo 1 >n; mkdir -p d/e f; touch d/e/x").Files; !slices.Equal(got, []string{"d/e/x", "f/", "n"}) {
		t.Errorf("changed files: %q", got)
	}
	f.turn("echo 2 >n")
	f.turn("touch n; echo x >tmp", "rm tmp")
	f.end(f.begin())
	for _, step := range []struct {
		do   func() string
		want string
	}{{f.undo, "1"}, {f.undo, "0"}, {f.redo, "1"}, {f.redo, "2"}, {f.undo, "1"}} {
		step.do()
		f.sh("grep -x " + step.want + " n")
		f.turn("true")
	}
	f.says(worded(f, report.Log, f.open().Log), "3 files", "1 file, undone", "0 files")
	f.turn("echo new >m")
	if _, err := f.open().Redo(false); !errors.Is(err, ErrNothingToRedo) {
		t.Errorf("redo after a new turn: %v", err)
	}
}

func (f *fixture) refuses(paths ...string) {
	f.t.Helper()
	before := f.picture()
	_, err := f.open().Undo(plain)
	if conflict, ok := errors.AsType[*ConflictError](err); !ok || !slices.Equal(conflict.Paths, paths) {
		f.t.Errorf("got %v, want a conflict on %q", err, paths)
	}
	f.matches("after a refusal", before)
}

func TestAPersonsWork(t *testing.T) {
	f := newFixture(t, "echo old | tee a b c >/dev/null")
	f.turn("echo turn | tee a b >/dev/null; mkdir new; touch new/x")
	f.sh("echo mine | tee a c new/mine >/dev/null")
	f.refuses("a")
	f.says(f.status(), "needs --force: a.")
	mine := f.picture()
	f.says(f.outcome(f.open().Undo(forced)), "Kept, because they hold other files too: new.")
	f.sh("grep old a; grep old b; grep mine c; grep mine new/mine; test ! -e new/x")
	f.redo()
	f.matches("after redo", mine)
	f.refuses("a")

	f.outcome(f.open().Undo(forced))
	f.sh("echo again >b")
	if _, err := f.open().Redo(false); err == nil {
		t.Error("redo overwrote a person's work")
	}
	f.outcome(f.open().Redo(true))
	f.outcome(f.open().Undo(forced))
	f.sh("grep again b")
}

func TestOnlyWhatChangedWhileAToolRanIsTheTurns(t *testing.T) {
	f := newFixture(t, "echo old | tee early between during first tool >/dev/null")
	turn := f.begin()
	f.sh("echo mine | tee early first")
	f.tool(turn, "echo turn | tee tool first")
	f.sh("echo mine >between")
	edit := []string{f.dir + "/dir/edited"}
	must(t, turn.Before(t.Context(), edit))
	f.sh("mkdir dir; echo turn >dir/edited; echo mine >during")
	turn.After(edit)
	changes := f.end(turn)
	if !slices.Equal(changes.Files, []string{"dir/edited", "first", "tool"}) {
		t.Errorf("changed files: %q", changes.Files)
	}
	f.says(f.undo(), "--all`: between, during.")
	f.sh("test $(cat early between during first | grep -c mine) = 4; grep old tool; test ! -e dir")
	f.redo()
	f.outcome(f.open().Undo(all))
	f.sh("grep old between; grep old during; grep mine early")
}

func TestAnEditBetweenTwoToolsIsAConflict(t *testing.T) {
	f := newFixture(t, "echo old >a")
	turn := f.begin()
	f.tool(turn, "echo one >>a")
	f.sh("echo mine >>a")
	f.tool(turn, "echo two >>a")
	f.end(turn)
	f.refuses("a")
}

func TestOverlappingTools(t *testing.T) {
	f := newFixture(t, "touch a b")
	before := f.picture()
	turn := f.begin()
	must(t, turn.Before(t.Context(), nil))
	f.tool(turn, "rm a")
	f.sh("rm b")
	turn.After(nil)
	f.end(turn)
	f.undo()
	f.matches("after undo", before)
}

func TestWritesThroughAMapping(t *testing.T) {
	f := newFixture(t, "echo old >db")
	turn := f.begin()
	must(t, turn.Before(t.Context(), nil))
	file, err := os.OpenFile(f.dir+"/db", os.O_RDWR, 0)
	must(t, err)
	defer file.Close()
	mapped, err := unix.Mmap(int(file.Fd()), 0, 4, unix.PROT_WRITE|unix.PROT_READ, unix.MAP_SHARED)
	must(t, err)
	copy(mapped, "new")
	turn.After(nil)
	f.end(turn)
	must(t, unix.Munmap(mapped))
	f.undo()
	f.sh("grep old db")
}

func TestWithoutAWatcher(t *testing.T) {
	f := newFixture(t, project)
	before := f.picture()
	turn := f.begin()
	turn.Watcher.Close()
	f.tool(turn, "rm -r src .git")
	f.tool(turn, "echo x >data/new")
	f.end(turn)
	f.undo()
	f.matches("after undo", before)
}

func TestNeverThroughALink(t *testing.T) {
	f := newFixture(t, "mkdir d e ../outside; echo in | tee d/x e/x f; echo out >../outside/x")
	before := f.picture()
	f.turn("rm -r d f e/x; ln -s ../outside d; ln ../outside/x f")
	f.sh("rmdir e; ln -s ../outside e")
	f.refuses("e")
	f.outcome(f.open().Undo(forced))
	f.matches("after undo", before)
	f.sh(`grep out ../outside/x; test "$(ls -A ../outside)" = x`)
}

func TestADirectoryWhereAFileWas(t *testing.T) {
	f := newFixture(t, "echo old >a")
	f.turn("rm a; mkdir a")
	f.sh("echo mine >a/mine")
	f.refuses("a/mine")
	f.outcome(f.open().Undo(forced))
	f.sh("grep old a")
	f.redo()
	f.sh("grep mine a/mine")
}

func TestPathsLongerThanTheKernelTakes(t *testing.T) {
	const down = "for i in {1..30}; do d=$(printf %0200d $i); mkdir -p $d; cd $d; done; "
	f := newFixture(t, down+"echo deep >x")
	f.turn("rm -rf 0*")
	f.undo()
	f.sh(down + "grep deep x")
}

func TestNoDirectoryIsSkippedForItsName(t *testing.T) {
	f := newFixture(t, `git init -q; mkdir -p node_modules/p .venv src/target app/node_modules
		echo by hand | tee node_modules/p/i.js .venv/v src/target/t.go app/node_modules/m`)
	before := f.picture()
	f.turn("rm -r node_modules src .venv; mv app moved; mkdir target; echo x >target/x; mkfifo pipe")
	f.undo()
	f.matches("after undo", before)
}

func TestOnlyATaggedCacheIsDropped(t *testing.T) {
	f := newFixture(t, "git init -q; mkdir cache tracked; echo '"+cacheSignature+`' | tee {cache,tracked}/CACHEDIR.TAG
		echo rebuilt >cache/o; echo source >tracked/s; git add tracked`)
	f.turn("rm -r cache/o tracked")
	if f.stores("rebuilt") {
		t.Error("a cache was stored")
	}
	f.says(f.undo(), "Not restored (can be regenerated): cache/o.")
	f.sh("grep source tracked/s")
}

func TestWhatDoesNotFitIsNamedAndMovesBack(t *testing.T) {
	f := newFixture(t, random("big", 3000)+random("gone", 3000))
	f.maxBytes = 2 << 20
	turn := f.begin()
	if turn.Prepare(t.Context()) {
		t.Error("with no broker, files that are not stored count as covered")
	}
	f.tool(turn, "mv big moved; rm gone")
	f.end(turn)
	f.says(f.undo(), "Not restored (no room under limits.checkpoint_bytes): gone.")
	f.sh("test -s big; test ! -e moved")
	f.redo()
	f.sh("test -s moved; test ! -e big")
}

func TestGrantsAreCoveredAndRemoteEffectsNamed(t *testing.T) {
	f := newFixture(t, "mkdir ../lib; echo old >../lib/b")
	f.options.Directories = []string{"../lib"}
	turn := f.begin()
	turn.Caveat("A comment was posted.")
	f.tool(turn, "touch a ../lib/new; rm ../lib/b")
	turn.Caveat("A comment was posted.")
	f.end(turn)
	for _, text := range []string{f.status(), f.undo()} {
		if f.says(text, "/lib/b"); strings.Count(text, "A comment was posted.") != 1 || strings.Contains(text, NetworkCaveat) {
			t.Errorf("want one caveat, once, in:\n%s", text)
		}
	}
	f.sh("grep old ../lib/b; test ! -e ../lib/new")
}

func TestAKilledTurn(t *testing.T) {
	f := newFixture(t, project)
	before := f.picture()
	turn := f.begin()
	f.tool(turn, "echo x >new; echo y >a.txt")
	must(t, turn.Before(t.Context(), nil))
	f.sh("rm -rf new src .git; echo z >notes.txt")
	kill(turn)
	f.says(f.status(), "cut off")
	f.undo()
	f.matches("after undo", before)
}

func TestWorkAfterAKillIsNotTheTurns(t *testing.T) {
	f := newFixture(t, "echo old | tee a b")
	turn := f.begin()
	must(t, turn.Before(t.Context(), nil))
	f.sh("rm a")
	kill(turn)
	must(t, os.Chtimes(turn.marker.Path(), time.Time{}, time.Now().Add(-time.Minute)))
	f.sh("echo mine >b")
	f.says(f.undo(), "--all`: b.")
	f.sh("grep old a; grep mine b")
}

func TestRewind(t *testing.T) {
	f := newFixture(t, "echo 0 >n")
	for i, script := range []string{"echo 1 >n", "echo 2 >n; touch two", "echo 3 >n"} {
		turn := f.open().Begin(Meta{Session: "s", Number: i + 1})
		f.tool(turn, script)
		f.end(turn)
	}
	f.sh("echo mine >two")
	if _, err := f.open().Rewind("s", 2, plain); err == nil {
		t.Error("rewound over a person's work")
	}
	f.sh("grep 3 n; : >two")
	f.says(f.outcome(f.open().Rewind("s", 2, plain)), "turn 3", "turn 2")
	f.sh("grep 1 n; test ! -e two")
	undone, err := f.open().Undone("s")
	must(t, err)
	if len(undone) != 2 || undone[0].Number != 2 || !slices.Equal(undone[0].Files, []string{"n", "two"}) {
		t.Errorf("undone: %v", undone)
	}
	if undone, _ := f.open().Undone("another"); undone != nil {
		t.Errorf("undone in another session: %v", undone)
	}
}

func TestARestoredFileKeepsItsAttributes(t *testing.T) {
	f := newFixture(t, "echo old > a")
	must(t, unix.Setxattr(f.dir+"/a", "user.tag", []byte("red"), 0))
	f.turn("echo new > a")
	f.undo()
	value := make([]byte, 3)
	if _, err := unix.Getxattr(f.dir+"/a", "user.tag", value); err != nil || string(value)+f.sh("cat a") != "redold\n" {
		t.Errorf("the attribute is %q, %v", value, err)
	}
}
