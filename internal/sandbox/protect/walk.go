package protect

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/internal/git"
	"belay/internal/safefile"
	"belay/internal/secret"
)

const (
	// maxPath is the longest directory name that is searched. It leaves room below PATH_MAX for a file name and
	// for the sandbox's own prefix.
	maxPath = unix.PathMax - 512

	// maxIgnored is about how many files of one ignored directory are read. More are data, or a tool's output.
	maxIgnored = 256
)

// A place is what the way to a directory says about the files in it.
type place struct {
	ignore   *git.Ignore
	quota    int32 // how many entries an ignored directory may have; 0 if git does not ignore it
	bulk     bool  // no file is read just because it is ignored
	packaged bool  // a package manager fills it
}

// A listing is what a walk found in one directory.
type listing struct {
	place
	from       place // as its parent gave it
	ignoreText string
	version    version
	dirs       []string // names, as are suspects
	suspects   []string
	entries    int32
	head, link bool // it has a HEAD; its .git is no directory
	hasIgnored bool // git ignores a file in it
	failed     bool
}

// A version changes whenever a directory's names do. It is zero if a further change could leave it the same.
type version struct {
	inode   uint64
	changed int64
}

func versionOf(info os.FileInfo) version {
	if stamp := safefile.StampOf(info); stamp.Settled() {
		return version{stamp.ID.Ino, stamp.Changed}
	}
	return version{}
}

// below returns the place of the subdirectory at path.
func (l *listing) below(path string) place {
	p := l.place
	if p.quota > 0 {
		p.quota = max(1, p.quota/int32(max(1, len(l.dirs))))
	} else if !p.bulk && p.ignore.Ignores(path, true) {
		p.quota = maxIgnored
	}
	p.packaged = p.packaged || secret.IsPackageDir(path)
	p.bulk = p.bulk || p.packaged || p.quota > 0 && secret.IsBuildDir(filepath.Base(path)) || strings.HasSuffix(path, "/.git")
	return p
}

// ignores reports whether git ignores a file here that is no part of a package.
func (p place) ignores(path string) bool {
	return !p.packaged && (p.quota > 0 || !p.bulk && p.ignore.Ignores(path, false))
}

// reads reports whether an ignored file of this name is worth reading for credentials before anything has shown one.
func (p place) reads(name string) bool { return !p.bulk && !secret.IsBuilt(name, p.quota > 0) }

// ignored reports whether git ignores a file that is worth reading for credentials.
func (g *Guard) ignored(path string) bool {
	l := g.listings[filepath.Dir(path)]
	return l != nil && l.reads(filepath.Base(path)) && l.ignores(path)
}

// countEntry notices a directory that gains an ignored file, and an ignored one that fills up.
func (g *Guard) countEntry(e safefile.Event) {
	l := g.listings[filepath.Dir(e.Path)]
	switch {
	case l == nil:
	case e.Created:
		l.entries++
		l.hasIgnored = l.hasIgnored || l.ignores(e.Path)
		l.bulk = l.bulk || l.quota > 0 && l.entries > l.quota
	case e.Removed:
		l.entries--
	}
}

// walkAll searches every root. With links it looks at each file's inode, to find further names of a secret.
func (g *Guard) walkAll(links bool) {
	g.size = 0
	for _, root := range g.roots {
		if info, err := os.Lstat(root); err == nil && info.IsDir() {
			g.walk(root, links, nil)
		}
	}
}

type visit struct {
	dir  string
	from place
}

// walk searches a tree level by level, and lists the directories of each level side by side.
func (g *Guard) walk(top string, links bool, seen map[string]bool) {
	for level := []visit{{top, g.placeOf(top)}}; len(level) > 0 && g.ctx.Err() == nil; {
		level = slices.DeleteFunc(level, func(v visit) bool { return slices.Contains(g.skipped, v.dir) })
		var next []visit
		for i, l := range g.listAll(level, links) {
			dir := level[i].dir
			if seen != nil {
				seen[dir] = true
			} else if l.quota == 0 && !l.bulk {
				g.size += int(l.entries)
			}
			g.takeIn(dir, l, links)
			for _, name := range l.dirs {
				path := join(dir, name)
				next = append(next, visit{path, l.below(path)})
			}
		}
		level = next
	}
}

func join(dir, name string) string { return strings.TrimSuffix(dir, "/") + "/" + name }

func (g *Guard) placeOf(dir string) place {
	if parent := g.listings[filepath.Dir(dir)]; parent != nil && dir != "/" {
		return parent.below(dir)
	}
	if l := g.listings[dir]; l != nil {
		return l.from
	}
	var p place
	for _, path := range []string{g.p.GitExcludes(), g.p.Git().CommonDir + "/info/exclude"} {
		data, _ := safefile.ReadHeadFollow(path, git.MaxIgnoreSize) // git would pass over an unreadable one too
		p.ignore = p.ignore.With(dir, string(data))
	}
	return p
}

func (g *Guard) takeIn(dir string, l *listing, links bool) {
	g.listings[dir] = l
	g.planner.setUnsearchable(dir, l.failed && couldOpen(dir))
	if l.head {
		g.auditor.addRepo(dir)
	}
	if l.link {
		g.auditor.addGitFile(join(dir, ".git"))
	}
	for _, name := range l.suspects {
		if links {
			g.secrets.Examine(join(dir, name))
		} else {
			g.examine(join(dir, name))
		}
	}
	if links {
		l.suspects, l.version = nil, version{}
	}
}

func (g *Guard) listAll(level []visit, links bool) []*listing {
	const maxWorkers, perWorker = 8, 16
	// A walk that only takes a watcher's place can pass over the directories that have not changed.
	reuse := !links && !g.watcher.Active()
	for _, v := range level {
		if len(v.dir) <= maxPath {
			_ = g.watcher.Add(v.dir) // a directory that cannot be watched cannot be opened either
		}
	}
	all := make([]*listing, len(level))
	var taken atomic.Int64
	work := func() {
		for i := taken.Add(1) - 1; int(i) < len(level); i = taken.Add(1) - 1 {
			if all[i] = g.listings[level[i].dir]; !reuse || !all[i].current(level[i]) {
				all[i] = g.list(level[i], links)
			}
		}
	}
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0)-1, maxWorkers, len(level)/perWorker) {
		workers.Go(work)
	}
	work()
	workers.Wait()
	return all
}

// current reports whether listing the directory again would give the same.
func (l *listing) current(v visit) bool {
	if l == nil || l.failed || l.version == (version{}) || l.from != v.from {
		return false
	}
	info, err := os.Lstat(v.dir)
	return err == nil && versionOf(info) == l.version && (l.ignoreText == "" || l.ignoreText == readIgnore(v.dir))
}

// readIgnore returns the text of a directory's .gitignore, which is never empty.
func readIgnore(dir string) string {
	data, _, _ := safefile.ReadHead(join(dir, ".gitignore"), git.MaxIgnoreSize)
	return string(data) + "\n"
}

// list changes nothing in the Guard, so several can run at once.
func (g *Guard) list(v visit, links bool) *listing {
	l := &listing{place: v.from, from: v.from}
	entries, now, err := readDir(v.dir)
	l.entries, l.version, l.failed = int32(len(entries)), now, err != nil
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name })
	}
	if l.quota > 0 && !l.packaged && has(".git") { // another repository, with rules of its own
		l.place = place{}
	}
	l.bulk = l.bulk || l.quota > 0 && (l.entries > l.quota || has("CACHEDIR.TAG"))
	if l.quota == 0 && !l.bulk && has(".gitignore") {
		l.ignoreText = readIgnore(v.dir)
		if old := g.listings[v.dir]; old != nil && old.from == l.from && old.ignoreText == l.ignoreText {
			l.ignore = old.ignore // so that the listings below stay current
		} else {
			l.ignore = l.ignore.With(v.dir, l.ignoreText)
		}
	}
	// As under "dist/*", or with a .gitignore of "*" in it.
	if l.quota == 0 && !l.bulk && secret.IsBuildDir(filepath.Base(v.dir)) && !has(".git") && l.ignore.Ignores(join(v.dir, "any name"), false) {
		l.quota, l.bulk = maxIgnored, true
	}
	for _, e := range entries {
		name := e.Name()
		l.head = l.head || name == "HEAD"
		switch {
		case e.IsDir():
			l.dirs = append(l.dirs, name)
		case name == ".git":
			l.link = true
		default:
			path := join(v.dir, name)
			ignored := l.ignores(path)
			l.hasIgnored = l.hasIgnored || ignored
			if links || ignored && l.reads(name) || g.secrets.Suspects(path, false) {
				l.suspects = append(l.suspects, name)
			}
		}
	}
	return l
}

func readDir(dir string) (_ []os.DirEntry, v version, _ error) {
	if len(dir) > maxPath {
		return nil, v, syscall.ENAMETOOLONG
	}
	// The trailing dot fails in a directory that can be listed but not entered.
	fd, err := unix.Open(dir+"/.", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, v, err
	}
	f := os.NewFile(uintptr(fd), dir)
	defer f.Close()
	if info, err := f.Stat(); err == nil {
		v = versionOf(info)
	}
	entries, err := f.ReadDir(-1)
	return entries, v, err
}
