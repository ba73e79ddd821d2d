package bash

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"belay/internal/sandbox"
)

// inputWait is how long a job gets to take its input.
const inputWait = 5 * time.Second

// A job is a started command, in the foreground or the background, or the
// processes that one left behind.
type job struct {
	command  Command
	began    time.Time
	process  *sandbox.Process
	output   *capture
	detach   chan struct{} // closed to move it to the background
	leftover bool          // it stands for what a command left behind

	cancelTimeout func()

	stopped  atomic.Pointer[string] // why belay ended it
	timedOut atomic.Bool
	reported atomic.Bool // the model knows that it has ended
	adopted  atomic.Bool // what it left behind has been looked for

	done chan struct{} // closed once exit and err are set
	exit sandbox.Exit
	err  error

	mu    sync.Mutex
	input *os.File // nil if it takes none
	sent  string
}

func newJob(c Command, process *sandbox.Process, output *capture) *job {
	j := &job{command: c, began: time.Now(), process: process, output: output, detach: make(chan struct{}), done: make(chan struct{})}
	j.cancelTimeout = func() {}
	if c.Timeout > 0 {
		var ctx context.Context
		ctx, j.cancelTimeout = context.WithCancel(context.Background())
		go j.enforceTimeout(ctx)
	}
	go func() {
		j.exit, j.err = process.Wait()
		j.cancelTimeout()
		output.settle()
		close(j.done)
	}()
	return j
}

// leftBehind returns a job for the processes that outlive j's shell, or nil.
func (j *job) leftBehind() *job {
	if j.leftover || j.stopped.Load() != nil || j.adopted.Swap(true) {
		return nil
	}
	select {
	case <-j.process.Empty():
		return nil
	case <-time.After(100 * time.Millisecond): // for those that are about to end
	}
	rest := &job{command: j.command, began: j.began, process: j.process, output: j.output, leftover: true, cancelTimeout: func() {}, done: make(chan struct{})}
	go func() {
		<-j.process.Empty()
		j.output.settle()
		close(rest.done)
	}()
	return rest
}

// enforceTimeout does not count the time in which a person was asked about the job's requests.
func (j *job) enforceTimeout(ctx context.Context) {
	limit := j.command.Timeout
	for left := limit; left > 0; left = limit + j.process.Held() - time.Since(j.began) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(left, 10*time.Millisecond)):
		}
	}
	j.timedOut.Store(j.running())
	j.stop(fmt.Sprintf("timed out after %v (set a longer timeout, or background)", limit))
}

// wait returns when the job is done. The end of ctx stops it.
func (j *job) wait(ctx context.Context) {
	select {
	case <-j.done:
	case <-ctx.Done():
		j.stop("interrupted by the user")
	}
}

// stop ends the whole tree, and waits until the job is done.
func (j *job) stop(why string) {
	if j.running() {
		j.stopped.CompareAndSwap(nil, &why)
	}
	j.process.Kill()
	<-j.done
}

func (j *job) running() bool {
	select {
	case <-j.done:
		return false
	default:
		return true
	}
}

// ending says how the job ended, or is "" while it runs.
func (j *job) ending() string {
	switch why := j.stopped.Load(); {
	case j.running():
		return ""
	case j.timedOut.Load():
		return "timed out"
	case why != nil:
		return *why
	case j.leftover || j.err != nil:
		return "ended"
	}
	return fmt.Sprintf("ended with exit code %d", j.exit.Code)
}

// withInput returns a command line that does what the job would after more input.
// Input to a shell is a command, so the rules and the judge must see it, and all of
// it, since a command can be sent in pieces.
func (j *job) withInput(more string) (string, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case strings.ContainsRune(more, 0):
		return "", errors.New("the input holds a NUL byte")
	case len(j.sent)+len(more) > maxCommand:
		return "", fmt.Errorf("a job takes %d bytes of input in all; put more in a file", maxCommand)
	}
	return "{ " + j.command.line() + "\n} <<< " + quote(strings.TrimSuffix(j.sent+more, "\n")), nil
}

// send writes to the job's stdin.
func (j *job) send(input string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.input == nil || !j.running() {
		return errors.New("the job takes no input: it has ended, its input is closed, or it was not started with background")
	}
	_ = j.input.SetWriteDeadline(time.Now().Add(inputWait))
	n, err := j.input.WriteString(input)
	j.sent += input[:n]
	if err != nil {
		return fmt.Errorf("the job took %d of %d bytes, and reads no more", n, len(input))
	}
	return nil
}

func (j *job) closeInput() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.input != nil {
		_ = j.input.Close()
		j.input = nil
	}
}
