package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"belay/internal/git"
	"belay/internal/safefile"
)

// An Entry is a file or a link that Walk found. It is valid during the visit.
type Entry struct {
	// Path is absolute. Rel is relative to the root of the walk.
	Path, Rel string
	// Regular is false for a link, a FIFO and the like.
	Regular bool

	w    *Workspace
	dir  safefile.Dir
	name string
}

// Open opens a regular entry. It refuses a secret as OpenFile does.
func (e Entry) Open() (*safefile.File, error) {
	f, err := e.dir.OpenListed(e.name, e.Path)
	if err != nil {
		return nil, pathError(e.Path, err)
	}
	if err := e.w.refuseSecret(f, e.Path); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// A Visitor is told of what Walk finds, from several goroutines at once.
type Visitor struct {
	// Enter, if set, says whether to go into the directory at rel.
	Enter func(rel string) bool
	// File is given each entry. An error ends the walk, and fs.SkipAll ends it
	// with none.
	File func(Entry) error
}

// Walk visits all that is below the directory root, in no set order. It follows
// no link, and leaves out .git, what git would ignore and what the policy hides.
// It returns the number of directories that it could not read.
func (w *Workspace) Walk(ctx context.Context, root Path, v Visitor) (unread int, err error) {
	if err := w.policy().CheckDir(root.real); err != nil {
		return 0, err
	}
	dir, err := safefile.OpenDir(w.policy().HostPath(root.real))
	if err != nil {
		return 0, pathError(root.real, err)
	}
	fd, err := dir.Open(".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	dir.Close()
	if err != nil {
		return 0, pathError(root.real, err)
	}
	k := &walker{w: w, visitor: v, prefix: strings.TrimSuffix(root.real, "/") + "/"}
	k.group, k.ctx = errgroup.WithContext(ctx)
	k.group.SetLimit(2 * min(runtime.GOMAXPROCS(0), 8))
	k.group.Go(func() error { return k.walk(fd, root.real, w.ignoresAbove(root.real)) })
	if err = k.group.Wait(); errors.Is(err, fs.SkipAll) {
		err = nil
	}
	return int(k.unread.Load()), err
}

// List returns, sorted and relative to Dir, up to limit of the files that Walk
// finds there.
func (w *Workspace) List(ctx context.Context, limit int) ([]string, error) {
	var mu sync.Mutex
	var names []string
	_, err := w.Walk(ctx, Path{real: w.Dir()}, Visitor{File: func(e Entry) error {
		mu.Lock()
		defer mu.Unlock()
		if len(names) >= limit {
			return fs.SkipAll
		}
		names = append(names, e.Rel)
		return nil
	}})
	slices.Sort(names)
	return names, err
}

type walker struct {
	w       *Workspace
	visitor Visitor
	prefix  string
	ctx     context.Context
	group   *errgroup.Group
	unread  atomic.Int64
}

// walk takes over fd, the directory at path.
func (k *walker) walk(fd int, path string, ignore *git.Ignore) error {
	// The name is for ReadDir, on a file system that does not give types.
	f := os.NewFile(uintptr(fd), k.w.policy().HostPath(path))
	defer f.Close()
	entries, err := f.ReadDir(-1)
	if err != nil {
		k.unread.Add(1)
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	if has(".git") {
		ignore = k.w.excludes(path)
	}
	if has(".gitignore") {
		ignore = k.w.gitignore(ignore, path)
	}
	parent := strings.TrimSuffix(path, "/") + "/"
	for _, e := range entries {
		if err := k.ctx.Err(); err != nil {
			return err
		}
		name := e.Name()
		child := parent + name
		if name == ".git" || ignore.Ignores(child, e.IsDir()) {
			continue
		}
		var err error
		if e.IsDir() {
			err = k.enter(safefile.Dir(fd), name, child, ignore)
		} else if k.w.policy().CheckRead(child) == nil && (k.w.opts.Hide == nil || !k.w.opts.Hide(child)) {
			err = k.visitor.File(Entry{Path: child, Rel: child[len(k.prefix):], Regular: e.Type().IsRegular(), w: k.w, dir: safefile.Dir(fd), name: name})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *walker) enter(parent safefile.Dir, name, path string, ignore *git.Ignore) error {
	if path == "/proc" || k.visitor.Enter != nil && !k.visitor.Enter(path[len(k.prefix):]) || k.w.policy().CheckDir(path) != nil {
		return nil
	}
	// Where a mount lies over this name, a command sees another directory.
	if host := k.w.policy().HostPath(path); host != filepath.Join(k.w.policy().HostPath(filepath.Dir(path)), name) {
		dir, err := safefile.OpenDir(host)
		if err != nil {
			k.unread.Add(1)
			return nil
		}
		defer dir.Close()
		parent, name = dir, "."
	}
	fd, err := parent.Open(name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil || len(path) > maxPathBytes {
		if err == nil {
			unix.Close(fd)
		}
		k.unread.Add(1)
		return nil
	}
	walk := func() error { return k.walk(fd, path, ignore) }
	if k.group.TryGo(walk) {
		return nil
	}
	return walk()
}

// ignoresAbove gathers the ignore files from the checkout's root down to the
// parent of dir. A directory that they exclude was asked for by name, so then
// they do not apply.
func (w *Workspace) ignoresAbove(dir string) *git.Ignore {
	var above []string
	for d := dir; d != "/" && d != w.policy().Root() && !w.exists(d, ".git"); {
		d = filepath.Dir(d)
		if w.policy().CheckRead(filepath.Join(d, ".gitignore")) != nil {
			break
		}
		above = append(above, d)
	}
	var list *git.Ignore
	for i, d := range slices.Backward(above) {
		if i == len(above)-1 {
			list = w.excludes(d)
		}
		list = w.gitignore(list, d)
		below := dir
		if i > 0 {
			below = above[i-1]
		}
		if list.Ignores(below, true) {
			list = nil
		}
	}
	return list
}

// excludes returns the info/exclude of the checkout whose root is dir.
func (w *Workspace) excludes(dir string) *git.Ignore {
	gitDir := filepath.Join(dir, ".git")
	if common := w.policy().Git().CommonDir; dir == w.policy().Root() && common != "" {
		gitDir = common
	}
	return w.ignoreFile(nil, dir, filepath.Join(gitDir, "info", "exclude"))
}

func (w *Workspace) gitignore(list *git.Ignore, dir string) *git.Ignore {
	return w.ignoreFile(list, dir, filepath.Join(dir, ".gitignore"))
}

// ignoreFile skips a file that it cannot read or that is a link, as git does.
func (w *Workspace) ignoreFile(list *git.Ignore, dir, path string) *git.Ignore {
	f, err := w.OpenFile(Path{real: path, names: []string{path}})
	if err != nil {
		return list
	}
	defer f.Close()
	text, err := f.ReadAll(git.MaxIgnoreSize)
	if err != nil {
		return list
	}
	return list.With(dir, string(text))
}
