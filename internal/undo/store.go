package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// The limits on what is covered and kept.
const (
	// largeFile is the size past which a file is copied only when a command is about to change it.
	largeFile = 256 << 20

	defaultMaxBytes = 5 << 30
	maxDepth        = 200
	maxTurns        = 1000
)

// Commands is what undo asks of the sandbox.
type Commands interface {
	// HasBroker reports whether each change to a file, but for its mode and times, reaches [Store.Changing].
	HasBroker() bool
	// Writing reports whether a command that may change files has a process left. The id 0 stands for any.
	Writing(id uint32) bool
	// Sent grows whenever a command may have changed something over the network.
	Sent() uint64
}

// Options say where checkpoints are kept, and of what.
type Options struct {
	DataDir string
	// Policy returns the policy in force, which names the workspace and its secrets.
	Policy func() *policy.Policy
	// MaxBytes caps the store, over all workspaces. The default is 5 GiB.
	MaxBytes int64
	// Notify, if set, tells the user one line. It is called from any goroutine.
	Notify func(string)
	// Redactor, if set, knows secret values that Diff must not show. Diff teaches
	// it those in the workspace's own secret files.
	Redactor *secret.Redactor
	// IsSecretFile, if set, recognises further hard links to secrets.
	IsSecretFile func(fs.FileInfo) bool
	// IsFixture, if set, recognises a command's edit of a committed file with a secret's name, which may be stored.
	IsFixture func(path string) bool
	// FindSecrets, if set, brings what the policy knows of secret files up to date.
	FindSecrets func(context.Context) error
	// Commands is nil where no command runs.
	Commands Commands
	// Watcher, if set, spares the walks around each tool. The store follows it until Close.
	Watcher *safefile.Watcher
}

// A Store is the checkpoints of one checkout. It is safe for concurrent use, and
// any number of processes may share its data directory.
type Store struct {
	Options
	dir     string // the whole store
	root    string
	archive archive
	marks   *marks

	homeSecrets func() map[uint64]bool

	// entered is a lock that a context can give up on. It guards the rest, and every Turn.
	entered chan struct{}
	current *Turn // begun and not ended
	// recording is the turn whose log takes changes: the current one once a tool has
	// needed it, or else the last one for as long as its jobs live.
	recording *Turn
	parked    *tracker // the last turn's, whose tree the watcher keeps good
	resumed   *Outcome // of the undo or redo that Open finished
}

// Open returns the checkpoints of the policy's checkout. It brings them along if the checkout
// has moved, finishes an undo or redo that a kill cut off, and otherwise touches nothing.
func Open(o Options) (*Store, error) {
	if o.DataDir == "" || o.Policy == nil {
		return nil, errors.New("checkpoints need a data directory and a policy")
	}
	o.MaxBytes = cmp.Or(o.MaxBytes, defaultMaxBytes)
	if o.Notify == nil {
		o.Notify = func(string) {}
	}
	s := &Store{Options: o, dir: storeDir(o.DataDir), root: o.Policy().Root(), entered: make(chan struct{}, 1)}
	s.archive, s.marks = archiveFor(s.dir, s.root), newMarks(s.paused)
	s.homeSecrets = sync.OnceValue(func() map[uint64]bool { return secretsAtHome(o.Policy()) })
	if err := s.followCheckout(); err != nil {
		return nil, explain(err)
	}
	return s, s.Resume()
}

// Resume finishes an undo or redo that a kill has cut off since Open.
func (s *Store) Resume() error {
	s.enter()
	defer s.leave()
	return explain(s.resume())
}

// Locate makes paths absolute, as the user types them in the working directory. It follows the links on the way to each, but not one at its end.
func (s *Store) Locate(paths ...string) (located []string) {
	for _, path := range paths {
		spelled, _ := s.Policy().Locate(path)
		_, dir := s.Policy().Locate(filepath.Dir(spelled))
		located = append(located, filepath.Join(dir, filepath.Base(spelled)))
	}
	return located
}

// The last element is the version of the store's layout.
func storeDir(dataDir string) string { return filepath.Join(dataDir, "checkpoints", "v1") }

func (s *Store) enter() { s.entered <- struct{}{} }
func (s *Store) leave() { <-s.entered }

func (s *Store) enterUnless(ctx context.Context) error {
	select {
	case s.entered <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) hasBroker() bool { return s.Commands != nil && s.Commands.HasBroker() }
func (s *Store) watching() bool  { return s.Watcher != nil && s.Watcher.Active() }

// writing is Commands.Writing, for commands whose changes are reported.
func (s *Store) writing(id uint32) bool { return s.hasBroker() && s.Commands.Writing(id) }

// Close ends the current turn, if there is one, and the recording of its jobs.
func (s *Store) Close() (err error) {
	s.enter()
	t := s.current
	s.leave()
	if t != nil {
		_, err = t.End()
	}
	s.enter()
	defer s.leave()
	err = errors.Join(err, s.endJobs())
	s.dropParked()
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

func diskFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// explain adds the fix to an error of the store.
func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case diskFull(err):
		return fmt.Errorf("the disk is full (%w): free some space, or move BELAY_DATA_DIR", err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.EROFS):
		return fmt.Errorf("%w: BELAY_DATA_DIR must be writable", err)
	}
	return err
}
