package workspace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"belay/internal/safefile"
	"belay/internal/text"
)

// Recover deals with the changes in this checkout that a crash cut off: one that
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
		note, failed := w.recoverIntent(path)
		if note != "" {
			notes = append(notes, note)
		}
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("recovering an unfinished change: %w; fix the cause, or remove %s to keep the files as they are", failed, path))
		}
	}
	return notes, err
}

func (w *Workspace) recoverIntent(path string) (note string, err error) {
	lock, err := safefile.TryLock(path, 0)
	if errors.Is(err, safefile.ErrLocked) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer lock.Unlock()
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	if !json.Valid(data) {
		// It was cut off while being written, before any file was touched. Or
		// its writer has just dropped it, and the lock made an empty one.
		return "", drop(lock, false)
	}
	var in intent
	if err := json.Unmarshal(data, &in); err != nil || in.Version != intentVersion {
		return "", errors.New("its record is from another version of belay")
	}
	if in.finished() {
		for _, s := range in.Steps {
			s.removeTemp()
		}
		return "", drop(lock, true)
	}
	in.begun = len(in.Steps)
	foreign, err := in.rollBack(w.afterStep)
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
	return note, drop(lock, true)
}

func (w *Workspace) list(paths []string) string {
	var names []string
	for _, p := range paths {
		names = append(names, w.Rel(p))
	}
	return text.List(names)
}
