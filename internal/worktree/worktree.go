// Package worktree gives a run a git worktree and a branch of its own, so that
// several runs can work on one repository at once.
//
// Git runs here outside any sandbox, so it runs with the repository's hooks,
// filters and file system monitor turned off, and never looks at a worktree
// that the model has had.
package worktree

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"belay/internal/policy"
)

// A Worktree is a linked worktree on a new branch, made from the checkout's HEAD.
type Worktree struct {
	// Root is its top, and Dir the directory in it that matches the one in which
	// belay was started.
	Root, Dir string
	Branch    string

	git     git
	common  string // the repository's git directory
	admin   string // the worktree's own, inside common
	base    string // the commit that it started from
	fresh   *imprint
	removed bool
}

// Create makes a worktree under $XDG_STATE_HOME/belay/worktrees, on the branch
// "belay-" + name. An empty name is replaced by a unique one. Uncommitted changes
// stay behind. The caller must Finish it.
func Create(ctx context.Context, p *policy.Policy, name string) (*Worktree, error) {
	common := p.Git().CommonDir
	if common == "" {
		return nil, fmt.Errorf("--worktree needs a git repository, and %s is in none: run `git init` and commit, or leave the flag out", p.Dir())
	}
	if name == "" {
		name = time.Now().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
	}
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return nil, fmt.Errorf("%q cannot name a worktree: use letters, digits, - and _", name)
	}
	g, err := findGit(p)
	if err != nil {
		return nil, err
	}
	base, err := g.run(ctx, p.Root(), "rev-parse", "--verify", "HEAD^{commit}")
	if err != nil {
		return nil, fmt.Errorf("--worktree needs a commit to start from: commit first, or leave the flag out (%w)", err)
	}
	home, err := homeFor(p, g.getenv("XDG_STATE_HOME"))
	if err != nil {
		return nil, fmt.Errorf("no place for a worktree: %w; set XDG_STATE_HOME to a writable directory", err)
	}
	w := &Worktree{Root: filepath.Join(home, name), Branch: "belay-" + name, git: g, common: common, base: base}
	w.Dir = w.Root + strings.TrimPrefix(p.Dir(), p.Root())
	if err := w.add(ctx, p.Root()); err != nil {
		return nil, err
	}
	if err := w.fill(ctx); err != nil {
		return nil, errors.Join(err, w.remove())
	}
	return w, nil
}

// homeFor makes the directory for one repository's worktrees. It is outside the
// checkout, where neither its git nor another run's commands meet them.
func homeFor(p *policy.Policy, state string) (string, error) {
	if !filepath.IsAbs(state) {
		if p.Home() == "" {
			return "", errors.New("HOME is not set")
		}
		state = filepath.Join(p.Home(), ".local", "state")
	}
	common := p.Git().CommonDir
	id := sha256.Sum256([]byte(common))
	label := filepath.Base(strings.TrimSuffix(common, ".git"))
	home := filepath.Join(state, "belay", "worktrees", fmt.Sprintf("%s-%x", label, id[:4]))
	if err := os.MkdirAll(home, 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(home)
}

// exclusively runs f while no other belay adds or removes a worktree of the
// repository. Git fails when it meets one that is half made.
func (w *Worktree) exclusively(f func() error) error {
	lock := flock.New(filepath.Dir(w.Root) + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return f()
}

func (w *Worktree) add(ctx context.Context, from string) error {
	return w.exclusively(func() error {
		if _, err := os.Lstat(w.Root); err == nil {
			return fmt.Errorf("the worktree %s exists already: work there, or remove it with `git worktree remove`", w.Root)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		// An interrupt would leave a branch behind, and these steps are short.
		ctx := context.WithoutCancel(ctx)
		if _, err := w.git.run(ctx, from, "branch", w.Branch, w.base); err != nil {
			return err
		}
		// It is locked because another run's sandbox cannot see it, and would prune
		// it. Such a prune can still come just before the lock, hence the retries.
		var err error
		for range 5 {
			if _, err = w.git.run(ctx, from, "worktree", "add", "--quiet", "--no-checkout", "--lock", w.Root, w.Branch); err == nil {
				if w.admin, err = w.git.run(ctx, w.Root, "rev-parse", "--absolute-git-dir"); err == nil {
					return nil
				}
			}
			os.RemoveAll(w.Root)
		}
		return errors.Join(err, w.dropBranch())
	})
}

func (w *Worktree) fill(ctx context.Context) error {
	args, err := w.git.withoutFilters(ctx, w.Root)
	if err != nil {
		return err
	}
	if _, err := w.git.run(ctx, w.Root, append(args, "read-tree", "-u", "--reset", "--no-recurse-submodules", "HEAD")...); err != nil {
		return err
	}
	root, err := os.OpenRoot(w.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll("."+strings.TrimPrefix(w.Dir, w.Root), 0o777); err != nil {
		return err
	}
	w.fresh, err = takeImprint(w.Root, w.admin)
	return err
}

// Finish removes the worktree and its branch if both are just as they were made.
// Otherwise they stay, locked against pruning, and the notice says where the work is.
func (w *Worktree) Finish() (notice string, err error) {
	if w.removed {
		return "", nil
	}
	tip, _ := w.git.run(context.Background(), w.common, "--git-dir=.", "rev-parse", "--verify", "refs/heads/"+w.Branch)
	if tip == w.base && w.fresh.matches(w.Root, w.admin) {
		return "", w.remove()
	}
	return fmt.Sprintf("the work is in the worktree %s, on the branch %s; when you are done with it, run `git worktree unlock` and `git worktree remove` on it", w.Root, w.Branch), nil
}

// Removed reports whether Finish found no work and removed the worktree.
func (w *Worktree) Removed() bool { return w.removed }

func (w *Worktree) remove() error {
	if err := os.RemoveAll(w.Root); err != nil {
		return err
	}
	w.removed = true
	return w.exclusively(func() error {
		// Without this file, git passes over the rest while it goes.
		os.Remove(filepath.Join(w.admin, "gitdir"))
		if err := os.RemoveAll(w.admin); err != nil {
			return err
		}
		return w.dropBranch()
	})
}

// dropBranch deletes the branch, unless it has moved.
func (w *Worktree) dropBranch() error {
	_, err := w.git.run(context.Background(), w.common, "--git-dir=.", "-c", "core.packedRefsTimeout=10000",
		"update-ref", "-d", "refs/heads/"+w.Branch, w.base)
	return err
}
