package workspace

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"belay/internal/git"
)

// An ignoring says what git ignores in one directory.
type ignoring struct {
	patterns *git.Ignore
	// all is set in an ignored directory, which is walked for the files that git tracks in it.
	all bool
	// tracks reports whether git tracks a path, or anything below it. It is nil outside a checkout.
	tracks func(path string) bool
}

// at returns whether the entry at path is left out, and if not, what holds below it.
func (g ignoring) at(path string, dir bool) (skip bool, below ignoring) {
	g.all = g.all || g.patterns.Ignores(path, dir)
	return g.all && (g.tracks == nil || !g.tracks(path)), g
}

// ignoringAbove gathers the ignore files from the checkout's root down to the
// parent of dir. A directory that they exclude was asked for by name, so then
// they do not apply.
func (w *Workspace) ignoringAbove(dir string) (g ignoring) {
	var above []string
	for d := dir; d != "/" && d != w.policy().Root() && !w.exists(d, ".git"); {
		d = filepath.Dir(d)
		if w.policy().CheckRead(filepath.Join(d, ".gitignore")) != nil {
			break
		}
		above = append(above, d)
	}
	for i, d := range slices.Backward(above) {
		if i == len(above)-1 && w.exists(d, ".git") {
			g = w.checkoutAt(d)
		}
		g.patterns = w.gitignore(g.patterns, d)
		below := dir
		if i > 0 {
			below = above[i-1]
		}
		if g.patterns.Ignores(below, true) {
			g.patterns = nil
		}
	}
	return g
}

// checkoutAt returns what holds at the top of a checkout: the user's global ignore file, then info/exclude.
func (w *Workspace) checkoutAt(root string) ignoring {
	dirs := git.Dirs{Dir: filepath.Join(root, ".git")}
	if root == w.policy().Root() && w.policy().Git().Dir != "" {
		dirs = w.policy().Git()
	} else if pointer := w.gitFile(dirs.Dir, git.MaxIgnoreSize); pointer != nil {
		dirs.Dir = git.Pointer(pointer, "gitdir:", root)
	}
	if dirs.CommonDir == "" {
		dirs.CommonDir = dirs.Dir
	}
	global, _ := w.ReadFile(w.policy().GitExcludes(), git.MaxIgnoreSize) // there need be none
	exclude := w.gitFile(filepath.Join(dirs.CommonDir, "info", "exclude"), git.MaxIgnoreSize)
	indexes := sync.OnceValue(func() []*git.Index { return w.indexes(dirs.Dir) })
	return ignoring{
		patterns: (*git.Ignore)(nil).With(root, string(global)).With(root, string(exclude)),
		tracks: func(path string) bool {
			return slices.ContainsFunc(indexes(), func(x *git.Index) bool { return x.Tracks(strings.TrimPrefix(path, root+"/")) })
		},
	}
}

// indexes returns the index in gitDir, and its other half if it is split.
func (w *Workspace) indexes(gitDir string) (list []*git.Index) {
	for name := "index"; name != "" && len(list) < 2; {
		index, err := git.ParseIndex(w.gitFile(filepath.Join(gitDir, name), git.MaxIndexSize))
		if err != nil {
			break
		}
		list, name = append(list, index), index.Shared
	}
	return list
}

func (w *Workspace) gitignore(list *git.Ignore, dir string) *git.Ignore {
	return list.With(dir, string(w.gitFile(filepath.Join(dir, ".gitignore"), git.MaxIgnoreSize)))
}

// gitFile skips a file that it cannot read or that is a link, as git does.
func (w *Workspace) gitFile(path string, limit int64) []byte {
	f, err := w.OpenFile(Path{real: path, names: []string{path}})
	if err != nil {
		return nil
	}
	defer f.Close()
	data, err := f.ReadAll(limit)
	if err != nil {
		return nil
	}
	return data
}
