// Package lease lets one belay at a time change a checkout. The lease is a lock
// that the kernel drops with its process, so a dead holder never blocks.
package lease

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// How long Acquire waits: briefly for a holder that is exiting, and longer for
// one that has not yet written its process id or has just been killed.
const (
	exitGrace    = 150 * time.Millisecond
	unnamedGrace = 2 * time.Second
)

// A Lease is the right to change one checkout.
type Lease struct{ file *os.File }

// A HeldError says that another process has the lease.
type HeldError struct {
	Root string
	PID  int // 0 if unknown
}

func (e *HeldError) Error() string {
	who := "another belay"
	if e.PID > 0 {
		who += fmt.Sprintf(" (pid %d)", e.PID)
	}
	return fmt.Sprintf("%s holds the lease on %s: wait for it or end it, "+
		"or work beside it with --worktree or --sandbox read-only", who, e.Root)
}

// Acquire takes the lease on the checkout at root, however that path is
// spelled. If it is taken, the error is a *HeldError.
func Acquire(dataDir, root string) (*Lease, error) {
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	sum := sha256.Sum256([]byte(root))
	path := filepath.Join(dataDir, "leases", fmt.Sprintf("%x", sum[:16]))
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		file, pid, err := try(path)
		if err != nil {
			return nil, fmt.Errorf("cannot take the lease on %s: %w; BELAY_DATA_DIR must be writable", root, err)
		}
		if file != nil {
			return &Lease{file}, nil
		}
		alive := pid > 0 && !errors.Is(unix.Kill(pid, 0), unix.ESRCH)
		if waited := time.Since(start); waited > unnamedGrace || alive && waited > exitGrace {
			return nil, &HeldError{Root: root, PID: pid}
		}
	}
}

// try returns the locked file, or else the process id written in it.
func try(path string) (locked *os.File, holder int, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, 0, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, 0, err
	}
	defer func() {
		if locked == nil {
			file.Close()
		}
	}()
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		text, _ := io.ReadAll(io.LimitReader(file, 32))
		holder, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return nil, holder, nil
	} else if err != nil {
		return nil, 0, err
	}
	// Release unlinks the file, and a lock on an unlinked file excludes nobody.
	opened, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	if named, err := os.Stat(path); err != nil || !os.SameFile(opened, named) {
		return nil, 0, nil
	}
	// The lock is the lease. The id only names its holder, so a full disk must
	// not keep a person from running undo.
	_, _ = fmt.Fprintf(file, "%-10d\n", os.Getpid())
	return file, 0, nil
}

// Release gives the lease up. It does nothing on a nil or released lease.
func (l *Lease) Release() {
	if l == nil || l.file == nil {
		return
	}
	os.Remove(l.file.Name())
	l.file.Close()
	l.file = nil
}
