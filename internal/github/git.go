package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"belay/internal/ledger"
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

// Push sends the commit to the branch of the same name, and never forces it. The
// error wraps ledger.ErrUnknown if the remote may have taken it.
func (c *Checkout) Push(ctx context.Context, b Branch) (string, error) {
	target := c.Remotes.Own.Push
	courier, err := c.courier(ctx, target, b.Commit, true)
	if err != nil {
		return "", err
	}
	defer courier.close()
	_, said, err := courier.git(ctx, "push", "--porcelain", "target", b.Commit+":refs/heads/"+b.Name)
	if err != nil {
		return "", c.pushFailure(ctx, err)
	}
	text := pushed(b, target)
	for line := range strings.Lines(said) {
		if strings.HasPrefix(line, "remote:") {
			text += "\n" + strings.TrimSpace(line)
		}
	}
	if err := c.track(ctx, b); err != nil {
		text += "\nThe local record of it was not updated; git fetch will do that: " + err.Error()
	}
	return text, nil
}

func pushed(b Branch, target *url.URL) string {
	return fmt.Sprintf("Pushed %s (%.12s) to %s.", b.Name, b.Commit, Show(target))
}

func (c *Checkout) pushFailure(ctx context.Context, err error) error {
	has := func(phrases ...string) bool {
		for _, phrase := range phrases {
			if strings.Contains(err.Error(), phrase) {
				return true
			}
		}
		return false
	}
	switch {
	case has("[rejected]"):
		return fmt.Errorf("the push was rejected, since the remote has commits that this branch lacks, and it is never forced. Merge or rebase onto them first.\n%w", err)
	case has("could not read Username", "Authentication failed", "returned error: 401", "returned error: 403"):
		return fmt.Errorf("nothing was pushed: the remote did not accept %s. A token goes only to %s.\n%w", c.Credentials.describe(ctx), c.Site.Web.Host, err)
	case has("[remote rejected]", "Could not resolve", "Failed to connect", "Couldn't connect", "' not found", "returned error: 30", "certificate", "does not appear to be a git"):
		return fmt.Errorf("nothing was pushed.\n%w", err)
	}
	return fmt.Errorf("the push did not end cleanly, so %w.\n%w", ledger.ErrUnknown, err)
}

// track leaves the repository as git push -u would.
func (c *Checkout) track(ctx context.Context, b Branch) error {
	remote := c.Remotes.Own.Name
	if err := c.change(ctx, "update-ref", "-m", "update by push", "refs/remotes/"+remote+"/"+b.Name, b.Commit); err != nil {
		return err
	}
	// A branch made from origin/main follows that one, and the user may want it to.
	if _, err := c.ask(ctx, "config", "branch."+b.Name+".merge"); err == nil {
		return nil
	}
	return errors.Join(
		c.change(ctx, "config", "branch."+b.Name+".remote", remote),
		c.change(ctx, "config", "branch."+b.Name+".merge", "refs/heads/"+b.Name))
}

// FindPush returns what Push would have if the remote's branch is at the commit,
// and otherwise "".
func (c *Checkout) FindPush(ctx context.Context, b Branch) (string, error) {
	courier, err := c.courier(ctx, c.Remotes.Own.Push, b.Commit, false)
	if err != nil {
		return "", err
	}
	defer courier.close()
	out, _, err := courier.git(ctx, "ls-remote", "target", "refs/heads/"+b.Name)
	if !strings.Contains(out+"\n", b.Commit+"\trefs/heads/"+b.Name+"\n") {
		return "", err
	}
	return pushed(b, c.Remotes.Own.Push), nil
}

// CheckOut fetches a pull request and switches to it. A branch from a fork is
// named pr-NUMBER, since its own name may be that of a local one. It discards no
// change and no commit.
func (c *Checkout) CheckOut(ctx context.Context, number int, head Head) (string, error) {
	commit, err := c.fetch(ctx, fmt.Sprintf("refs/pull/%d/head", number))
	if err != nil {
		return "", fmt.Errorf("fetching pull request #%d: %w", number, err)
	}
	name := head.Branch
	if _, err := c.ask(ctx, "check-ref-format", "refs/heads/"+name); err != nil || head.Fork || name[0] == '-' {
		name = fmt.Sprintf("pr-%d", number)
	}
	text := fmt.Sprintf("Checked out pull request #%d (%.12s) as the branch %s.", number, commit, name)
	ref := "refs/heads/" + name
	switch {
	case !c.holds(ctx, "show-ref", "--verify", "--quiet", ref):
		err = c.change(ctx, "switch", "--quiet", "--create", name, commit)
	case c.holds(ctx, "merge-base", "--is-ancestor", commit, ref):
		err = c.change(ctx, "switch", "--quiet", name)
		text += " The branch already had its commits."
	case c.holds(ctx, "merge-base", "--is-ancestor", ref, commit):
		err = c.change(ctx, "switch", "--quiet", "--force-create", name, commit)
	default:
		err = fmt.Errorf("the local branch %s has diverged from it; merge or rebase onto %s, or rename the branch", name, commit)
	}
	if err != nil {
		return "", fmt.Errorf("pull request #%d was fetched but not checked out: %w", number, err)
	}
	return text, nil
}

func (c *Checkout) holds(ctx context.Context, args ...string) bool {
	_, err := c.ask(ctx, args...)
	return err == nil
}

// fetch has a courier get ref, and hands the pack that it brings to the repository.
func (c *Checkout) fetch(ctx context.Context, ref string) (commit string, err error) {
	tips, err := c.ask(ctx, "for-each-ref", "--count=100", "--sort=-committerdate", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes")
	if err != nil {
		return "", err
	}
	anyCommit, _, _ := strings.Cut(tips, " ")
	courier, err := c.courier(ctx, c.Remotes.Base.Fetch, anyCommit, false)
	if err != nil {
		return "", err
	}
	defer courier.close()
	// Told what is here already, the server sends only the rest.
	if tips != "" {
		if err := os.WriteFile(filepath.Join(courier.dir, "packed-refs"), []byte(tips+"\n"), 0o600); err != nil {
			return "", err
		}
	}
	if _, _, err := courier.git(ctx, "fetch", "--quiet", "--keep", "--no-tags", "target", ref); err != nil {
		return "", err
	}
	if commit, _, err = courier.git(ctx, "rev-parse", "--verify", "FETCH_HEAD^{commit}"); err != nil {
		return "", err
	}
	root, err := os.OpenRoot(courier.dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	packs, _ := os.ReadDir(filepath.Join(courier.dir, "objects", "pack")) // none if all was here
	for _, entry := range packs {
		if !strings.HasSuffix(entry.Name(), ".pack") {
			continue
		}
		pack, err := root.Open("objects/pack/" + entry.Name())
		if err != nil {
			return "", err
		}
		_, _, err = c.git(ctx, c.Sandbox, sandbox.Command{Stdin: pack}, "index-pack", "--stdin")
		if err := errors.Join(err, pack.Close()); err != nil {
			return "", err
		}
	}
	return commit, nil
}
