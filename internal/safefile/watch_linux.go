package safefile

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	created = unix.IN_CREATE | unix.IN_MOVED_TO
	self    = unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	removed = unix.IN_DELETE | unix.IN_MOVED_FROM | self
	// IN_CLOSE_WRITE fires when the last mapping of a file goes, which is the
	// only trace that writes through the mapping leave.
	changed = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE
	options = unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK

	// maxEvents bounds one Drain against a writer that never pauses.
	maxEvents = 1 << 18
)

// A Watcher reports which names changed in a set of directories, each without
// its subdirectories, so that work after a command follows the change and not
// the size of the tree. When it cannot watch them all it stops, and from then on
// every Drain tells the caller to walk the tree.
//
// It is safe for concurrent use, with one goroutine at a time in Wait.
type Watcher struct {
	file    *os.File // nil if inotify never started
	conn    syscall.RawConn
	onLimit func(error)

	waiting atomic.Bool // Poll has read events that are not yet drained

	mu       sync.Mutex
	dirs     map[int32]string // by watch descriptor; nil once stopped
	buf      []byte
	follower Follower
	events   []Event
	overflow bool
}

// NewWatcher returns a watcher of nothing. If the kernel's limit stops it, now
// or later, onLimit gets an error that tells the user how to raise the limit.
func NewWatcher(onLimit func(error)) *Watcher {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if errors.Is(err, unix.EMFILE) {
		onLimit(errWatchLimit)
	}
	if err != nil {
		return &Watcher{}
	}
	file := os.NewFile(uintptr(fd), "inotify")
	conn, _ := file.SyscallConn() // fails only for a nil file
	return &Watcher{file: file, conn: conn, onLimit: onLimit, dirs: map[int32]string{}, buf: make([]byte, 32<<10)}
}

// Active reports whether the watcher has not stopped.
func (w *Watcher) Active() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dirs != nil
}

// Add watches the entries of dir, which must not be a symbolic link. To miss
// nothing, add a directory before listing it. Adding it again is harmless. An
// error means that dir is not watched although the watcher goes on.
func (w *Watcher) Add(dir string) error {
	err := w.add(dir)
	if errors.Is(err, unix.ENOSPC) {
		w.Close()
		w.onLimit(errWatchLimit)
		return nil
	}
	return err
}

func (w *Watcher) add(dir string) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dirs == nil {
		return nil
	}
	var wd int
	_ = w.conn.Control(func(fd uintptr) { // fails only once closed
		wd, err = unix.InotifyAddWatch(int(fd), dir, created|removed|changed|options)
	})
	if err != nil {
		return err
	}
	switch old, known := w.dirs[int32(wd)]; {
	case old == dir:
		return nil // so no second copy of the path is kept
	case known:
		w.poll() // what has happened so far keeps the path that it had
	}
	w.dirs[int32(wd)] = dir
	return nil
}

// Follow has f told of each event as it is read, in place of any earlier follower. f may be nil.
func (w *Watcher) Follow(f Follower) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.follower = f
}

// Poll tells the follower of everything that happened before the call. Drain still returns it.
func (w *Watcher) Poll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.poll()
}

func (w *Watcher) poll() {
	w.read()
	if (w.overflow || len(w.events) > 0) && !w.waiting.Swap(true) {
		w.wake()
	}
}

// Drain returns, in order, everything that happened before the call and was not
// yet drained. It never blocks. After an overflow the events are incomplete, and
// the caller must walk.
func (w *Watcher) Drain() (events []Event, overflow bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.read()
	events, overflow = w.events, w.overflow
	w.events, w.overflow = nil, false
	w.waiting.Store(false)
	return events, overflow
}

// read empties the kernel's queue.
func (w *Watcher) read() {
	for count := 0; count < maxEvents; {
		var n int
		var err error
		if w.dirs == nil || w.conn.Control(func(fd uintptr) { n, err = unix.Read(int(fd), w.buf) }) != nil {
			break
		}
		if errors.Is(err, unix.EAGAIN) {
			return
		} else if err != nil && !errors.Is(err, unix.EINTR) {
			break
		}
		for b := w.buf[:max(n, 0)]; len(b) >= unix.SizeofInotifyEvent; count++ {
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(b[12:]))
			w.take(int32(binary.NativeEndian.Uint32(b)), binary.NativeEndian.Uint32(b[4:]), bytes.TrimRight(b[unix.SizeofInotifyEvent:end], "\x00"))
			b = b[end:]
		}
	}
	w.miss()
}

func (w *Watcher) take(wd int32, mask uint32, name []byte) {
	dir, known := w.dirs[wd]
	switch {
	case mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0:
		w.miss()
	case mask&unix.IN_IGNORED != 0:
		delete(w.dirs, wd)
	case known:
		e := Event{
			Path:    filepath.Join(dir, string(name)),
			Dir:     mask&(unix.IN_ISDIR|self) != 0,
			Created: mask&created != 0,
			Removed: mask&removed != 0,
			Written: mask&unix.IN_MODIFY != 0,
			Closed:  mask&unix.IN_CLOSE_WRITE != 0,
		}
		if w.follower != nil {
			w.follower.Saw(e, causeOf(mask))
		}
		if n := len(w.events); n >= maxEvents {
			w.overflow = true
		} else if n == 0 || w.events[n-1] != e {
			w.events = append(w.events, e)
		}
	}
}

func causeOf(mask uint32) Cause {
	switch {
	case mask&unix.IN_CLOSE_WRITE != 0:
		return Closed
	case mask&unix.IN_CREATE != 0:
		return Made
	case mask&(unix.IN_MOVE|unix.IN_DELETE) != 0:
		return Moved
	}
	return Touched
}

func (w *Watcher) miss() {
	w.overflow = true
	if w.follower != nil {
		w.follower.Missed()
	}
}

// wake ends a Wait. It fails only when the watcher is closed, which ends it too.
func (w *Watcher) wake() { _ = w.file.SetReadDeadline(time.Unix(1, 0)) }

// Wait returns nil once there is something to drain, and an error when ctx ends
// or the watcher has stopped.
func (w *Watcher) Wait(ctx context.Context) error {
	if w.file.SetReadDeadline(time.Time{}) != nil {
		return fs.ErrClosed
	}
	fired := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		w.wake()
		close(fired)
	})
	err := w.conn.Read(func(fd uintptr) bool {
		n, err := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		return n > 0 || err != nil || w.waiting.Load()
	})
	if !stop() {
		<-fired // or the deadline could land on the next Wait
		return ctx.Err()
	}
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return fs.ErrClosed
	}
	return nil
}

// Close stops the watcher and wakes Wait. Closing twice is harmless.
func (w *Watcher) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dirs = nil
	w.file.Close()
}
