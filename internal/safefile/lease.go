package safefile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// How long AcquireLease waits: briefly for a holder that is exiting, and longer
// for one that has not yet written its process id or has just been killed.
const (
	exitGrace    = 150 * time.Millisecond
	unnamedGrace = 2 * time.Second
)

// A Lease is the right to change one checkout, which one belay has at a time.
type Lease struct{ lock *Lock }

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

// AcquireLease takes the lease on the checkout at root, however that path is
// spelled. If it is taken, the error is a *HeldError.
func AcquireLease(dataDir, root string) (*Lease, error) {
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	sum := sha256.Sum256([]byte(root))
	path := filepath.Join(dataDir, "leases", fmt.Sprintf("%x", sum[:16]))
	lock, err := TryLock(path, exitGrace)
	if errors.Is(err, ErrLocked) && liveHolder(path) == 0 {
		lock, err = TryLock(path, unnamedGrace)
	}
	if errors.Is(err, ErrLocked) {
		return nil, &HeldError{Root: root, PID: liveHolder(path)}
	} else if err != nil {
		return nil, fmt.Errorf("cannot take the lease on %s: %w; BELAY_DATA_DIR must be writable", root, err)
	}
	// The id only names the holder, so a full disk must not keep a person from running undo.
	_ = os.WriteFile(path, fmt.Appendf(nil, "%d\n", os.Getpid()), 0o600)
	return &Lease{lock}, nil
}

// liveHolder returns the process id in a lease's file, or 0 if no such process runs.
func liveHolder(path string) int {
	data, _ := ReadHeadFollow(path, 32)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	if pid <= 0 || errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
		return 0
	}
	return pid
}

// Release gives the lease up. It does nothing on a nil or released lease.
func (l *Lease) Release() {
	if l == nil || l.lock == nil {
		return
	}
	os.Remove(l.lock.Path())
	l.lock.Unlock()
	l.lock = nil
}
