package transcript

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"belay/internal/safefile"
)

// ErrNotFound is wrapped by the error for a session that is not stored.
var ErrNotFound = errors.New("no such session")

// A Store is the data directory, as the home of sessions.
type Store string

// A Stored describes a session without loading it.
type Stored struct {
	ID      string    `json:"id"`
	Dir     string    `json:"dir"`
	Prompt  string    `json:"prompt"`
	Updated time.Time `json:"updated"`
	Turns   int       `json:"turns"`
}

// Path is the log of the session id.
func (s Store) Path(id string) string { return filepath.Join(string(s), "sessions", id+".jsonl") }

// Telemetry is the judge's sidecar for the session id.
func (s Store) Telemetry(id string) string { return filepath.Join(string(s), "telemetry", id+".jsonl") }

// NewID returns a name for a new session.
func NewID() string {
	var b [8]byte
	_, _ = rand.Read(b[:]) // never fails
	return hex.EncodeToString(b[:])
}

// Create starts the session id in dir.
func (s Store) Create(id, dir string) *Transcript {
	header := &Record{Type: TypeSession, Version: Version, ID: id, Dir: dir, Time: time.Now().UTC()}
	t := &Transcript{id: id, path: s.Path(id), header: header}
	t.apply(*header)
	return t
}

// Detach keeps the transcript in memory from here on.
func (t *Transcript) Detach() { t.path = "" }

// Resume opens a stored session to go on with it.
func (s Store) Resume(id string) (*Transcript, error) {
	t := &Transcript{id: id, path: s.Path(id)}
	var err error
	t.Skipped, err = s.Read(id, func(r Record) error {
		t.apply(r)
		return nil
	})
	return t, err
}

// CopyFrom fills a new session with the records of the stored session id.
func (t *Transcript) CopyFrom(s Store, id string) (err error) {
	t.header.ForkOf = id
	t.Skipped, err = s.Read(id, func(r Record) error {
		if r.Type == TypeSession || r.Type == TypeUndone {
			return nil
		}
		return t.Append(r)
	})
	return err
}

// Read calls each for every whole record of a session, and counts the others.
func (s Store) Read(id string, each func(Record) error) (skipped int, err error) {
	undecoded, load := 0, mediaLoader(s.Path(id))
	skipped, err = safefile.ReadJournal(s.Path(id), func(line []byte) error {
		var r Record
		if json.Unmarshal(line, &r) != nil {
			undecoded++
			return nil
		}
		if r.Type == TypeSession && r.Version > Version {
			return fmt.Errorf("session %s has format %d, and this belay reads up to %d: upgrade belay", id, r.Version, Version)
		}
		r.eachMedia(load)
		return each(r)
	})
	return skipped + undecoded, err
}

// Find returns the id of the one session whose id starts with prefix.
func (s Store) Find(prefix string) (string, error) {
	all, err := s.files()
	if err != nil {
		return "", err
	}
	var ids []string
	for _, f := range all {
		if f.ID == prefix {
			return prefix, nil
		}
		if prefix != "" && strings.HasPrefix(f.ID, prefix) {
			ids = append(ids, f.ID)
		}
	}
	switch len(ids) {
	case 0:
		return "", fmt.Errorf("%w: %q; 'belay sessions list' shows the stored ones", ErrNotFound, prefix)
	case 1:
		return ids[0], nil
	}
	return "", fmt.Errorf("%w: %q is the start of %d ids; give more of it", ErrNotFound, prefix, len(ids))
}

// Latest returns the id of the session that was last used in dir.
func (s Store) Latest(dir string) (string, error) {
	list, err := s.list(dir, 1)
	if err != nil {
		return "", err
	}
	if len(list) == 0 {
		return "", fmt.Errorf("%w: none began in %s; leave out --continue, or name one with --resume", ErrNotFound, dir)
	}
	return list[0].ID, nil
}

// List returns the sessions that began in dir, or all if dir is empty, newest first.
func (s Store) List(dir string) ([]Stored, error) { return s.list(dir, -1) }

func (s Store) list(dir string, limit int) ([]Stored, error) {
	all, err := s.files()
	list := []Stored{}
	for _, f := range all {
		if len(list) == limit {
			break
		}
		if s.describe(&f, dir); dir == "" || f.Dir == dir {
			list = append(list, f)
		}
	}
	return list, err
}

// files lists the ids and times of all sessions, newest first.
func (s Store) files() ([]Stored, error) {
	entries, err := os.ReadDir(filepath.Dir(s.Path("")))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all []Stored
	for _, e := range entries {
		id, ok := strings.CutSuffix(e.Name(), ".jsonl")
		if info, err := e.Info(); ok && err == nil {
			all = append(all, Stored{ID: id, Updated: info.ModTime()})
		}
	}
	slices.SortFunc(all, func(a, b Stored) int { return b.Updated.Compare(a.Updated) })
	return all, nil
}

// Delete removes a session, its files and its telemetry.
func (s Store) Delete(id string) error {
	if err := os.Remove(s.Telemetry(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.RemoveAll(FilesDir(s.Path(id))); err != nil {
		return err
	}
	return os.Remove(s.Path(id))
}
