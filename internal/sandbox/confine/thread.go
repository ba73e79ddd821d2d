package confine

import "runtime"

// A Thread is an operating-system thread that runs only what it is given, so that
// whatever is done to it reaches no other goroutine.
type Thread struct {
	work chan func()
	done chan struct{}
}

// NewThread starts a thread. It must be closed.
func NewThread() *Thread {
	t := &Thread{work: make(chan func()), done: make(chan struct{})}
	go t.run(make(chan struct{}))
	return t
}

func (t *Thread) run(locked chan<- struct{}) {
	// Never unlocked, so the thread ends with the goroutine.
	runtime.LockOSThread()
	close(locked)
	if onMainThread() {
		// The main thread never ends, and stands for the whole process in /proc
		// and for signals. Holding it forces the work onto another.
		defer runtime.UnlockOSThread()
		moved := make(chan struct{})
		go t.run(moved)
		<-moved
		return
	}
	for f := range t.work {
		f()
		t.done <- struct{}{}
	}
}

// Do runs f on the thread and waits for it. Calls must not overlap.
func (t *Thread) Do(f func()) {
	t.work <- f
	<-t.done
}

// Close ends the thread. The Pdeathsig of the children that it started then fires.
func (t *Thread) Close() { close(t.work) }

// OnThread runs f on a Thread of its own.
func OnThread(f func() error) (err error) {
	t := NewThread()
	defer t.Close()
	t.Do(func() { err = f() })
	return err
}
