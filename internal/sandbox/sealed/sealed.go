// Package sealed runs a function of belay's own, such as a parser, on untrusted bytes
// in a process that can only compute: it opens no file or socket, starts nothing,
// has no environment, and has bounded memory and time.
package sealed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"belay/internal/sandbox/spawn"
)

const (
	maxMemory = 512 << 20
	maxOutput = 16 << 20
	cpuTime   = 10 * time.Second
	// refused is the exit status with which a worker reports an error of its function's.
	refused = 3
)

// ErrLimit is the error of a worker that was ended.
var ErrLimit = errors.New("it took more than 512 MiB of memory or 10 seconds")

// A Worker names a function. Its package calls Serve from init, so that any binary that links it can be the worker.
type Worker string

func (w Worker) flag() string { return "--belay-sealed-" + string(w) }

// Serve runs work and exits, if this process was started as w. Otherwise it returns.
func (w Worker) Serve(work func(input []byte, args []string) ([]byte, error)) {
	if len(os.Args) < 2 || os.Args[1] != w.flag() {
		return
	}
	if err := serve(work); err != nil {
		fmt.Fprint(os.Stderr, err)
		os.Exit(refused)
	}
	os.Exit(0)
}

func serve(work func([]byte, []string) ([]byte, error)) error {
	debug.SetMemoryLimit(maxMemory / 2)
	debug.SetMaxStack(32 << 20)
	seconds := uint64(cpuTime.Seconds())
	if err := errors.Join(syscall.Setrlimit(syscall.RLIMIT_CPU, &syscall.Rlimit{Cur: seconds, Max: seconds}), seal()); err != nil {
		return fmt.Errorf("this machine cannot confine the parser: %w", err)
	}
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	// A library's own prints must not mix with the result.
	out := os.Stdout
	os.Stdout = nil
	output, err := work(input, os.Args[2:])
	if err == nil {
		_, err = out.Write(output)
	}
	return err
}

// Run gives input to a new worker, and returns its output.
func (w Worker) Run(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	self, err := spawn.Executable()
	if err != nil {
		return nil, err
	}
	timed, cancel := context.WithTimeout(ctx, 3*cpuTime)
	defer cancel()
	argv := append(command(self), append([]string{w.flag()}, args...)...)
	cmd := exec.CommandContext(timed, argv[0], argv[1:]...)
	stdout, stderr := &bounded{room: maxOutput}, &bounded{room: 1 << 10}
	cmd.Dir, cmd.Env = "/", []string{"GOMAXPROCS=1"}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), stdout, stderr
	err = cmd.Run()
	switch {
	case err == nil || cmd.ProcessState == nil:
		return stdout.data, err
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case cmd.ProcessState.ExitCode() == refused:
		return nil, errors.New(strings.ToValidUTF8(string(stderr.data), ""))
	}
	return nil, ErrLimit
}

// A bounded writer fails once it is full, which closes the worker's pipe.
type bounded struct {
	data []byte
	room int
}

func (b *bounded) Write(p []byte) (int, error) {
	n := min(len(p), b.room-len(b.data))
	b.data = append(b.data, p[:n]...)
	if n < len(p) {
		return n, io.ErrShortWrite
	}
	return n, nil
}
