package worktree

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"belay/internal/git"
	"belay/internal/policy"
)

// A Worktree is a linked worktree on a new branch, made from the checkout's HEAD.
type Worktree struct {
	// Root is its top, and Dir the directory in it that matches the one in which
	// belay was started.
	Root, Dir string
	Branch    string

	made    *git.Worktree
	fresh   *fingerprint
	removed bool
}

// Create makes a worktree under $XDG_STATE_HOME/belay/worktrees, on the branch
// "belay-" + name. An empty name is replaced by a unique one. Uncommitted changes
// stay behind. The caller must Finish it.
func Create(ctx context.Context, p *policy.Policy, name string) (*Worktree, error) {
	if p.Git().CommonDir == "" {
		return nil, fmt.Errorf("--worktree needs a git repository, and %s is in none: run `git init` and commit, or leave the flag out", p.Dir())
	}
	if name == "" {
		name = time.Now().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
	}
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return nil, fmt.Errorf("%q cannot name a worktree: use letters, digits, - and _", name)
	}
	program, err := p.LookPath("git")
	if err != nil {
		return nil, fmt.Errorf("--worktree needs git: %w", err)
	}
	home, err := homeFor(p)
	if err != nil {
		return nil, fmt.Errorf("no place for a worktree: %w; set XDG_STATE_HOME to a writable directory", err)
	}
	w := &Worktree{Root: filepath.Join(home, name), Branch: "belay-" + name}
	w.Dir = w.Root + strings.TrimPrefix(p.Dir(), p.Root())
	if err := os.Mkdir(w.Root, 0o777); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("the worktree %s exists already: work there, or remove it with `git worktree remove`", w.Root)
	} else if err != nil {
		return nil, err
	}
	host := git.Host{Program: program, Env: p.Environ(), TempDir: p.DataDir()}
	w.made, err = host.AddWorktree(ctx, p.Git(), w.Root, w.Branch)
	if errors.Is(err, git.ErrNoCommit) {
		err = fmt.Errorf("--worktree needs a commit to start from: commit first, or leave the flag out: %w", err)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(w.Root))
	}
	if err := w.prepare(); err != nil {
		return nil, errors.Join(err, w.made.Remove())
	}
	return w, nil
}

// homeFor makes the directory for one repository's worktrees. It is outside the
// checkout, where neither its git nor another run's commands meet them.
func homeFor(p *policy.Policy) (string, error) {
	state := ""
	for _, pair := range p.Environ() {
		if value, ok := strings.CutPrefix(pair, "XDG_STATE_HOME="); ok {
			state = value
		}
	}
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

// prepare makes Dir, which the commit may lack, and takes the fingerprint.
func (w *Worktree) prepare() error {
	root, err := os.OpenRoot(w.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll("."+strings.TrimPrefix(w.Dir, w.Root), 0o777); err != nil {
		return err
	}
	w.fresh, err = takeFingerprint(w.Root, w.made.Dir)
	return err
}

// Finish removes the worktree and its branch if both are just as they were made.
// Otherwise they stay, locked against pruning, and the notice says where the work is.
func (w *Worktree) Finish() (notice string, err error) {
	if w.removed {
		return "", nil
	}
	if tip, err := w.made.Tip(); err == nil && tip == w.made.Base && w.fresh.matches(w.Root, w.made.Dir) {
		err := w.made.Remove()
		w.removed = err == nil
		return "", err
	}
	notice = fmt.Sprintf("the work is in the worktree %s, on the branch %s; when you are done with it, run `git worktree unlock` and `git worktree remove` on it", w.Root, w.Branch)
	if exists(w.made.Dir + "/modules") {
		notice += ". Its submodules make that need --force, and commits made in them go with it: push or fetch those first"
	}
	return notice, nil
}

// Removed reports whether Finish found no work and removed the worktree.
func (w *Worktree) Removed() bool { return w.removed }
