package watch

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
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

// A Watcher watches directories, each without its subdirectories. It is safe
// for concurrent use, with one goroutine at a time in Wait.
type Watcher struct {
	file *os.File
	conn syscall.RawConn

	mu   sync.Mutex
	dirs map[int32]string
	buf  []byte
}

// New returns a watcher of nothing.
func New() (*Watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	switch {
	case errors.Is(err, unix.EMFILE):
		return nil, ErrLimit
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	file := os.NewFile(uintptr(fd), "inotify")
	conn, err := file.SyscallConn()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &Watcher{file: file, conn: conn, dirs: map[int32]string{}, buf: make([]byte, 32<<10)}, nil
}

// Add watches the entries of dir, which must not be a symbolic link. To miss
// nothing, add a directory before listing it. Adding it again is harmless.
func (w *Watcher) Add(dir string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var wd int
	var err error
	if closed := w.conn.Control(func(fd uintptr) {
		wd, err = unix.InotifyAddWatch(int(fd), dir, created|removed|changed|options)
	}); closed != nil {
		return fs.ErrClosed
	}
	switch {
	case errors.Is(err, unix.ENOSPC):
		return ErrLimit
	case err != nil:
		return &fs.PathError{Op: "watch", Path: dir, Err: err}
	}
	w.dirs[int32(wd)] = dir
	return nil
}

// Drain returns, in order, everything that happened before the call and was not
// yet drained. It never blocks. After an overflow the events are incomplete, and
// the caller must walk.
func (w *Watcher) Drain() (events []Event, overflow bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(events) < maxEvents {
		var n int
		var err error
		if w.conn.Control(func(fd uintptr) { n, err = unix.Read(int(fd), w.buf) }) != nil {
			return events, true
		}
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return events, overflow || !errors.Is(err, unix.EAGAIN)
		}
		for b := w.buf[:n]; len(b) >= unix.SizeofInotifyEvent; {
			wd, mask := int32(binary.NativeEndian.Uint32(b)), binary.NativeEndian.Uint32(b[4:])
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(b[12:]))
			name := bytes.TrimRight(b[unix.SizeofInotifyEvent:end], "\x00")
			b = b[end:]

			dir, known := w.dirs[wd]
			switch {
			case mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0:
				overflow = true
			case mask&unix.IN_IGNORED != 0:
				delete(w.dirs, wd)
			case known:
				e := Event{
					Path:    filepath.Join(dir, string(name)),
					Dir:     mask&(unix.IN_ISDIR|self) != 0,
					Created: mask&created != 0,
					Removed: mask&removed != 0,
				}
				if len(events) == 0 || events[len(events)-1] != e {
					events = append(events, e)
				}
			}
		}
	}
	return events, true
}

// Wait returns nil once there is something to drain, and an error when ctx ends
// or the watcher is closed.
func (w *Watcher) Wait(ctx context.Context) error {
	if w.file.SetReadDeadline(time.Time{}) != nil {
		return fs.ErrClosed
	}
	fired := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = w.file.SetReadDeadline(time.Unix(1, 0)) // fails only when closed, which wakes the read too
		close(fired)
	})
	err := w.conn.Read(func(fd uintptr) bool {
		n, err := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		return n > 0 || err != nil
	})
	if !stop() {
		<-fired // or the deadline could land on the next Wait
		return ctx.Err()
	}
	if err != nil {
		return fs.ErrClosed
	}
	return nil
}

// Close stops watching and wakes Wait.
func (w *Watcher) Close() error {
	// Whoever drops the last reference to an inotify instance sleeps for a
	// kernel grace period, even in exit. Park a reference in a socket that holds
	// only itself: the kernel's collector then drops it on a thread of its own.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return w.file.Close()
	}
	defer unix.Close(pair[0])
	defer unix.Close(pair[1])
	_ = w.conn.Control(func(fd uintptr) { // on any failure, closing is only slower
		_ = unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(int(fd), pair[1]), nil, unix.MSG_DONTWAIT)
	})
	return w.file.Close()
}
