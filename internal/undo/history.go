package undo

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"belay/internal/safefile"
)

const (
	logVersion = 2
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
	// Number is the turn's number in its session: the one that [Store.Reserve] gave, which the checkout uses too.
	Number int `json:"number,omitempty"`
}

// A record is one line of a turn's log.
type record struct {
	Type recordType `json:"type"`

	Header    *header       `json:"turn,omitempty"`
	Layout    *layout       `json:"layout,omitempty"`
	Watched   bool          `json:"watched,omitempty"`
	Acting    *acting       `json:"acting,omitempty"`
	Branches  []string      `json:"branches,omitempty"`
	Changes   []change      `json:"changes,omitempty"`
	Refs      []refChange   `json:"refs,omitempty"`
	Kept      []keptContent `json:"kept,omitempty"`
	Caveat    string        `json:"caveat,omitempty"`
	Uncovered []string      `json:"uncovered,omitempty"`
	CutOff    bool          `json:"cut_off,omitempty"`
	Steps     []step        `json:"steps,omitempty"`
	// Latest is the number of the newest turn at the time of an undo.
	Latest int `json:"latest,omitempty"`
	// Order counts the undos of a checkout. Part and All say how much of the turn one takes.
	Order int  `json:"order,omitempty"`
	Part  bool `json:"part,omitempty"`
	All   bool `json:"all,omitempty"`
}

type recordType string

const (
	recordTurn     recordType = "turn"
	recordSeen     recordType = "seen" // a file tool's paths, before there is a snapshot
	recordSnapshot recordType = "snapshot"
	recordActing   recordType = "acting" // the tools that run from now on
	recordRefs     recordType = "refs"
	recordKept     recordType = "kept"
	recordObjects  recordType = "objects"
	recordShown    recordType = "shown" // the person has been shown the changes that may be theirs
	recordChanged  recordType = "changes"
	recordCaveat   recordType = "caveat"
	recordEnd      recordType = "end"
	recordPlan     recordType = "plan" // starts a list of steps
	recordSteps    recordType = "steps"
	recordUndo     recordType = "undo" // the steps are complete, and are about to be taken
	recordRedo     recordType = "redo"
	recordDone     recordType = "done"
	recordFailed   recordType = "failed"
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
	// Watched says that the broker reports what the tools that may change anything do.
	Watched bool `json:"watched,omitempty"`
}

// edits reports whether path is a file tool's, or a directory above one.
func (a acting) edits(path string) bool {
	return slices.ContainsFunc(a.Paths, func(p name) bool { return safefile.Within(string(p), path) })
}

// A change is a path's move from one state to another.
type change struct {
	Path   name   `json:"path"`
	Before state  `json:"before,omitzero"`
	After  state  `json:"after,omitzero"`
	By     author `json:"by,omitempty"`
	// Guessed says that only the clock makes it a tool's, and Mixed that someone else wrote the path after the tool.
	Guessed bool `json:"guessed,omitempty"`
	Mixed   bool `json:"mixed,omitempty"`
	// Member says that the path is a file of a database. It is logged with the others even if it is the same.
	Member bool `json:"member,omitempty"`

	ctime int64
	known bool // a file tool or the broker has named the path
	blind bool // a person may have written it after the command, unnoticed
}

// An author is who is taken to have made a change.
type author string

const (
	byTool author = ""
	// byUnknown is a person, or a command that the broker did not see.
	byUnknown author = "unknown"
	// byShared marks git state that other worktrees use too.
	byShared author = "shared"
	// byOutsider cannot be the turn: it had run no command yet, or the change is
	// another worktree's own.
	byOutsider author = "outsider"
)

func (a author) takenBack(all bool) bool { return a == byTool || all && a != byOutsider }

// A move is an undo or a redo.
type move struct {
	steps []step
	refs  []refChange
	// latest, order, part and all are as in its record.
	latest, order int
	part, all     bool
}

// A history is everything that a turn's log says.
type history struct {
	header
	number   int
	ready    bool // a tool could run
	ranShell bool
	watched  bool // there was a broker
	// snapshotAt is how many changes came before the snapshot, or -1 if there is none. seen then takes its place.
	snapshotAt int
	seen       []change
	acting     acting
	branches   []string
	changes    []change
	refs       []refChange
	objects    []change
	// kept is the content that this turn stored late, and later that of the turns after it.
	kept, later map[identity]keptContent
	caveats     []string
	uncovered   []string
	ended       bool
	cutOff      bool
	shown       bool

	// undos are those in effect, oldest first. redone is the last move, if that was a redo.
	undos  []move
	redone move
	// steps holds every step that was ever planned.
	steps []step
	// tried holds what attempts did that did not finish, oldest first.
	tried, planned move
	// moving is recordUndo or recordRedo while planned is being carried out.
	moving recordType
}

func newHistory(number int) *history {
	return &history{number: number, snapshotAt: -1, kept: map[identity]keptContent{}}
}

func readHistory(a archive, number int) (*history, error) {
	h := newHistory(number)
	_, err := safefile.ReadJournal(a.log(number), func(line []byte) error {
		var r record
		if err := json.Unmarshal(line, &r); err != nil {
			return fmt.Errorf("%s is damaged (%w): remove it to go on", a.log(number), err)
		}
		if r.Header != nil && (r.Header.Version < 1 || r.Header.Version > logVersion) {
			return fmt.Errorf("%s has format %d, which this belay cannot read: upgrade belay", a.log(number), r.Header.Version)
		}
		h.apply(r)
		return nil
	})
	return h, err
}

func (h *history) apply(r record) {
	if r.Layout != nil {
		h.Layout = *r.Layout
	}
	switch r.Type {
	case recordTurn:
		if r.Header != nil {
			h.header = *r.Header
		}
		if h.Version == 1 { // it always began with one
			h.snapshotAt = 0
		}
	case recordSeen:
		h.seen = append(h.seen, r.Changes...)
	case recordSnapshot:
		h.snapshotAt, h.watched = len(h.changes), r.Watched
	case recordActing:
		if h.ready, h.branches = true, r.Branches; r.Acting != nil {
			h.acting, h.ranShell = *r.Acting, h.ranShell || r.Acting.Anything
		}
	case recordChanged:
		h.changes = append(h.changes, r.Changes...)
	case recordRefs:
		h.refs = append(h.refs, r.Refs...)
	case recordObjects:
		h.objects = append(h.objects, r.Changes...)
	case recordKept:
		for _, k := range r.Kept {
			h.learn(k)
		}
	case recordCaveat:
		h.caveats = append(h.caveats, r.Caveat)
	case recordEnd:
		h.ended, h.cutOff, h.uncovered = true, r.CutOff, r.Uncovered
	case recordShown:
		h.shown = true
	default:
		h.applyMove(r)
	}
}

func (h *history) applyMove(r record) {
	switch m := &h.planned; r.Type { //nolint:exhaustive // apply has taken the others
	case recordPlan:
		*m = move{}
	case recordSteps:
		m.steps, m.refs, h.steps = append(m.steps, r.Steps...), append(m.refs, r.Refs...), append(h.steps, r.Steps...)
		for _, s := range r.Steps {
			if f := s.From; f.stored() {
				h.learn(keptContent{Ino: f.Ino, Size: f.Size, Mtime: f.Mtime, Sum: f.Sum})
			}
		}
	case recordUndo, recordRedo:
		h.moving, m.latest, m.order, m.part, m.all = r.Type, r.Latest, r.Order, r.Part, r.All
	case recordFailed:
		h.tried.steps, h.tried.refs = append(h.tried.steps, m.steps...), append(h.tried.refs, m.refs...)
		*m, h.moving = move{}, ""
	case recordDone:
		m.steps, m.refs, h.redone = chain(append(h.tried.steps, m.steps...)), append(h.tried.refs, m.refs...), move{}
		if h.moving == recordUndo {
			h.undos = append(h.undos, *m)
		} else {
			h.undos, h.redone = h.undos[:max(len(h.undos)-1, 0)], *m
		}
		h.tried, *m, h.moving = move{}, move{}, ""
	}
}

// undone reports whether the whole turn has been taken back.
func (h *history) undone() bool {
	return slices.ContainsFunc(h.undos, func(m move) bool { return !m.part })
}

func (h *history) learn(k keptContent) {
	if _, ok := h.kept[k.identity()]; !ok {
		h.kept[k.identity()] = k
	}
}

// resolve gives a state the content that was stored after it was logged.
func (h *history) resolve(s state) state {
	if !s.unkept() {
		return s
	}
	k, ok := h.kept[s.identity()]
	if !ok {
		k, ok = h.later[s.identity()]
	}
	if ok {
		s.Gap, s.Sum, s.Size = covered, k.Sum, s.Size+k.Grown
	}
	return s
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
	for _, c := range slices.Concat(h.seen, h.changes, h.objects) {
		visit(c.Before)
		visit(c.After)
	}
	for _, s := range h.steps {
		visit(s.From)
		visit(s.To)
	}
	for _, k := range h.kept {
		visit(state{Kind: regular, Size: k.Size + k.Grown, Sum: k.Sum})
	}
}

// A turnLog is a log open for appending, and the history that it holds so far.
type turnLog struct {
	*history
	file *safefile.Journal
	// queued are the records that a full disk has kept from the file so far.
	queued []record
	// unsaved says that changes have been added since the log was made durable.
	unsaved bool
}

func openLog(a archive, h *history) (*turnLog, error) {
	file, err := safefile.OpenJournal(a.log(h.number))
	return &turnLog{history: h, file: file}, err
}

// add applies the records at once, and writes them now or with the next call.
func (l *turnLog) add(records ...record) error {
	for _, r := range records {
		l.apply(r)
		l.unsaved = l.unsaved || r.Type == recordChanged || r.Type == recordKept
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
