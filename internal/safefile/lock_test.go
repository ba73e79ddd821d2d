package safefile

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"belay/internal/testenv"
)

func TestTryLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "lock")
	if Locked(path) {
		t.Error("a missing file is locked")
	}
	lock, err := TryLock(path, 0)
	testenv.Must(t, err)
	if _, err := TryLock(path, 0); !errors.Is(err, ErrLocked) || !Locked(path) {
		t.Errorf("while held: %v", err)
	}
	if lock.Unlock(); Locked(path) {
		t.Error("locked after Unlock")
	}
}

func TestLockExcludesThoughHoldersRemoveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "dir", "lock")
	var holders atomic.Int32
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 100 {
				lock, err := LockFile(path)
				if err != nil {
					t.Error(err)
					return
				}
				if holders.Add(1) > 1 || !Locked(path) {
					t.Error("the lock excludes nobody")
				}
				holders.Add(-1)
				os.Remove(path)
				os.Remove(filepath.Dir(path))
				lock.Unlock()
			}
		})
	}
	wg.Wait()
}
