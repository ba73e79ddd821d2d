package cell

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"belay/internal/secret"
	"belay/internal/text"
)

const (
	// maxOutput and maxCalls end a cell that would print or call without end.
	maxOutput = 16 << 20
	maxCalls  = 20_000
	// outOfMemory is the exit code of a worker that cannot go on for lack of memory.
	outOfMemory = 12
)

// Limits bound a worker. The wall time is each cell's; the CPU time and the
// address space are the worker's.
type Limits struct{ WallSecs, CPUSecs, MemoryMB int }

// A Broker performs one operation for a cell. op and args are untrusted.
type Broker func(ctx context.Context, op string, args json.RawMessage) Reply

// A Reply is a value, or an error for the cell to raise.
type Reply struct {
	Value any    `json:"value,omitempty"`
	Error string `json:"error,omitempty"`
	// Refused makes the error a PermissionError.
	Refused bool `json:"refused,omitempty"`
}

// A Kernel runs cells, one at a time, in a worker that keeps their variables. It
// starts the worker for the first cell, and again after one has died.
type Kernel struct {
	Runtime    *Runtime
	Limits     Limits
	Redactor   *secret.Redactor
	Unconfined bool

	worker *worker
}

// Reset ends the worker, and with it the variables.
func (k *Kernel) Reset() {
	if k.worker != nil {
		k.worker.close()
		k.worker = nil
	}
}

// Run returns what the cell printed, with its traceback or the reason why it was
// ended. The error is for a cell that could not start.
func (k *Kernel) Run(ctx context.Context, code string, broker Broker) (s string, failed bool, err error) {
	if k.worker == nil {
		in, err := k.Runtime.Resolve(ctx)
		if err != nil {
			return "", false, err
		}
		if k.worker, err = startWorker(ctx, in, k.Limits, k.Unconfined); err != nil {
			return "", false, fmt.Errorf("no cell runs, because the worker could not be started and confined: %w", err)
		}
	}
	w := k.worker
	var output text.Clipper
	stream := k.Redactor.Stream()
	stop := context.AfterFunc(ctx, w.kill)
	failed, err = k.converse(ctx, code, broker, func(text string) { output.Add(stream.Write(text)) })
	output.Add(stream.Flush())
	if stop() && err == nil {
		return output.Text(""), failed, nil
	}
	// A worker that closed its pipe is about to end, and its status says why.
	if gone(err) {
		select {
		case <-w.ended:
		case <-time.After(time.Second):
		}
	}
	k.Reset()
	output.Add(w.stderr.Text(""))
	return text.Note(output.Text(""), k.explain(ctx, w, err)+"; the variables are lost, and the next cell gets a fresh worker"), true, nil
}

// converse serves the worker until the cell is done. The wall clock stands still
// while the broker works, which includes any wait for a person.
func (k *Kernel) converse(ctx context.Context, code string, broker Broker, show func(string)) (failed bool, err error) {
	w := k.worker
	left, since := time.Duration(k.Limits.WallSecs)*time.Second, time.Now()
	w.allow(left)
	if err := writeFrame(w.inbox, map[string]string{"code": code}); err != nil {
		return false, err
	}
	for printed, calls := 0, 0; ; {
		f, err := readFrame(w.frames)
		if err != nil {
			return false, err
		}
		switch f.Type {
		case "done":
			return f.Failed, nil
		case "output":
			show(f.Text)
			if printed += len(f.Text); printed > maxOutput {
				return false, fmt.Errorf("the cell printed more than %d MiB and was ended", maxOutput>>20)
			}
		case "call":
			if calls++; calls > maxCalls {
				return false, fmt.Errorf("the cell made more than %d calls and was ended", maxCalls)
			}
			left -= time.Since(since)
			reply := broker(ctx, f.Op, f.Args)
			since = time.Now()
			w.allow(left)
			if err := writeFrame(w.inbox, reply); err != nil {
				return false, err
			}
		default:
			return false, fmt.Errorf("%w: a frame has the type %.40q", errProtocol, f.Type)
		}
	}
}

func gone(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.EPIPE)
}

// explain says why a worker, which has ended, was lost.
func (k *Kernel) explain(ctx context.Context, w *worker, err error) string {
	state := w.cmd.ProcessState
	status, _ := state.Sys().(syscall.WaitStatus)
	switch {
	case ctx.Err() != nil:
		return "interrupted by the user"
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Sprintf("the cell timed out after %d s (cell_wall_secs under [limits])", k.Limits.WallSecs)
	case !gone(err):
		return err.Error()
	case status.Signal() == syscall.SIGXCPU || (state.UserTime()+state.SystemTime()).Seconds() >= float64(k.Limits.CPUSecs):
		return fmt.Sprintf("the worker used up its CPU time limit of %d s (cell_cpu_secs under [limits])", k.Limits.CPUSecs)
	case state.ExitCode() == outOfMemory:
		return fmt.Sprintf("MemoryError: the worker used up its %d MB of memory (cell_memory_mb under [limits])", k.Limits.MemoryMB)
	}
	return "the worker died (" + state.String() + ")"
}
