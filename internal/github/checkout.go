package github

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"belay/internal/sandbox"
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
