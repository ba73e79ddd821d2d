package workspace

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"belay/internal/safefile"
)

const intentVersion = 1

// An intent is the stored plan of one Apply. It is whole on disk before any
// file is touched, and its writer holds a lock on it for as long as it lives.
type intent struct {
	Version int `json:"version"`
	// Dirs are the directories to be made, parents first.
	Dirs  []string `json:"dirs,omitempty"`
	Steps []step   `json:"steps"`
	// begun counts the steps whose rename may have happened.
	begun int
}

type step struct {
	// Name is the path as a command sees it, and Host as belay does.
	Name string `json:"name"`
	Host string `json:"host"`
	// Temp is the name, beside the file, where its next content is staged.
	Temp   string `json:"temp"`
	Before Image  `json:"before"`
	// After is the SHA-256 of the new content, and empty for a deletion.
	After string `json:"after,omitempty"`
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// state reports whether the file is as the step found it or as it leaves it.
// If neither, somebody else has changed it.
func (s step) state() (before, after bool) {
	now, err := load(s.Host, s.Name, nil)
	switch {
	case err != nil:
		return false, false
	case !now.Exists:
		return !s.Before.Exists, s.After == ""
	}
	return now.same(s.Before), !now.Link && digest(now.Data) == s.After
}

func (in *intent) finished() bool {
	return !slices.ContainsFunc(in.Steps, func(s step) bool {
		_, after := s.state()
		return !after
	})
}

// rollBack removes what was staged and restores each file that stands as the
// intent left it. It returns the files that somebody else has changed. It can
// be cut off and run again.
func (in *intent) rollBack(afterStep func(step string) error) (foreign []string, err error) {
	// The staged files go first, to free room for the old content.
	for _, s := range in.Steps {
		s.removeTemp()
	}
	for _, s := range in.Steps[:in.begun] {
		before, after := s.state()
		if !before && !after {
			foreign = append(foreign, s.Name)
		}
		if before || !after {
			continue
		}
		failed := safefile.InParent(s.Host, func(dir safefile.Dir, base string) error {
			if s.Before.Exists {
				defer s.removeTemp()
				if err := stage(dir, s.Temp, s.Before.Data, s.Before); err != nil {
					return err
				}
			}
			if err := afterStep("restoring"); err != nil {
				return err
			}
			return commit(dir, s.Temp, base, !s.Before.Exists)
		})
		if errors.Is(failed, fs.ErrNotExist) {
			foreign = append(foreign, s.Name) // Its directory has been removed.
		} else if failed != nil {
			err = errors.Join(err, pathError(s.Name, failed))
		}
	}
	for _, dir := range slices.Backward(in.Dirs) {
		_ = safefile.InParent(dir, safefile.Dir.Rmdir) // it may be absent, or in use
	}
	return foreign, err
}

func (s step) removeTemp() {
	_ = safefile.InParent(filepath.Join(filepath.Dir(s.Host), s.Temp), safefile.Dir.Unlink) // it may be absent
}

func (w *Workspace) intentDir() string {
	return filepath.Join(w.opts.DataDir, "intents", digest([]byte(w.policy().Root()))[:32])
}

// record stores in durably, and returns the lock on its file. With no data
// directory it stores nothing, and the lock is nil.
func (w *Workspace) record(in *intent) (*safefile.Lock, error) {
	if w.opts.DataDir == "" {
		return nil, nil
	}
	data, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(w.intentDir(), rand.Text()+".json")
	lock, err := safefile.LockFile(path)
	if err != nil {
		return nil, err
	}
	// In place, since the lock is on this very file.
	if err := cmp.Or(os.WriteFile(path, data, 0o600), safefile.Sync(path), safefile.Sync(w.intentDir())); err != nil {
		os.Remove(path)
		lock.Unlock()
		return nil, err
	}
	return lock, nil
}

// drop removes a stored intent. That must be durable if it has several steps:
// if it came back after a power cut and one of its files had changed since,
// Recover would take back the others.
func drop(lock *safefile.Lock, durably bool) error {
	if lock == nil {
		return nil
	}
	if err := os.Remove(lock.Path()); err != nil || !durably {
		return err
	}
	return safefile.Sync(filepath.Dir(lock.Path()))
}
