package hooks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"belay/internal/host"
	"belay/internal/sandbox"
)

// runConfined is host.Run inside the sandbox. The hook gets the variables that commands get, but keeps
// the PATH of c, on which the model cannot plant a program that would answer for a guard.
func (r *Runner) runConfined(ctx context.Context, c host.Command) (host.Result, error) {
	if r.Sandbox == nil {
		return host.Result{}, errors.New("must run in the sandbox, and there is none")
	}
	stdin, feed, err := os.Pipe()
	if err != nil {
		return host.Result{}, err
	}
	defer stdin.Close()
	defer feed.Close()
	go func() {
		_, _ = feed.Write(c.Stdin) // a hook need not read it
		feed.Close()
	}()
	env := slices.DeleteFunc(slices.Clone(c.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains([]string{"PATH", "BELAY_PROJECT_DIR", "CLAUDE_PROJECT_DIR"}, name)
	})
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("timed out after %s", c.Timeout))
	defer cancel()
	stdout, stderr, exit, err := r.Sandbox.Output(ctx, sandbox.Command{Argv: c.Argv, Dir: c.Dir, Env: env, Stdin: stdin, Apart: true}, c.Limit)
	for _, note := range exit.Notes {
		r.tell("%s", note)
	}
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
		err = fmt.Errorf("could not start: %w", err)
	case exit.Truncated:
		err = fmt.Errorf("printed more than the limit of %d bytes", c.Limit)
	case exit.Code != 0 && exit.Code != 2:
		stderr = append(stderr, "\n(It ran in the sandbox. If it needs more, give it \"sandbox\": false.)"...)
	}
	return host.Result{Stdout: stdout, Stderr: stderr, Exit: exit.Code}, err
}
