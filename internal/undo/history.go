package undo

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"belay/internal/safefile"
)

const (
	logVersion = 1
	// recordChanges is how many changes or steps go on one line.
	recordChanges = 1000
)

// Meta says what a turn is.
type Meta struct {
	// Kind is how the turn was started, such as "prompt" or "exec".
	Kind    string `json:"kind,omitempty"`
	Session string `json:"session,omitempty"`
	// Prompt is stored and shown as given, so the caller redacts it.
	Prompt string `json:"prompt,omitempty"`
	// Number is the turn's number within its session.
	Number int `json:"number,omitempty"`
}

// A record is one line of a turn's log.
type record struct {
	Type recordType `json:"type"`

	Header    *header  `json:"turn,omitempty"`
	Acting    *acting  `json:"acting,omitempty"`
	Branches  []string `json:"branches,omitempty"`
	Changes   []change `json:"changes,omitempty"`
	Caveat    string   `json:"caveat,omitempty"`
	Uncovered []string `json:"uncovered,omitempty"`
	CutOff    bool     `json:"cut_off,omitempty"`
	Steps     []step   `json:"steps,omitempty"`
	// Latest is the number of the newest turn at the time of an undo.
	Latest int `json:"latest,omitempty"`
}

type recordType string

const (
	recordTurn    recordType = "turn"
	recordActing  recordType = "acting" // the tools that run from now on; the first follows the snapshot
	recordChanged recordType = "changes"
	recordCaveat  recordType = "caveat"
	recordEnd     recordType = "end"
	recordPlan    recordType = "plan" // starts a list of steps
	recordSteps   recordType = "steps"
	recordUndo    recordType = "undo" // the steps are complete, and are about to be taken
	recordRedo    recordType = "redo"
	recordDone    recordType = "done"
	recordFailed  recordType = "failed"
)

// A header is the first record of a turn's log.
type header struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Meta
	Layout layout `json:"layout"`
}

// acting says what the running tools may change.
type acting struct {
	Anything bool   `json:"anything,omitempty"`
	Paths    []name `json:"paths,omitempty"`
}

func (a acting) covers(path string) bool {
	return a.Anything || slices.ContainsFunc(a.Paths, func(p name) bool { return safefile.Within(string(p), path) })
}

// A change is a path's move from one state to another.
type change struct {
	Path   name   `json:"path"`
	Before state  `json:"before,omitzero"`
	After  state  `json:"after,omitzero"`
	By     author `json:"by,omitempty"`

	ctime int64
}

// An author is who is taken to have made a change.
type author string

const (
	byTool author = ""
	// byUnknown is a person, or a process that outlived its command.
	byUnknown author = "unknown"
	// byShared marks git state that other worktrees use too.
	byShared author = "shared"
	// byOutsider cannot be the turn: it had run no command yet, or the change is
	// another worktree's own.
	byOutsider author = "outsider"
)

// A history is everything that a turn's log says.
type history struct {
	header
	number    int
	ready     bool // the snapshot was complete
	ranShell  bool
	acting    acting
	branches  []string
	changes   []change
	caveats   []string
	uncovered []string
	ended     bool
	cutOff    bool

	undone bool
	latest int
	// last holds the steps of the last finished undo or redo.
	last []step
	// tried holds the steps of attempts that did not finish, oldest first.
	tried   []step
	planned []step
	// moving is recordUndo or recordRedo while planned is being carried out.
	moving recordType
}

func readHistory(a archive, number int) (*history, error) {
	h := &history{number: number}
	_, err := safefile.ReadJournal(a.log(number), func(line []byte) error {
		var r record
		if err := json.Unmarshal(line, &r); err != nil {
			return fmt.Errorf("%s is damaged (%w): remove it to go on", a.log(number), err)
		}
		if r.Header != nil && r.Header.Version != logVersion {
			return fmt.Errorf("%s has format %d, which this belay cannot read: upgrade belay", a.log(number), r.Header.Version)
		}
		h.apply(r)
		return nil
	})
	return h, err
}

func (h *history) apply(r record) {
	switch r.Type {
	case recordTurn:
		if r.Header != nil {
			h.header = *r.Header
		}
	case recordActing:
		if h.ready, h.branches = true, r.Branches; r.Acting != nil {
			h.acting, h.ranShell = *r.Acting, h.ranShell || r.Acting.Anything
		}
	case recordChanged:
		h.changes = append(h.changes, r.Changes...)
	case recordCaveat:
		h.caveats = append(h.caveats, r.Caveat)
	case recordEnd:
		h.ended, h.cutOff, h.uncovered = true, r.CutOff, r.Uncovered
	case recordPlan:
		h.planned = nil
	case recordSteps:
		h.planned = append(h.planned, r.Steps...)
	case recordUndo, recordRedo:
		h.moving, h.latest = r.Type, max(h.latest, r.Latest)
	case recordFailed:
		h.tried, h.planned, h.moving = append(h.tried, h.planned...), nil, ""
	case recordDone:
		h.undone, h.last = h.moving == recordUndo, chain(append(h.tried, h.planned...))
		h.tried, h.planned, h.moving = nil, nil, ""
	}
}

// chain joins the steps of several attempts into one step a path.
func chain(steps []step) (joined []step) {
	at := map[name]int{}
	for _, s := range steps {
		i, again := at[s.Path]
		switch {
		case !again:
			at[s.Path], joined = len(joined), append(joined, s)
		case s.Forced && !same(s.From, joined[i].From):
			joined[i] = s
		case !same(s.From, s.To):
			joined[i].To = s.To
		}
	}
	return joined
}

func (h *history) eachState(visit func(state)) {
	for _, c := range h.changes {
		visit(c.Before)
		visit(c.After)
	}
	for _, s := range slices.Concat(h.last, h.tried, h.planned) {
		visit(s.From)
		visit(s.To)
	}
}

// A turnLog is a log open for appending, and the history that it holds so far.
type turnLog struct {
	*history
	file *safefile.Journal
	// queued are the records that a full disk has kept from the file so far.
	queued []record
}

func openLog(a archive, h *history) (*turnLog, error) {
	file, err := safefile.OpenJournal(a.log(h.number))
	return &turnLog{history: h, file: file}, err
}

// add applies the records at once, and writes them now or with the next call.
func (l *turnLog) add(records ...record) error {
	for _, r := range records {
		l.apply(r)
	}
	for l.queued = append(l.queued, records...); len(l.queued) > 0; l.queued = l.queued[1:] {
		if err := l.file.Append(l.queued[0]); err != nil {
			return err
		}
	}
	return nil
}

func changeRecords(changes []change) (records []record) {
	for chunk := range slices.Chunk(changes, recordChanges) {
		records = append(records, record{Type: recordChanged, Changes: chunk})
	}
	return records
}
