package event

import (
	"slices"
	"time"
)

// A StoredTurn is a turn in a checkout's undo history.
type StoredTurn struct {
	// Number counts the checkout's turns, over all sessions.
	Number int
	// Kind is "prompt", "run" or "exec".
	Kind, Prompt string
	Time         time.Time
	// CutOff is set if belay died during the turn.
	CutOff, Undone bool
	// Changes is set in the log of turns only.
	Changes Changes
}

// A Restore says what an undo, a redo or a rewind did, or would do.
type Restore struct {
	Redo bool
	// Turns are the turns that were taken back or brought back, newest first.
	Turns []StoredTurn
	// Restored and Removed are paths from the workspace's root, without git's own.
	Restored, Removed []string
	// Git is set when git's own state changed too.
	Git bool
	// Caveats name, a sentence each, what was not taken back.
	Caveats []string
}

// Files returns the paths that were restored or removed, sorted.
func (r Restore) Files() []string {
	files := append(append([]string{}, r.Restored...), r.Removed...)
	slices.Sort(files)
	return files
}

// An UndoStatus says what undo and redo would do now.
type UndoStatus struct {
	// Running is set while a turn is in progress.
	Running bool
	// Last is the newest turn that has ended, or nil.
	Last *StoredTurn
	// Unchanged is set if Last changed no file that undo covers. Caveats then name
	// what else it did.
	Unchanged bool
	Caveats   []string
	// Undo is nil if there is nothing to undo. Conflicts are those of its files that
	// someone else has changed since.
	Undo      *Restore
	Conflicts []string
	// Redo is the turn that redo would bring back, or nil.
	Redo *StoredTurn
	// Bytes is the size of the checkpoints of all checkouts, and MaxBytes its limit.
	Bytes, MaxBytes int64
}

// A Diff shows the changes of the turn that undo would take back.
type Diff struct {
	// Turn is nil if no turn has changes in effect.
	Turn *StoredTurn
	// Unified is a unified diff that holds no secret and is safe for a terminal.
	Unified string
	// Git lists the files of git's own that changed.
	Git []string
}
