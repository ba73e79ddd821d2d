package github

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"belay/internal/gate/ledger"
)

// Push sends the commit to the branch of the same name, and never forces it. The
// error wraps ledger.ErrUnknown if the remote may have taken it.
func (c *Checkout) Push(ctx context.Context, b Branch) (string, error) {
	if _, err := c.ask(ctx, "grep", "--quiet", "^[^#]*filter=lfs", b.Commit, "--", ":(top,glob)**/.gitattributes"); err == nil {
		return "", errors.New("nothing was pushed: this branch uses Git LFS, whose files this tool cannot upload. Run git push in Bash")
	}
	target := c.Remotes.Own.Push
	relay, err := c.openRelay(ctx, target, b.Commit, true)
	if err != nil {
		return "", err
	}
	defer relay.close()
	out, err := relay.git(ctx, "push", "--porcelain", "target", b.Commit+":refs/heads/"+b.Name)
	if err != nil {
		return "", c.pushFailure(ctx, err)
	}
	text := pushed(b, target)
	for line := range strings.Lines(out.Stderr) {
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
	if err := c.change(ctx, nil, "update-ref", "-m", "update by push", "refs/remotes/"+remote+"/"+b.Name, b.Commit); err != nil {
		return err
	}
	// A branch made from origin/main follows that one, and the user may want it to.
	if _, err := c.ask(ctx, "config", "branch."+b.Name+".merge"); err == nil {
		return nil
	}
	return errors.Join(
		c.change(ctx, nil, "config", "branch."+b.Name+".remote", remote),
		c.change(ctx, nil, "config", "branch."+b.Name+".merge", "refs/heads/"+b.Name))
}

// FindPush returns what Push would have if the remote's branch is at the commit,
// and otherwise "".
func (c *Checkout) FindPush(ctx context.Context, b Branch) (string, error) {
	relay, err := c.openRelay(ctx, c.Remotes.Own.Push, b.Commit, false)
	if err != nil {
		return "", err
	}
	defer relay.close()
	out, err := relay.git(ctx, "ls-remote", "target", "refs/heads/"+b.Name)
	if !strings.Contains(out.Stdout, b.Commit+"\trefs/heads/"+b.Name+"\n") {
		return "", err
	}
	return pushed(b, c.Remotes.Own.Push), nil
}
