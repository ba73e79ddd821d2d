package cell

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"belay/internal/host"
	"belay/internal/host/tether"
	"belay/internal/text"
)

// A worker is one running interpreter.
type worker struct {
	cmd           *exec.Cmd
	kill          func()
	inbox, outbox *os.File // belay's ends
	frames        *bufio.Reader
	ended         chan struct{}
	stderr        lastWords // read only once ended is closed
}

// lastWords holds what the interpreter itself wrote, such as a fatal error.
type lastWords struct{ text.Clipper }

func (l *lastWords) Write(b []byte) (int, error) {
	l.Add(string(b))
	return len(b), nil
}

// startWorker returns a worker that has installed every control, or an error.
func startWorker(ctx context.Context, in *Interpreter, limits Limits, unconfined bool) (*worker, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	itsInbox, inbox, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	outbox, itsOutbox, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, inbox.Close(), itsInbox.Close())
	}
	w := &worker{inbox: inbox, outbox: outbox, frames: bufio.NewReader(outbox), ended: make(chan struct{})}
	w.cmd = host.Prepare(context.WithoutCancel(ctx), "/", nil, slices.Concat([]string{in.Executable}, flags, []string{workerSource})...)
	w.cmd.WaitDelay = time.Second
	w.cmd.Stdin, w.cmd.Stdout, w.cmd.Stderr = null, &w.stderr, &w.stderr
	w.cmd.ExtraFiles = []*os.File{itsInbox, itsOutbox}
	if unconfined {
		err = w.startTethered()
	} else {
		err = w.startConfined(in)
	}
	_, _ = itsInbox.Close(), itsOutbox.Close()
	if err != nil {
		return nil, errors.Join(err, inbox.Close(), outbox.Close())
	}
	if err := w.greet(ctx, limits, unconfined); err != nil {
		w.close()
		return nil, fmt.Errorf("%w: %s", err, strings.TrimSpace(w.stderr.Text("")))
	}
	return w, nil
}

func (w *worker) startTethered() (err error) {
	if w.kill, err = tether.Start(w.cmd); err == nil {
		go w.wait()
	}
	return err
}

func (w *worker) wait() {
	_ = w.cmd.Wait() // the state is in cmd.ProcessState
	close(w.ended)
}

// greet has the worker finish its own confinement. No cell has run in it yet, so
// its "ready" can be believed.
func (w *worker) greet(ctx context.Context, limits Limits, unconfined bool) (err error) {
	defer context.AfterFunc(ctx, w.kill)()
	var filter []byte
	if !unconfined {
		if filter, err = lastFilter(w.cmd.Process.Pid); err != nil {
			return err
		}
	}
	w.allow(startPatience)
	setup := map[string]any{"cpu_secs": limits.CPUSecs, "memory_mb": limits.MemoryMB, "filter": hex.EncodeToString(filter)}
	if err := writeFrame(w.inbox, setup); err != nil {
		return err
	}
	if f, err := readFrame(w.frames); err != nil || f.Type != "ready" {
		return errors.New("the worker did not start")
	}
	return nil
}

// allow gives the worker this long to read and write.
func (w *worker) allow(d time.Duration) {
	_ = w.inbox.SetWriteDeadline(time.Now().Add(d)) // pipes have deadlines
	_ = w.outbox.SetReadDeadline(time.Now().Add(d))
}

func (w *worker) close() {
	w.kill()
	<-w.ended
	_, _ = w.inbox.Close(), w.outbox.Close()
}
