package guard

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// maxPath is the longest directory name that is searched. It leaves room below PATH_MAX for a file name and
// for the sandbox's own prefix.
const maxPath = unix.PathMax - 512

func (g *Guard) start() {
	g.roots = g.p.Searched()
	if common := g.p.Git().CommonDir; common != "" && !safefile.WithinAny(common, g.roots) {
		g.roots = append(g.roots, common)
	}
	temp, _ := g.p.Temp()
	g.skipped = slices.DeleteFunc(append(g.p.Hidden(), "/proc", "/sys", "/dev", g.o.StateDir, temp), func(dir string) bool {
		return safefile.Within(g.p.Dir(), dir)
	})
	g.watcher = safefile.NewWatcher(func(cause error) {
		g.notifyOnce(fmt.Sprintf("looking for secrets before each command, which is slow: %v", cause))
	})
	g.memory.load(g.p)
	g.findControls()
	g.Learn(g.p)
	g.unwatched = slices.DeleteFunc(append(g.p.Scrubbed(), g.roots...), func(path string) bool {
		info, err := os.Lstat(path)
		return err == nil && info.IsDir()
	})
	g.examineUnwatched()
	g.rescan()
	g.settle(true)
}

// refresh takes in what changed, and audits. A thorough one, at either end of a command, also looks at what the
// watcher cannot see.
func (g *Guard) refresh(thorough bool) {
	if g.ctx.Err() != nil {
		return
	}
	// A directory that moves while it is searched shows up in the next round.
	const rounds = 8
	for range rounds {
		events, overflow := g.watcher.Drain()
		if overflow {
			g.rescan()
		} else if !g.apply(events) {
			break
		}
		if !g.watcher.Active() {
			break
		}
	}
	g.settle(thorough)
}

// rescan assumes that anything may have changed.
func (g *Guard) rescan() {
	g.treeChanges++
	g.gitChanges++
	g.headMoved()
	g.moved = true
	for _, c := range g.mounted {
		c.replaced = c.replaced || g.watcher.Active() // events were lost
	}
	for _, c := range g.controls {
		c.dirty = true
	}
	g.walkAll(false)
}

func (g *Guard) settle(thorough bool) {
	if g.moved {
		g.follow()
	}
	touched := slices.ContainsFunc(g.controls, func(c *control) bool { return c.dirty })
	g.auditControls(thorough)
	g.auditRepos(thorough)
	if touched || thorough && g.live > 0 {
		g.syncConfigs(thorough)
	}
	if touched || g.moved {
		g.checkMounts()
	}
	g.moved = false
	g.publish()
}

func (g *Guard) publish() {
	if known := g.known.Load(); known == nil || !maps.Equal(*known, g.inodes) {
		known := maps.Clone(g.inodes)
		g.known.Store(&known)
	}
}

// examineUnwatched looks at the granted files whose directories are not watched.
func (g *Guard) examineUnwatched() {
	for _, path := range g.unwatched {
		g.examine(path)
	}
	g.publish()
}

// apply reports whether it had to search a directory.
func (g *Guard) apply(events []safefile.Event) bool {
	walked := map[string]bool{}
	for _, e := range events {
		g.touchControls(e.Path)
		if safefile.WithinAny(e.Path, g.skipped) {
			continue
		}
		g.count(e)
		g.touchRepos(e.Path)
		mounted := g.mounted[e.Path]
		if mounted != nil && e.Created {
			mounted.replaced = true
		}
		g.moved = g.moved || mounted != nil || e.Dir || g.secrets[e.Path] != nil
		switch name := filepath.Base(e.Path); {
		case e.Removed:
		case e.Dir:
			if (e.Created || g.opaque[e.Path]) && !walked[e.Path] {
				g.walk(e.Path, false, walked)
			}
		case name == ".git":
			g.sawGitFile(e.Path)
		case g.candidate(e.Path, name) || e.Created && len(g.inodes) > 0:
			g.examine(e.Path)
		}
	}
	return len(walked) > 0
}

func (g *Guard) count(e safefile.Event) {
	path := e.Path
	if !strings.Contains(path+"/", "/.git/") && !safefile.Within(path, g.p.Git().CommonDir) {
		if !g.disregards(e) {
			g.treeChanges++
		}
		return
	}
	if strings.HasSuffix(path, ".lock") {
		return
	}
	g.gitChanges++
	if name := filepath.Base(path); name == "HEAD" || name == ".git" || name == "packed-refs" || name == "tables.list" ||
		strings.Contains(path, "/refs/heads/") {
		g.headMoved()
	}
}

// walkAll searches every root. With links it looks at each file's inode, to find further names of a secret.
func (g *Guard) walkAll(links bool) {
	for _, root := range g.roots {
		if info, err := os.Lstat(root); err == nil && info.IsDir() {
			g.walk(root, links, nil)
		}
	}
}

func (g *Guard) walk(dir string, links bool, seen map[string]bool) {
	if g.ctx.Err() != nil || slices.Contains(g.skipped, dir) {
		return
	}
	if seen != nil {
		seen[dir] = true
	}
	entries, err := g.list(dir)
	g.setOpaque(dir, err != nil && couldOpen(dir))
	for _, e := range entries {
		if e.Name() == "HEAD" {
			g.sawRepo(dir)
		}
	}
	for _, e := range entries {
		switch path := strings.TrimSuffix(dir, "/") + "/" + e.Name(); {
		case e.IsDir():
			g.walk(path, links, seen)
		case e.Name() == ".git":
			g.sawGitFile(path)
		case links || g.candidate(path, e.Name()):
			g.examine(path)
		}
	}
}

func (g *Guard) list(dir string) ([]fs.DirEntry, error) {
	if len(dir) > maxPath {
		return nil, syscall.ENAMETOOLONG
	}
	_ = g.watcher.Add(dir) // a directory that cannot be watched cannot be opened either
	// The trailing dot fails in a directory that can be listed but not entered.
	fd, err := unix.Open(dir+"/.", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), dir)
	defer f.Close()
	return f.ReadDir(-1)
}

// couldOpen reports whether a command could get into a directory that belay cannot search: by guessing a name in
// it, or by changing its mode.
func couldOpen(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && (owned(info) || unix.Access(dir, unix.X_OK) == nil)
}

func (g *Guard) setOpaque(dir string, opaque bool) {
	if g.opaque[dir] == opaque {
		return
	}
	g.stale = true
	if delete(g.opaque, dir); opaque {
		g.opaque[dir] = true
	}
}
