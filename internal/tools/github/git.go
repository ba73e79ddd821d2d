package github

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"belay/internal/git"
	"belay/internal/sandbox"
)

const gitTimeout = 10 * time.Minute

// A Checkout moves commits between the session's repository and its remotes.
//
// Whatever touches the repository runs in the session's sandbox, with no token.
// Whatever has the token runs in a relay, which sees none of the repository
// but its objects.
type Checkout struct {
	Sandbox     *sandbox.Sandbox
	Site        Site
	Remotes     Remotes
	Credentials *Credentials
}

// A Branch is a local branch and the commit that it was at.
type Branch struct{ Name, Commit string }

func (c *Checkout) ask(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	return c.Sandbox.Git().Ask(ctx, args...)
}

func (c *Checkout) change(ctx context.Context, stdin *os.File, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	// A hook's script may be one that a pull request has just brought.
	runner, err := c.Sandbox.Git().Without(ctx, "hook")
	if err == nil {
		_, err = runner.Do(ctx, git.Command{Args: args, Stdin: stdin, Writes: true, Online: true})
	}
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
