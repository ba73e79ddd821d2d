package broker

import (
	"errors"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
)

// A worker is a thread with other rights than the receiver's, to which the receiver
// passes a step of a call. They wake each other through pipes: the kernel then stays on
// one CPU, where a channel between two locked threads takes several hand-overs.
type worker struct {
	start, done [2]int
	step        atomic.Pointer[func()]
}

func newWorker() (*worker, error) {
	w := &worker{}
	if err := unix.Pipe2(w.start[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	if err := unix.Pipe2(w.done[:], unix.O_CLOEXEC); err != nil {
		unix.Close(w.start[0])
		unix.Close(w.start[1])
		return nil, err
	}
	go confine.OnThread(func() error { //nolint:errcheck // it returns nil
		for await(w.start[0]) {
			(*w.step.Load())()
			w.step.Store(nil)
			wake(w.done[1])
		}
		unix.Close(w.start[0])
		unix.Close(w.done[1])
		return nil
	})
	return w, nil
}

func (w *worker) do(step func() error) (err error) {
	run := func() { err = step() }
	w.step.Store(&run)
	wake(w.start[1])
	for await(w.done[0]) && w.step.Load() != nil {
	}
	return err
}

func (w *worker) close() {
	if w != nil {
		unix.Close(w.start[1])
		unix.Close(w.done[0])
	}
}

func wake(fd int) { _, _ = unix.Write(fd, []byte{0}) } // an empty pipe takes a byte at once

// await reports false when the other end has closed.
func await(fd int) bool {
	for {
		if n, err := unix.Read(fd, make([]byte, 1)); !errors.Is(err, unix.EINTR) {
			return n == 1
		}
	}
}
