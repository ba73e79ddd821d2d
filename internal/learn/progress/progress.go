// Package progress keeps a learner's append-only log: what happened in their
// sessions, and what it earned. Nothing that a record grants is ever taken back.
package progress

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"belay/internal/safefile"
)

// Version is the version of the records.
const Version = 1

// The kinds of record.
const (
	KindEvent  = "event"  // Event
	KindQuest  = "quest"  // the quest Key was completed, for XP and Unlocks
	KindLevel  = "level"  // the level Key was finished, for Unlocks
	KindSkip   = "skip"   // the level Key was skipped, for Unlocks
	KindAnswer = "answer" // the confirm check Key got its answer
	KindPack   = "pack"   // the pack Key was confirmed with this Hash; with none, removed
)

// A Record is one line of the log.
type Record struct {
	Version int       `json:"v"`
	Time    time.Time `json:"time"`
	Kind    string    `json:"kind"`
	Key     string    `json:"key,omitempty"`
	XP      int       `json:"xp,omitempty"`
	Unlocks []string  `json:"unlocks,omitempty"`
	Hash    string    `json:"hash,omitempty"`
	Event   *Event    `json:"event,omitempty"`
}

// A State is the sum of a log. Its zero value is not usable: see New.
type State struct {
	XP     int
	Events []Event
	// Completed holds the keys of quests, and Unlocked features, as they were earned.
	Completed, Unlocked []string
	// Packs gives the confirmed hash of each added pack.
	Packs map[string]string
	// Damaged counts the lines that could not be read.
	Damaged int

	marks   map[[2]string]int
	replies map[string]int
}

// New returns the state of an empty log.
func New() *State {
	return &State{Packs: map[string]string{}, marks: map[[2]string]int{}, replies: map[string]int{}}
}

// Read sums the log at path. A missing log is an empty one.
func Read(path string) (*State, error) {
	s := New()
	torn, err := safefile.ReadJournal(path, func(line []byte) error {
		var r Record
		switch err := json.Unmarshal(line, &r); {
		case r.Version > Version:
			return fmt.Errorf("%s has version %d, which needs a newer belay", path, r.Version)
		case err != nil || r.Version < 1:
			s.Damaged++
		default:
			s.Add(r)
		}
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s.Damaged += torn
	return s, nil
}

// Append adds records to the log at path. Several processes may do so at once.
func Append(path string, records ...Record) error {
	if len(records) == 0 {
		return nil
	}
	log, err := safefile.OpenJournal(path)
	if err != nil {
		return err
	}
	for _, r := range records {
		r.Version, r.Time = Version, time.Now().UTC().Truncate(time.Second)
		if err == nil {
			err = log.Append(r)
		}
	}
	if err == nil && records[len(records)-1].Kind != KindEvent {
		err = log.Sync()
	}
	return cmp.Or(err, log.Close())
}

// Add applies a record. One that repeats an earlier one earns nothing more.
func (s *State) Add(r Record) {
	if e := r.Event; e != nil {
		if e.Type == "assistant" && !e.Nested {
			s.replies[e.Session]++
		}
		s.Events = append(s.Events, *e)
		s.Events[len(s.Events)-1].Replies = s.replies[e.Session]
		return
	}
	if r.Kind == KindPack {
		if s.Packs[r.Key] = r.Hash; r.Hash == "" {
			delete(s.Packs, r.Key)
		}
		return
	}
	if !s.Has(r.Kind, r.Key) {
		s.marks[[2]string{r.Kind, r.Key}] = len(s.Events)
		if r.Kind == KindQuest {
			s.XP += max(r.XP, 0)
			s.Completed = append(s.Completed, r.Key)
		}
	}
	for _, feature := range r.Unlocks {
		if !slices.Contains(s.Unlocked, feature) {
			s.Unlocked = append(s.Unlocked, feature)
		}
	}
}

// Has reports whether the log has such a record.
func (s *State) Has(kind, key string) bool {
	_, ok := s.Mark(kind, key)
	return ok
}

// Mark returns how many events came before the first such record.
func (s *State) Mark(kind, key string) (events int, ok bool) {
	events, ok = s.marks[[2]string{kind, key}]
	return events, ok
}
