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
	// Skip, if set, is told of each entry but .git that is left out, and whether that is because git ignores it.
	Skip func(rel string, dir, ignored bool)
}

// Walk visits all that is below the directory root, in no set order. It follows
// no link, and leaves out .git, what git ignores and does not track, and what the policy hides.
// It returns the number of directories that it could not read.
func (w *Workspace) Walk(ctx context.Context, root Path, v Visitor) (unread int, err error) {
	fd, err := w.openDir(root.real)
	if err != nil {
		return 0, err
	}
	k := &walker{w: w, visitor: v, prefix: strings.TrimSuffix(root.real, "/") + "/"}
	k.group, k.ctx = errgroup.WithContext(ctx)
	k.group.SetLimit(2 * min(runtime.GOMAXPROCS(0), 8))
	k.group.Go(func() error { return k.walk(fd, root.real, w.ignoringAbove(root.real)) })
	if err = k.group.Wait(); errors.Is(err, fs.SkipAll) {
		err = nil
	}
	return int(k.unread.Load()), err
}

// Entries lists the directory dir, sorted, ignored files included. It only counts those that are hidden.
func (w *Workspace) Entries(dir Path) (entries []fs.DirEntry, hidden int, err error) {
	fd, err := w.openDir(dir.real)
	if err != nil {
		return nil, 0, err
	}
	f := os.NewFile(uintptr(fd), w.policy().HostPath(dir.real))
	defer f.Close()
	all, err := f.ReadDir(-1)
	if err != nil {
		return nil, 0, pathError(dir.real, err)
	}
	for _, e := range all {
		if !w.hides(filepath.Join(dir.real, e.Name()), e.IsDir()) {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, len(all) - len(entries), nil
}

func (w *Workspace) openDir(path string) (fd int, err error) {
	if err := w.mayList(path); err != nil {
		return 0, err
	}
	dir, err := safefile.OpenDir(w.policy().HostPath(path))
	if err == nil {
		fd, err = dir.Open(".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
		dir.Close()
	}
	if err != nil {
		return 0, pathError(path, err)
	}
	return fd, nil
}

func (w *Workspace) hides(path string, dir bool) bool {
	if dir {
		return w.mayList(path) != nil
	}
	return w.mayRead(path) != nil || w.opts.Hide != nil && w.opts.Hide(path)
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
func (k *walker) walk(fd int, path string, ignore ignoring) error {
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
		ignore = k.w.checkoutAt(path)
	}
	if has(".gitignore") {
		ignore.patterns = k.w.gitignore(ignore.patterns, path)
	}
	parent := strings.TrimSuffix(path, "/") + "/"
	for _, e := range entries {
		if err := k.ctx.Err(); err != nil {
			return err
		}
		name := e.Name()
		child := parent + name
		var err error
		switch ignored, below := ignore.at(child, e.IsDir()); {
		case name == ".git":
		case ignored || k.w.hides(child, e.IsDir()):
			if k.visitor.Skip != nil {
				k.visitor.Skip(child[len(k.prefix):], e.IsDir(), ignored && !k.w.hides(child, e.IsDir()))
			}
		case e.IsDir():
			err = k.enter(safefile.Dir(fd), name, child, below)
		default:
			err = k.visitor.File(Entry{Path: child, Rel: child[len(k.prefix):], Regular: e.Type().IsRegular(), w: k.w, dir: safefile.Dir(fd), name: name})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *walker) enter(parent safefile.Dir, name, path string, ignore ignoring) error {
	if path == "/proc" || k.visitor.Enter != nil && !k.visitor.Enter(path[len(k.prefix):]) {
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
