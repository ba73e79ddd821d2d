// Package ledger keeps a durable record of each change that belay makes outside
// this machine, so that a crash never causes one to be silently repeated.
//
// A record is written before the call and replaced by the outcome after it. A
// record with no outcome means that the call may or may not have happened.
package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// ErrUnknown marks the error of a call that may have taken effect, such as a
// timeout. Its record must be left unfinished.
var ErrUnknown = errors.New("the outcome is unknown")

// A State is what is known of a call.
type State int

// The states.
const (
	None    State = iota // the call never began
	Unknown              // it began, and may or may not have happened
	Done                 // it ended, in success or failure
)

// An Entry is one call.
type Entry struct {
	Session string          `json:"session"`
	CallID  string          `json:"call_id"`
	Tool    string          `json:"tool"`
	What    string          `json:"what"`
	Args    json.RawMessage `json:"args,omitempty"`
	// Time is when the call began. Begin sets it.
	Time time.Time `json:"time"`

	path string // of its unfinished record
}

// A Redactor takes secrets out of what is stored.
type Redactor interface {
	String(string) string
	JSON([]byte) []byte
}

// A Ledger holds the records of one checkout. Any number of goroutines and
// processes may use it at once.
type Ledger struct {
	// Redactor, if set before first use, sees all text and arguments before they
	// are stored. Calls are still matched by their arguments as given.
	Redactor Redactor

	dir string
}

// Open returns the ledger of the checkout at root. It touches no file.
func Open(dataDir, root string) *Ledger {
	return &Ledger{dir: filepath.Join(dataDir, "effects", digest(root))}
}

// A Pending is a call that has begun.
type Pending struct {
	ledger *Ledger
	record record
}

// Begin records that a call is about to be made. If it fails, the call must not
// be made.
func (l *Ledger) Begin(e Entry) (*Pending, error) {
	r := record{Version: version, Entry: e, Key: callKey(e.Tool, e.Args)}
	r.Time = time.Now().UTC()
	if l.Redactor != nil {
		r.What, r.Args = l.Redactor.String(r.What), l.Redactor.JSON(r.Args)
	}
	if !json.Valid(r.Args) {
		r.Args = nil
	}
	// The time keeps a reused call id from overwriting an unsettled record.
	r.path = filepath.Join(l.dir, "open", fmt.Sprintf("%s-%d.json", r.Key, r.Time.UnixNano()))
	if err := r.write(r.path); err != nil {
		return nil, fmt.Errorf("cannot record the call before making it: %w", err)
	}
	return &Pending{l, r}, nil
}

// Finish records the call's outcome.
func (p *Pending) Finish(text string, failed bool) error {
	return p.ledger.finish(p.record, text, failed)
}

func (l *Ledger) finish(r record, text string, failed bool) error {
	if l.Redactor != nil {
		text = l.Redactor.String(text)
	}
	r.Outcome = &outcome{Text: text, Failed: failed}
	if err := r.write(l.donePath(r.Session, r.CallID)); err != nil {
		return fmt.Errorf("cannot record the call's outcome: %w", err)
	}
	return remove(r.path)
}

func (l *Ledger) donePath(session, callID string) string {
	return filepath.Join(l.dir, "done", digest(session), digest(callID)+".json")
}

// Result says what became of a call, and gives its result if it is Done.
func (l *Ledger) Result(session, callID string) (text string, failed bool, state State) {
	for _, r := range l.unfinished("") {
		if r.Session == session && r.CallID == callID {
			return "", false, Unknown
		}
	}
	switch r, err := read(l.donePath(session, callID)); {
	case errors.Is(err, fs.ErrNotExist):
		return "", false, None
	case err != nil || r.Outcome == nil:
		return "", false, Unknown
	default:
		return r.Outcome.Text, r.Outcome.Failed, Done
	}
}

// unfinished returns the records with no outcome whose key starts with key,
// oldest first. A record that cannot be read still counts.
func (l *Ledger) unfinished(key string) []record {
	var open []record
	for _, path := range list(filepath.Join(l.dir, "open"), key) {
		r, err := read(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			r = record{Entry: Entry{What: "a call whose record cannot be read: " + err.Error(), path: path}}
		} else if done, err := read(l.donePath(r.Session, r.CallID)); err == nil && done.Time.Equal(r.Time) {
			continue // a kill came between the two steps of finish
		}
		open = append(open, r)
	}
	slices.SortStableFunc(open, func(a, b record) int { return a.Time.Compare(b.Time) })
	return open
}

// Unknown lists the calls, of any session, that began and have no outcome,
// oldest first.
func (l *Ledger) Unknown() []Entry {
	var entries []Entry
	for _, r := range l.unfinished("") {
		entries = append(entries, r.Entry)
	}
	return entries
}

// Unsettled returns the oldest call with an unknown outcome that is the same as
// this one. Key order, spacing and empty values do not make calls differ.
func (l *Ledger) Unsettled(tool string, args json.RawMessage) (Entry, bool) {
	if open := l.unfinished(callKey(tool, args)); len(open) > 0 {
		return open[0].Entry, true
	}
	return Entry{}, false
}

// Settle gives an outcome to an entry from Unknown or Unsettled.
func (l *Ledger) Settle(e Entry, text string) error {
	r, err := read(e.path)
	if err != nil {
		return remove(e.path)
	}
	return l.finish(r, text, false)
}

// Forget removes a session's records.
func (l *Ledger) Forget(session string) error {
	var errs []error
	for _, path := range list(filepath.Join(l.dir, "open"), "") {
		if r, err := read(path); err == nil && r.Session == session {
			errs = append(errs, remove(path))
		}
	}
	return errors.Join(append(errs, os.RemoveAll(filepath.Dir(l.donePath(session, ""))))...)
}

// An Attempt tells a look-up which traces can be those of an unsettled call.
type Attempt struct {
	// Since is when the call began.
	Since time.Time
	// Claimed holds the results of the identical calls that did finish. What
	// they name is theirs.
	Claimed []string
}

type attemptKey struct{}

// Context returns the context in which to look e up at the remote service.
func (l *Ledger) Context(ctx context.Context, e Entry) context.Context {
	attempt := Attempt{Since: e.Time}
	if open, err := read(e.path); err == nil {
		sessions, _ := os.ReadDir(filepath.Join(l.dir, "done")) // there may be none
		for _, session := range sessions {
			for _, path := range list(filepath.Join(l.dir, "done", session.Name()), "") {
				if r, err := read(path); err == nil && r.Key == open.Key && r.Outcome != nil {
					attempt.Claimed = append(attempt.Claimed, r.Outcome.Text)
				}
			}
		}
	}
	return context.WithValue(ctx, attemptKey{}, attempt)
}

// AttemptIn returns what Context put into ctx, or the zero Attempt.
func AttemptIn(ctx context.Context) Attempt {
	attempt, _ := ctx.Value(attemptKey{}).(Attempt)
	return attempt
}
