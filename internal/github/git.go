package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"belay/internal/sandbox"
)

const (
	gitTimeout = 10 * time.Minute
	maxOutput  = 64 << 10
)

// A Checkout moves commits between the session's repository and its remotes.
//
// Whatever touches the repository runs in the session's sandbox, with no token.
// Whatever has the token runs in a courier, which sees none of the repository
// but its objects.
type Checkout struct {
	Sandbox     *sandbox.Sandbox
	Site        Site
	Remotes     Remotes
	Credentials *Credentials
}

// A Branch is a local branch and the commit that it was at.
type Branch struct{ Name, Commit string }

// A gitError is git's own report of a failure.
type gitError struct{ stdout, stderr string }

func (e *gitError) Error() string { return strings.TrimSpace(e.stdout + "\n" + e.stderr) }

// git runs one command in sb, with no hook and no fsmonitor.
func (c *Checkout) git(ctx context.Context, sb *sandbox.Sandbox, command sandbox.Command, args ...string) (stdout, stderr string, err error) {
	program, err := c.Sandbox.Policy().LookPath("git")
	if err != nil {
		return "", "", err
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	command.Argv = append([]string{program, "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "maintenance.auto=false"}, args...)
	command.Dir, command.Confined = sb.Policy().Dir(), true
	command.Env = append(command.Env, "LC_ALL=C", "GIT_TERMINAL_PROMPT=0")
	out, errOut, exit, err := sb.Output(ctx, command, maxOutput)
	stdout, stderr = strings.TrimSpace(string(out)), strings.TrimSpace(string(errOut))
	if err = cmp.Or(ctx.Err(), err); err == nil && exit.Code != 0 {
		err = &gitError{stdout, cmp.Or(stderr, fmt.Sprintf("git exited with status %d", exit.Code))}
	}
	return stdout, stderr, err
}

func (c *Checkout) ask(ctx context.Context, args ...string) (string, error) {
	out, _, err := c.git(ctx, c.Sandbox, sandbox.Command{ReadOnly: true}, args...)
	return out, err
}

func (c *Checkout) change(ctx context.Context, args ...string) error {
	_, _, err := c.git(ctx, c.Sandbox, sandbox.Command{}, args...)
	return err
}

// Current returns the branch that is checked out.
func (c *Checkout) Current(ctx context.Context) (Branch, error) {
	out, err := c.ask(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
	lines := strings.Split(out, "\n")
	if err != nil || len(lines) < 2 {
		return Branch{}, fmt.Errorf("there is no commit to work from: %w", err)
	}
	name, onBranch := strings.CutPrefix(lines[1], "refs/heads/")
	if !onBranch {
		return Branch{}, errors.New("HEAD is detached; make a branch first, with git switch -c NAME")
	}
	return Branch{Name: name, Commit: lines[0]}, nil
}
