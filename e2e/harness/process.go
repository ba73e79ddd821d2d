package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// Command prepares belay with these arguments. It is killed when the test ends,
// or after ten minutes.
func (e *Env) Command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	e.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, Binary(), args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = e.Dir, slices.Clone(e.Vars), 10*time.Second
	return cmd
}

// Run runs belay to its end, with no input.
func (e *Env) Run(args ...string) Result {
	e.t.Helper()
	return e.Start(e.Command(args...)).Wait()
}

// A Process is a command that has been started.
type Process struct {
	Cmd            *exec.Cmd
	t              testing.TB
	stdout, stderr bytes.Buffer
}

// Start starts a command and collects its output.
func (e *Env) Start(cmd *exec.Cmd) *Process {
	e.t.Helper()
	p := &Process{Cmd: cmd, t: e.t}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	e.check(cmd.Start())
	return p
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	var exit *exec.ExitError
	if err := p.Cmd.Wait(); err != nil && !errors.As(err, &exit) {
		p.t.Fatalf("%s: %v\n%s", p.Cmd, err, &p.stderr)
	}
	return Result{Stdout: p.stdout.String(), Stderr: p.stderr.String(), Code: p.Cmd.ProcessState.ExitCode(), t: p.t}
}

// Kill ends the process with SIGKILL and waits for it.
func (p *Process) Kill() Result {
	p.t.Helper()
	_ = p.Cmd.Process.Kill() // it may have ended by itself
	return p.Wait()
}

// A Result is how a command ended. Code is -1 after a signal.
type Result struct {
	Stdout, Stderr string
	Code           int
	t              testing.TB
}

func (r Result) String() string {
	return fmt.Sprintf("exit %d\nstdout:\n%s\nstderr:\n%s", r.Code, r.Stdout, r.Stderr)
}

// Want ends the test unless the command exited with code and printed each of
// texts, on stdout or stderr.
func (r Result) Want(code int, texts ...string) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("want exit %d, got %s", code, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stdout, text) && !strings.Contains(r.Stderr, text) {
			r.t.Fatalf("want %q in the output, got %s", text, r)
		}
	}
	return r
}

// JSON decodes stdout into v.
func (r Result) JSON(v any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), v); err != nil {
		r.t.Fatalf("stdout is not JSON: %v\n%s", err, r)
	}
}
