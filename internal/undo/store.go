package undo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"belay/internal/policy"
	"belay/internal/secret"
)

// The limits on what is covered and kept.
const (
	// MaxFileSize is the size of the largest file that is stored. Git's own packs
	// are bounded only by the cap.
	MaxFileSize = 256 << 20

	defaultMaxBytes = 5 << 30
	maxDepth        = 200
	maxTurns        = 1000
)

// Options say where checkpoints are kept, and of what.
type Options struct {
	DataDir string
	// Policy names the workspace and its secrets.
	Policy *policy.Policy
	// MaxBytes caps the store, over all workspaces. The default is 5 GiB.
	MaxBytes int64
	// Notify, if set, tells the user one line. It is called from any goroutine.
	Notify func(string)
	// Redactor, if set, knows secret values that Diff must not show. Diff teaches
	// it those in the workspace's own secret files.
	Redactor *secret.Redactor
	// IsSecretFile, if set, recognises further hard links to secrets.
	IsSecretFile func(fs.FileInfo) bool
}

// A Store is the checkpoints of one checkout. It is safe for concurrent use, and
// any number of processes may share its data directory.
type Store struct {
	Options
	dir     string // the whole store
	archive archive
	layout  layout
	hidden  []string

	homeSecrets func() map[uint64]bool
	noWatch     sync.Once

	mu      sync.Mutex
	current *Turn
	resumed *Outcome // of the undo or redo that Open finished
}

// Open returns the checkpoints of the policy's checkout. It finishes an undo or
// redo that a kill cut off, and otherwise touches nothing.
func Open(o Options) (*Store, error) {
	if o.DataDir == "" || o.Policy == nil {
		return nil, errors.New("checkpoints need a data directory and a policy")
	}
	o.MaxBytes = cmp.Or(o.MaxBytes, defaultMaxBytes)
	if o.Notify == nil {
		o.Notify = func(string) {}
	}
	s := &Store{Options: o, dir: storeDir(o.DataDir), layout: layoutOf(o.Policy), hidden: o.Policy.Hidden()}
	s.archive = archiveFor(s.dir, o.Policy.Root())
	s.homeSecrets = sync.OnceValue(func() map[uint64]bool { return secretsAtHome(o.Policy) })
	if err := s.resume(); err != nil {
		return nil, explain(err)
	}
	return s, nil
}

// The last element is the version of the store's layout.
func storeDir(dataDir string) string { return filepath.Join(dataDir, "checkpoints", "v1") }

// Close ends the current turn, if there is one.
func (s *Store) Close() error {
	s.mu.Lock()
	t := s.current
	s.mu.Unlock()
	if t == nil {
		return nil
	}
	_, err := t.End()
	return err
}

// Forget drops the checkpoints of a checkout that no longer exists.
func Forget(dataDir, root string) error {
	store := storeDir(dataDir)
	a := archiveFor(store, root)
	lock, err := a.lock()
	if err != nil {
		return err
	}
	defer lock.Unlock()
	if a.busy(0) {
		return nil
	}
	usage, err := lockStore(store)
	if err != nil {
		return err
	}
	defer usage.Unlock()
	a.remove()
	return sweepObjects(store)
}

// explain adds the fix to an error of the store.
func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		return fmt.Errorf("the disk is full (%w): free some space, or move BELAY_DATA_DIR", err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.EROFS):
		return fmt.Errorf("%w: BELAY_DATA_DIR must be writable", err)
	}
	return err
}
