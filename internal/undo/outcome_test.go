package undo

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"belay/internal/event"
	"belay/internal/text"
)

func TestUndoNamesWhatItPassesOver(t *testing.T) {
	const posted = "Not fully reversible: a comment."
	f := newFixture(t, "echo 0 >n; echo b >b")
	post := func() {
		turn := f.open().Begin(Meta{Session: "s", Number: 1})
		turn.Caveat(posted)
		f.tool(turn, "true")
		f.end(turn)
	}
	post()
	if _, err := f.open().Undo(plain); !errors.Is(err, ErrNothingToUndo) || !strings.Contains(err.Error(), "Turn 1: "+posted) {
		t.Errorf("after a remote effect alone: %v", err)
	}
	f.says(f.outcome(f.open().Rewind("s", 1, plain)), "No file needed to change", "Turn 1: "+posted)

	f.turn("echo 2 >n")
	f.turn("echo 3 >n")
	post()
	turn := f.begin()
	f.tool(turn, "true")
	f.sh("rm b") // as a background job would
	f.end(turn)
	f.says(f.undo(), "Undid turn 3", "Passed over turns 5, 4,", "Turn 4: "+posted, "`belay undo --all`: b.")
	if text := f.undo(); strings.Contains(text, "Passed over") {
		t.Errorf("the same turns were named again:\n%s", text)
	}
}

func TestAGuessIsShownBeforeItIsTakenBack(t *testing.T) {
	f := newFixture(t, "echo old | tee a b gone")
	f.turn("rm gone")
	f.outcome(f.open().Undo(event.UndoRequest{})) // bringing a file back overwrites nothing
	f.turn("echo new | tee a b")
	_, err := f.open().Undo(event.UndoRequest{})
	if unsure, ok := errors.AsType[*UnsureError](err); !ok || !slices.Equal(unsure.Paths, []string{"a", "b"}) {
		t.Fatalf("got %v", err)
	}
	f.sh("grep new a")
	f.outcome(f.open().Undo(event.UndoRequest{}))
	f.sh("grep old a")

	f.turn("rm a")
	turn := f.begin()
	f.tool(turn, "true")
	f.sh("echo job >b")
	f.end(turn)
	if _, err := f.open().Undo(event.UndoRequest{}); err == nil || !strings.Contains(err.Error(), "no tool ran") {
		t.Errorf("a turn whose job may have written was passed over: %v", err)
	}
	f.sh("test ! -e a")
}

func TestAllAfterUndoMeansTheSameTurn(t *testing.T) {
	f := newFixture(t, "echo old | tee a b")
	f.turn("touch earlier")
	turn := f.begin()
	f.tool(turn, "echo turn >a")
	f.sh("echo other >b")
	f.end(turn)
	f.says(f.undo(), "--all`: b.")
	f.says(f.status(), "--all`: b.")
	f.says(f.outcome(f.open().Undo(all)), "turn 2", "restored b")
	f.sh("test -e earlier; grep old a; grep old b")
	f.redo()
	f.sh("grep old a; grep other b")
	f.redo()
	f.sh("grep turn a")
}

func TestPartOfATurn(t *testing.T) {
	f := newFixture(t, "mkdir -m 750 d; echo old | tee a d/x d/y")
	before := f.picture()
	f.turn("echo one >first")
	f.turn("rm -r a d; mkdir new; touch new/{p,q}")
	after := f.picture()
	part := func(turn int, paths ...string) (Outcome, error) {
		s := f.open()
		return s.Undo(event.UndoRequest{Turn: turn, Paths: s.Locate(paths...)})
	}
	f.says(f.outcome(part(0, "d/x", "new/p")), "Undid part of turn 2")
	f.sh("grep old d/x; ls -ld d | grep ^drwxr-x---; test ! -e d/y; test ! -e a; test ! -e new/p; test -e new/q")
	if _, err := part(0, "first"); err == nil || !strings.Contains(err.Error(), "--turn 1") {
		t.Errorf("a path of an earlier turn: %v", err)
	}
	f.outcome(part(1, "first"))
	f.undo()
	f.matches("after undoing the rest", before)
	for range 3 {
		f.redo()
	}
	f.matches("after redoing each", after)
}

func TestWhatUndoOverwroteCanBeRestored(t *testing.T) {
	f := newFixture(t, "mkdir d; echo old >d/a")
	f.turn("echo turn >d/a")
	f.sh("echo by hand >d/a")
	f.outcome(f.open().Undo(forced))
	f.turn("touch z")
	f.sh("rm -r d")
	versions, err := f.open().Versions(f.dir + "/d/a")
	must(t, err)
	var got []string
	for _, v := range versions {
		_, err := f.open().Restore(v.ID)
		must(t, err)
		got = append(got, string(v.Origin)+" "+f.sh("cat d/a"))
	}
	if !slices.Equal(got, []string{"overwritten by hand\n", "turn turn\n", "before old\n"}) {
		t.Errorf("versions: %q", got)
	}
	f.outcome(f.open().Undo(event.UndoRequest{}))
	f.sh("grep turn d/a")
	if _, err := f.open().Restore("0"); err == nil || !strings.Contains(err.Error(), "belay log PATH") {
		t.Errorf("an unknown id: %v", err)
	}
}

func TestASummaryFoldsBuildOutput(t *testing.T) {
	f := newFixture(t, "printf '/build/\\n*.o\\n' >.gitignore")
	c := f.turn("mkdir -p build/x src/__pycache__; touch a.o build/{1,x/2} src/__pycache__/{a,b,c}.pyc src/{m,z}.py")
	if got := text.Fold(c.Files, c.Output); !slices.Equal(got, []string{"src/m.py", "src/z.py", "a.o", "build/ (2 files)", "src/__pycache__/ (3 files)"}) {
		t.Errorf("got %q", got)
	}
	f.says(f.undo(), "removed  src/__pycache__/ (3 files)")
}

func TestHistoryFollowsTheCheckout(t *testing.T) {
	f := newFixture(t, project)
	before := f.picture()
	f.turn("rm -r src; git commit -qam turn; git pack-refs --all")
	f.sh("cd ..; mv work moved; sleep 0.02; mkdir work")
	if _, err := f.open().Undo(plain); !errors.Is(err, ErrNothingToUndo) {
		t.Errorf("a new project at the old path: %v", err)
	}
	f.turn("touch own")
	moved := f.in("../moved")
	moved.undo()
	moved.matches("after undo", before)
	f.sh("mv ../moved ../again")
	f.in("../again").redo()
	f.undo()
	f.sh("test ! -e ../again/src; test ! -e own")
}
