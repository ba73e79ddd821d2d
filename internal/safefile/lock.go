package safefile

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// ErrLocked is wrapped when TryLock finds the file locked.
var ErrLocked = errors.New("it is locked")

// A Lock is an exclusive lock on a file. The kernel drops it with its process,
// so a dead holder never blocks. Its holder may remove the file.
type Lock struct{ lock *flock.Flock }

// LockFile waits for the lock on path. It creates the file and its parents, for
// their owner alone.
func LockFile(path string) (*Lock, error) {
	return lockFile(path, func(l *flock.Flock) (bool, error) { return true, l.Lock() })
}

// TryLock is LockFile, but waits no longer than patience, which may be zero.
func TryLock(path string, patience time.Duration) (*Lock, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return lockFile(path, func(l *flock.Flock) (bool, error) {
		locked, err := l.TryLock()
		if !locked && err == nil {
			locked, _ = l.TryLockContext(ctx, 10*time.Millisecond) // it fails when time is up
		}
		return locked, err
	})
}

// lockFile starts again whenever the last holder has removed the file or its directory.
func lockFile(path string, take func(*flock.Flock) (bool, error)) (*Lock, error) {
	const maxMissing = 100 // a dangling link would be missing for ever
	for missing := 0; ; {
		if err := MkdirAll(filepath.Dir(path)); err != nil {
			return nil, err
		}
		l := flock.New(path, flock.SetFlag(os.O_RDWR|os.O_CREATE))
		switch locked, err := take(l); {
		case errors.Is(err, fs.ErrNotExist) && missing < maxMissing:
			missing++
			continue
		case err != nil:
			return nil, err
		case !locked:
			return nil, &fs.PathError{Op: "lock", Path: path, Err: ErrLocked}
		}
		// A lock on a file that no longer has the name excludes nobody.
		opened, _ := l.Stat()
		if named, _ := os.Stat(path); os.SameFile(opened, named) {
			return &Lock{l}, nil
		}
		l.Close()
	}
}

// Locked reports whether somebody holds the lock on path.
func Locked(path string) bool {
	l := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer l.Close()
	free, err := l.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}

// Path is the locked file.
func (l *Lock) Path() string { return l.lock.Path() }

// Unlock gives the lock up. It does nothing on a nil or unlocked Lock.
func (l *Lock) Unlock() {
	if l != nil {
		l.lock.Close()
	}
}
