package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"belay/internal/safefile"
)

// ErrNoCommit is wrapped by the error of AddWorktree in a repository whose HEAD names no commit.
var ErrNoCommit = errors.New("HEAD names no commit")

// A Worktree is a linked worktree on a branch of its own.
type Worktree struct {
	Dirs
	Root, Branch string
	Base         string // the commit that it started from

	host     Host
	settings []Setting
}

// AddWorktree checks the HEAD of from out into root, which must be an empty directory, on a new branch.
// No hook or filter runs. The worktree is locked, since git in a sandbox that cannot see it would prune it.
// After an error, the caller removes root.
func (h Host) AddWorktree(ctx context.Context, from Dirs, root, branch string) (*Worktree, error) {
	settings, err := h.dataSettings(ctx, from)
	if err != nil {
		return nil, err
	}
	w := &Worktree{Dirs: Dirs{CommonDir: from.CommonDir}, Root: root, Branch: branch, host: h, settings: settings}
	return w, w.withGit(from.Dir, func(r Runner, scratch string) (err error) {
		if w.Base, err = r.Ask(ctx, "rev-parse", "--verify", "HEAD^{commit}"); err != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("%w (%w)", ErrNoCommit, err))
		}
		// If this were interrupted, nobody would know whether there is a branch to delete.
		if _, err := r.Ask(context.WithoutCancel(ctx), "branch", branch, w.Base); err != nil {
			return err
		}
		if err := w.checkOut(ctx, r, scratch, from); err != nil {
			return errors.Join(err, w.Remove())
		}
		return nil
	})
}

// withGit runs git with the HEAD of gitDir, and the configuration and hooks of a scratch repository.
func (w *Worktree) withGit(gitDir string, use func(r Runner, scratch string) error) error {
	const shared = "objects refs packed-refs reftable logs shallow info/attributes"
	return w.host.inScratch(w.CommonDir, "", shared, w.settings, func(scratch string) error {
		r := w.host.runner(scratch, "GIT_DIR="+gitDir, "GIT_COMMON_DIR="+scratch)
		return use(r.With("-c", "core.packedRefsTimeout=10000", "-c", "reftable.lockTimeout=10000"), scratch)
	})
}

// checkOut makes the worktree in the scratch repository, and then moves its git directory to the real one.
func (w *Worktree) checkOut(ctx context.Context, r Runner, scratch string, from Dirs) error {
	name := filepath.Join("worktrees", filepath.Base(w.Root))
	made := filepath.Join(scratch, name)
	if _, err := r.Ask(ctx, "worktree", "add", "--quiet", "--no-checkout", "--lock", w.Root, w.Branch); err != nil {
		return err
	}
	fill := Command{Args: []string{"read-tree", "-u", "--reset", "HEAD"}, Dir: w.Root, Env: []string{"GIT_DIR=" + made}}
	if _, err := r.Do(ctx, fill); err != nil {
		return err
	}
	// As git does, hand on the settings that belong to one worktree, such as a sparse checkout's.
	if data, err := safefile.ReadHeadFollow(from.Dir+"/config.worktree", MaxConfigSize); err == nil {
		own, _ := ParseConfig(string(data)) // git has just read it without complaint
		own = slices.DeleteFunc(own, func(s Setting) bool { return s.Name() != "core.bare" && s.Name() != "core.worktree" })
		if err := os.WriteFile(made+"/config.worktree", []byte(CutSettings(string(data), own)), 0o666); err != nil {
			return err
		}
	}
	common, err := os.OpenRoot(w.CommonDir)
	if err != nil {
		return err
	}
	defer common.Close()
	if _, err := common.Lstat(name); err == nil {
		return errors.New("the repository has a worktree named " + filepath.Base(name) + " already")
	}
	w.Dir = filepath.Join(w.CommonDir, name)
	// Until the file "locked" is there, another git's prune can take the directory away.
	for range 5 {
		if err = copyGitDir(os.DirFS(made), common, name); err == nil {
			return os.WriteFile(w.Root+"/.git", []byte("gitdir: "+w.Dir+"\n"), 0o666)
		}
	}
	return err
}

// copyGitDir writes "locked" first, and "gitdir" last: git passes over a worktree without that file.
func copyGitDir(from fs.FS, to *os.Root, dir string) error {
	copyFile := func(name string) error {
		data, err := fs.ReadFile(from, name)
		return cmp.Or(err, to.WriteFile(filepath.Join(dir, name), data, 0o666))
	}
	if err := cmp.Or(to.MkdirAll(dir, 0o777), copyFile("locked")); err != nil {
		return err
	}
	err := fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == "." || name == "gitdir":
			return err
		case entry.IsDir():
			return to.MkdirAll(filepath.Join(dir, name), 0o777)
		}
		return copyFile(name)
	})
	if err != nil {
		return err
	}
	return copyFile("gitdir")
}

// Tip returns the commit that the worktree's branch is at now.
func (w *Worktree) Tip() (commit string, err error) {
	err = w.withGit(w.CommonDir, func(r Runner, _ string) (err error) {
		commit, err = r.Ask(context.Background(), "rev-parse", "--verify", "refs/heads/"+w.Branch)
		return err
	})
	return commit, err
}

// Remove deletes the worktree with all in it, and its branch unless that has moved.
func (w *Worktree) Remove() error {
	if err := os.RemoveAll(w.Root); err != nil {
		return err
	}
	if w.Dir != "" {
		os.Remove(filepath.Join(w.Dir, "gitdir")) // so that git passes over the rest while it goes
		if err := os.RemoveAll(w.Dir); err != nil {
			return err
		}
	}
	return w.withGit(w.CommonDir, func(r Runner, _ string) error {
		_, err := r.Ask(context.Background(), "update-ref", "-d", "refs/heads/"+w.Branch, w.Base)
		return err
	})
}
