package safefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
)

// MaxRecord is the size in bytes of the longest line that is written or read.
const MaxRecord = 64 << 20

// A Journal is an append-only log of JSON records, one a line, that survives a
// crash or a full disk at any byte. It is safe for concurrent use, and several
// processes may append to one file.
type Journal struct {
	mu    sync.Mutex
	file  *os.File
	whole int64 // a size at which the file is known to end in a whole line
	named bool  // the file's name has been made durable
}

// OpenJournal opens the journal at path, creating it and its directories for the owner
// alone. A torn last line does no harm to what is appended after it.
func OpenJournal(path string) (*Journal, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return &Journal{file: file}, nil
}

// Append adds v as one line, in one write. On an error no part of the line is
// left, and a later Append may succeed. The record outlives the process at
// once, and a power cut after Sync.
func (j *Journal) Append(v any) error {
	line := bytes.NewBufferString("\n") // written only to end a torn line
	enc := json.NewEncoder(line)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return err
	}
	if line.Len() > MaxRecord {
		return fmt.Errorf("%s: a record of %d bytes is over the limit of %d", j.file.Name(), line.Len(), MaxRecord)
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	// The lock keeps another process's record from falling to the truncation
	// below. Where the file system has no locks, appends are still whole.
	if lock := flock.New(j.file.Name(), flock.SetFlag(os.O_RDWR)); lock.Lock() == nil {
		defer lock.Close()
	}

	size, torn, err := j.tail()
	if err != nil {
		return err
	}
	data := line.Bytes()
	if !torn {
		data = data[1:]
	}
	if _, err := j.file.Write(data); err != nil {
		_ = j.file.Truncate(size) // failing that, the next Append finds the line torn
		return err
	}
	j.whole = size + int64(len(data))
	return nil
}

func (j *Journal) tail() (size int64, torn bool, err error) {
	info, err := j.file.Stat()
	if err != nil {
		return 0, false, err
	}
	if size = info.Size(); size == 0 || size == j.whole {
		return size, false, nil
	}
	var last [1]byte
	_, err = j.file.ReadAt(last[:], size-1)
	return size, last[0] != '\n', err
}

// Sync makes the records appended so far, and the file's name, durable.
func (j *Journal) Sync() error {
	if err := j.file.Sync(); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.named {
		return nil
	}
	if err := Sync(filepath.Dir(j.file.Name())); err != nil {
		return err
	}
	j.named = true
	return nil
}

// Close closes the journal without syncing it. Closing twice is harmless.
func (j *Journal) Close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.file.Close(); !errors.Is(err, fs.ErrClosed) {
		return err
	}
	return nil
}
