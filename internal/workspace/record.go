package workspace

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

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
	if err := safefile.MkdirAll(dir); err != nil {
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
			err = errors.Join(f.Sync(), safefile.Sync(dir))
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
	return safefile.Sync(filepath.Dir(r.file.Name()))
}

func (r record) release() {
	if r.file != nil {
		r.file.Close()
	}
}
