package undo

import (
	"errors"
	"strings"
	"testing"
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
	if _, err := f.open().Undo(false); !errors.Is(err, ErrNothingToUndo) || !strings.Contains(err.Error(), "Turn 1: "+posted) {
		t.Errorf("after a remote effect alone: %v", err)
	}
	f.says(f.outcome(f.open().Rewind("s", 1)), "No file needed to change", "Turn 1: "+posted)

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

func TestLostFilesAreNotCalledRestorable(t *testing.T) {
	f := newFixture(t, "mkdir node_modules; touch node_modules/x a b")
	f.turn("rm -r node_modules a")
	f.says(f.undo(), "Not restored", "Other files are restorable")
	f.turn("rm b")
	f.says(f.undo(), "Files are restorable")
}
