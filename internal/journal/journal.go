// Package journal keeps append-only logs of JSON records, one a line, that
// survive a crash or a full disk at any byte.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"belay/internal/durable"
)

// MaxRecord is the size in bytes of the longest line that is written or read.
const MaxRecord = 64 << 20

// A Log is a journal open for appending. It is safe for concurrent use, and
// several processes may append to one file.
type Log struct {
	mu    sync.Mutex
	file  *os.File
	whole int64 // a size at which the file is known to end in a whole line
	named bool  // the file's name has been made durable
}

// Open opens the journal at path, creating it and its directories for the owner
// alone. A torn last line does no harm to what is appended after it.
func Open(path string) (*Log, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return &Log{file: file}, nil
}

// Append adds v as one line, in one write. On an error no part of the line is
// left, and a later Append may succeed. The record outlives the process at
// once, and a power cut after Sync.
func (l *Log) Append(v any) error {
	line := bytes.NewBufferString("\n") // written only to end a torn line
	enc := json.NewEncoder(line)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return err
	}
	if line.Len() > MaxRecord {
		return fmt.Errorf("%s: a record of %d bytes is over the limit of %d", l.file.Name(), line.Len(), MaxRecord)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	// The lock keeps another process's record from falling to the truncation
	// below. Where the file system has no locks, appends are still whole.
	fd := int(l.file.Fd())
	for errors.Is(unix.Flock(fd, unix.LOCK_EX), unix.EINTR) {
	}
	defer func() { _ = unix.Flock(fd, unix.LOCK_UN) }()

	size, torn, err := l.tail()
	if err != nil {
		return err
	}
	data := line.Bytes()
	if !torn {
		data = data[1:]
	}
	if _, err := l.file.Write(data); err != nil {
		_ = l.file.Truncate(size) // failing that, the next Append finds the line torn
		return err
	}
	l.whole = size + int64(len(data))
	return nil
}

func (l *Log) tail() (size int64, torn bool, err error) {
	info, err := l.file.Stat()
	if err != nil {
		return 0, false, err
	}
	if size = info.Size(); size == 0 || size == l.whole {
		return size, false, nil
	}
	var last [1]byte
	_, err = l.file.ReadAt(last[:], size-1)
	return size, last[0] != '\n', err
}

// Sync makes the records appended so far, and the file's name, durable.
func (l *Log) Sync() error {
	if err := l.file.Sync(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.named {
		return nil
	}
	if err := durable.Sync(filepath.Dir(l.file.Name())); err != nil {
		return err
	}
	l.named = true
	return nil
}

// Close closes the journal without syncing it. Closing twice is harmless.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.file.Close(); !errors.Is(err, fs.ErrClosed) {
		return err
	}
	return nil
}
