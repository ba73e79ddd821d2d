package event

import (
	"slices"
	"time"
)

// A StoredTurn is a turn in a checkout's undo history. Its JSON form is that of `belay log --json`.
type StoredTurn struct {
	// Number counts the checkout's turns, over all sessions. A session knows its turns by the same numbers.
	Number int `json:"number"`
	// Kind is "prompt", "run", "exec", "restore", or "job" for what background jobs did after an undo.
	Kind   string    `json:"kind"`
	Prompt string    `json:"prompt"`
	Time   time.Time `json:"time"`
	// CutOff is set if belay died during the turn.
	CutOff       bool `json:"cut_off"`
	Undone       bool `json:"undone"`
	PartlyUndone bool `json:"partly_undone"`
	// Changes is set in the log of turns only.
	Changes Changes `json:"changes"`
}

// A Restore says what an undo, a redo or a rewind did, or would do.
type Restore struct {
	Redo bool
	// Part is set if only some paths were asked for.
	Part bool
	// Turns are the turns that were taken back or brought back, newest first.
	Turns []StoredTurn
	// Restored and Removed are paths from the workspace's root, without git's own.
	Restored, Removed []string
	// Output is as in Changes.
	Output []string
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
	// Unchanged is set if Last changed no file. Caveats name what stays of Last, unless that is Undo's turn.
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
	// Dropped is the newest turn that was dropped to make room, or 0.
	Dropped int
}

// An UndoRequest says what to take back. The zero value is the last turn that changed something.
type UndoRequest struct {
	// Turn names another turn, and Session stands for every turn of this session.
	Turn    int
	Session bool
	// Paths, if set, are the files or directories to take back. The rest stays.
	Paths []string
	// Force overwrites what someone else has changed since. All includes the changes that
	// were made during the turn by no tool. Yes goes on without showing those that may be a person's.
	Force, All, Yes bool
}

// A DiffRequest says which changes to show. Its fields are those of an UndoRequest.
type DiffRequest struct {
	Turn    int
	Session bool
	Paths   []string
}

// A Diff shows the changes of a turn, or of a session.
type Diff struct {
	// Turn is nil for a session, and if no turn has changes in effect.
	Turn    *StoredTurn
	Session bool
	// Files are the changed files, and Output is as in Changes.
	Files, Output []string
	// Unified is a unified diff that holds no secret and is safe for a terminal.
	Unified string
	// Git lists the refs and the files of git's own that changed.
	Git []string
}

// A Version is a stored content of one file. Its JSON form is that of `belay log --json PATH`.
type Version struct {
	ID   string `json:"id"`
	Path string `json:"path"`
	// Turn is the turn that stored it, and Time when that began.
	Turn   int       `json:"turn"`
	Time   time.Time `json:"time"`
	Size   int64     `json:"size"`
	Origin Origin    `json:"origin"`
}

// An Origin says how a version came to be stored.
type Origin string

// The origins of a version.
const (
	BeforeTurn  Origin = "before"      // the file held it when the turn changed it
	ByTurn      Origin = "turn"        // the turn wrote it
	ByOthers    Origin = "others"      // someone else wrote it during the turn
	Overwritten Origin = "overwritten" // an undo or redo of the turn went over it
)
