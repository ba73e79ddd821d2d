package undo

import (
	"belay/internal/git"
)

// A recorder decides whose each change is, and logs it.
type recorder struct {
	*tracker
	log      *turnLog
	marks    *marks
	branches branches
	// unkept is the content that undo may need and has not stored: all that was
	// passed over, but for what the turn's own tools made.
	unkept map[identity]gap
	// inodes are the files with several names that a command changed under one of them.
	inodes map[uint64]bool
	// tables are the refs of each repository as last seen, while its reftables cannot be read.
	tables map[string]git.Refs
	// written are the values that commands gave to loose refs, by path, until the change is logged.
	written map[string]string
	// headless are the git directories that have lost their HEAD.
	headless map[string]bool
	unsynced bool // others' changes are logged, but not yet durable
}

func newRecorder(tr *tracker, log *turnLog, m *marks) *recorder {
	tr.turn, tr.known = log.number, log.kept
	return &recorder{
		tracker: tr, log: log, marks: m, branches: branches{tr, log.branches},
		unkept: map[identity]gap{}, inodes: map[uint64]bool{}, tables: map[string]git.Refs{}, headless: map[string]bool{},
		written: map[string]string{},
	}
}

// Evidence is what is known, beside the claims, of the time in which some changes were made.
type evidence struct {
	// edited says whether a file tool was at work on a path.
	edited func(path string) bool
	// running says whether a command or another tool that may change anything was.
	running func(change) bool
	// watched says that the broker reported what those did.
	watched bool
	// late are the paths that changed after the turn was killed.
	late map[string]bool
}

// record logs changes, with their authors.
func (r *recorder) record(changes []change, e evidence) error {
	r.attribute(changes, e)
	changes = r.withDatabases(changes)
	for _, c := range changes {
		if c.After.unkept() && (c.By != byTool || c.Mixed || c.Guessed || c.blind) {
			r.unkept[c.After.identity()] = c.After.Gap
		}
		r.unsynced = r.unsynced || c.By == byUnknown || c.By == byOutsider && !r.layout.inGit(string(c.Path))
	}
	records := append(changeRecords(changes), r.refRecords(changes)...)
	if len(r.touched) > 0 {
		records, r.touched = append(records, record{Type: recordCaveat, Caveat: touchedCaveat(r.layout.showAll(r.touched))}), nil
	}
	err := r.logKept(false)
	if failed := r.log.add(records...); err == nil {
		err = failed
	}
	return err
}

func (r *recorder) attribute(changes []change, e evidence) {
	for i := range changes {
		c, path := &changes[i], string(changes[i].Path)
		switch claimed, foreign, blind := r.marks.writers(path); {
		case e.late[path]:
			c.By = r.log.otherAuthor()
		case e.edited(path):
			c.known = true
		case claimed:
			c.known, c.Mixed, c.blind = true, foreign, blind || !r.watching()
		case !e.running(*c):
			c.By = r.log.otherAuthor()
		case !e.watched:
			c.Guessed = true
		case !r.unreported(*c):
			c.By = byUnknown
		}
		r.marks.clearForeign(path)
	}
	r.branches.attribute(changes, e.watched)
}

// unreported reports whether a command can make such a change without the broker being told. It then counts as the command's.
func (r *recorder) unreported(c change) bool {
	before := c.Before
	before.Mode = c.After.Mode
	switch {
	case same(before, c.After), before.Kind == directory && c.After.Kind == directory, before.Kind == absent && c.After.Kind == special:
		return true
	case c.After.Kind == regular && r.inodes[c.After.Ino]:
		return true
	}
	return r.policy.IsControl(string(c.Path)) // the sandbox writes these for a command
}

func (h *history) otherAuthor() author {
	if h.ranShell {
		return byUnknown
	}
	return byOutsider
}
