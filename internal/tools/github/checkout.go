package github

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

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
	case !c.succeeds(ctx, "show-ref", "--verify", "--quiet", ref):
		err = c.change(ctx, nil, "switch", "--quiet", "--create", name, commit)
	case c.succeeds(ctx, "merge-base", "--is-ancestor", commit, ref):
		err = c.change(ctx, nil, "switch", "--quiet", name)
		text += " The branch already had its commits."
	case c.succeeds(ctx, "merge-base", "--is-ancestor", ref, commit):
		err = c.change(ctx, nil, "switch", "--quiet", "--force-create", name, commit)
	default:
		err = fmt.Errorf("the local branch %s has diverged from it; merge or rebase onto %s, or rename the branch", name, commit)
	}
	if err != nil {
		return "", fmt.Errorf("pull request #%d was fetched but not checked out: %w", number, err)
	}
	return text, nil
}

func (c *Checkout) succeeds(ctx context.Context, args ...string) bool {
	_, err := c.ask(ctx, args...)
	return err == nil
}

// fetch has a relay get ref, and hands the pack that it brings to the repository.
func (c *Checkout) fetch(ctx context.Context, ref string) (commit string, err error) {
	tips, err := c.ask(ctx, "for-each-ref", "--count=100", "--sort=-committerdate", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes")
	if err != nil {
		return "", err
	}
	anyCommit, _, _ := strings.Cut(tips, " ")
	relay, err := c.openRelay(ctx, c.Remotes.Base.Fetch, anyCommit, false)
	if err != nil {
		return "", err
	}
	defer relay.close()
	// With the checkout's refs, the relay can tell the server what not to send.
	if tips != "" {
		if err := os.WriteFile(filepath.Join(relay.dir, "packed-refs"), []byte(tips+"\n"), 0o600); err != nil {
			return "", err
		}
	}
	if _, err := relay.git(ctx, "fetch", "--quiet", "--keep", "--no-tags", "target", ref); err != nil {
		return "", err
	}
	fetched, err := relay.git(ctx, "rev-parse", "--verify", "FETCH_HEAD^{commit}")
	if err != nil {
		return "", err
	}
	root, err := os.OpenRoot(relay.dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	packs, _ := os.ReadDir(filepath.Join(relay.dir, "objects", "pack")) // none if all was here
	for _, entry := range packs {
		if !strings.HasSuffix(entry.Name(), ".pack") {
			continue
		}
		pack, err := root.Open("objects/pack/" + entry.Name())
		if err != nil {
			return "", err
		}
		err = c.change(ctx, pack, "index-pack", "--stdin")
		if err := errors.Join(err, pack.Close()); err != nil {
			return "", err
		}
	}
	return strings.TrimSpace(fetched.Stdout), nil
}
