package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/durable"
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
func (in *intent) rollBack(reached func(step string) error) (foreign []string, err error) {
	// First, so that the room they take is free for the pre-images.
	for _, s := range in.Steps {
		unlink(filepath.Join(filepath.Dir(s.Host), s.Temp), 0)
	}
	for _, s := range in.Steps[:in.begun] {
		before, after := s.state()
		if !before && !after {
			foreign = append(foreign, s.Name)
		}
		if before || !after {
			continue
		}
		failed := inParent(s.Host, func(dir handle, base string) error {
			if s.Before.Exists {
				defer unlink(filepath.Join(filepath.Dir(s.Host), s.Temp), 0)
				if err := dir.stage(s.Temp, s.Before.Data, s.Before); err != nil {
					return err
				}
			}
			if err := reached("restoring"); err != nil {
				return err
			}
			return dir.commit(s.Temp, base, !s.Before.Exists)
		})
		if errors.Is(failed, fs.ErrNotExist) {
			foreign = append(foreign, s.Name) // Its directory has been removed.
		} else if failed != nil {
			err = errors.Join(err, pathError(s.Name, failed))
		}
	}
	for _, dir := range slices.Backward(in.Dirs) {
		unlink(dir, unix.AT_REMOVEDIR)
	}
	return foreign, err
}

// unlink removes what may be absent, or a directory that may be in use.
func unlink(host string, flags int) {
	_ = inParent(host, func(dir handle, base string) error { return unix.Unlinkat(int(dir), base, flags) })
}

// A record is an intent's locked file. The zero record stores nothing.
type record struct{ file *os.File }

func (w *Workspace) intentDir() string {
	return filepath.Join(w.opts.DataDir, "intents", digest([]byte(w.policy.Root()))[:32])
}

func (w *Workspace) record(in *intent) (record, error) {
	if w.opts.DataDir == "" {
		return record{}, nil
	}
	dir := w.intentDir()
	if err := durable.MkdirAll(dir); err != nil {
		return record{}, err
	}
	for {
		f, err := os.CreateTemp(dir, "*.json")
		if err != nil {
			return record{}, err
		}
		r := record{f}
		if err = unix.Flock(int(f.Fd()), unix.LOCK_EX); err == nil && r.dropped() {
			// A Recover took the file for an orphan before it was locked.
			r.release()
			continue
		}
		if err == nil {
			err = json.NewEncoder(f).Encode(in)
		}
		if err == nil {
			err = errors.Join(f.Sync(), durable.Sync(dir))
		}
		if err != nil {
			os.Remove(f.Name())
			r.release()
			return record{}, err
		}
		return r, nil
	}
}

func (r record) dropped() bool {
	_, err := os.Lstat(r.file.Name())
	return errors.Is(err, fs.ErrNotExist)
}

// drop removes the record. That must be durable if the intent has several
// steps: back after a power cut, and one of its files changed since, it would
// take back the others.
func (r record) drop(durably bool) error {
	if r.file == nil {
		return nil
	}
	if err := os.Remove(r.file.Name()); err != nil || !durably {
		return err
	}
	return durable.Sync(filepath.Dir(r.file.Name()))
}

func (r record) release() {
	if r.file != nil {
		r.file.Close()
	}
}

// Recover settles the changes in this checkout that a crash cut off: one that
// had reached every file stays, and any other is taken back. It leaves alone a
// file that has been changed since, and the intents of a belay that is alive.
// The notes are for the user.
func (w *Workspace) Recover() (notes []string, err error) {
	if w.opts.DataDir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(w.intentDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		path := filepath.Join(w.intentDir(), e.Name())
		note, failed := w.settle(path)
		if note != "" {
			notes = append(notes, note)
		}
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("recovering an unfinished change: %w; fix the cause, or remove %s to keep the files as they are", failed, path))
		}
	}
	return notes, err
}

func (w *Workspace) settle(path string) (note string, err error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	r := record{f}
	defer r.release()
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) || r.dropped() {
		return "", nil
	} else if err != nil {
		return "", err
	}
	data, err := io.ReadAll(f)
	if err != nil {
		return "", err
	}
	if !json.Valid(data) {
		// It was cut off while being written, before any file was touched.
		return "", r.drop(false)
	}
	var in intent
	if err := json.Unmarshal(data, &in); err != nil || in.Version != intentVersion {
		return "", errors.New("its record is from another version of belay")
	}
	if in.finished() {
		for _, s := range in.Steps {
			unlink(filepath.Join(filepath.Dir(s.Host), s.Temp), 0)
		}
		return "", r.drop(true)
	}
	in.begun = len(in.Steps)
	foreign, err := in.rollBack(w.reached)
	if err != nil {
		return "", err
	}
	var names []string
	for _, s := range in.Steps {
		names = append(names, s.Name)
	}
	note = "Took back a change that was cut off, to " + w.list(names) + "."
	if len(foreign) > 0 {
		note += " Changed since, and left alone: " + w.list(foreign) + "."
	}
	return note, r.drop(true)
}

func (w *Workspace) list(paths []string) string {
	const most = 5
	var names []string
	for _, p := range paths[:min(len(paths), most)] {
		names = append(names, w.Rel(p))
	}
	if len(paths) > most {
		names = append(names, fmt.Sprintf("and %d more", len(paths)-most))
	}
	return strings.Join(names, ", ")
}
