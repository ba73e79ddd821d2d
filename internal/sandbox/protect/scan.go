package protect

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// maxPath is the longest directory name that is searched. It leaves room below PATH_MAX for a file name and
// for the sandbox's own prefix.
const maxPath = unix.PathMax - 512

// search walks all of p's grants. The control files that it finds count as a person's, but for those at paths that
// were audited already.
func (g *Guard) search(p *policy.Policy, audited func(path string) bool) {
	g.setPolicy(p)
	g.unwatched = slices.DeleteFunc(append(p.Scrubbed(), g.roots...), func(path string) bool {
		info, err := os.Lstat(path)
		return err == nil && info.IsDir()
	})
	g.examineUnwatched()
	g.walkAll(false)
	g.auditor.acceptNew(audited)
	g.counter.countUnknown()
	g.planner.stale = true
	g.check(true)
}

func (g *Guard) secretChanged(f secret.File) {
	g.planner.stale, g.moved = true, true
	if f.Stamp.Size > secret.MaxFile {
		g.notifyOnce(fmt.Sprintf("%s is a secret file of over %d MiB: values past that point are not redacted, so keep them in a smaller file",
			g.short(f.Path), secret.MaxFile>>20))
	}
}

// refresh takes in what changed, and audits.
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
	g.check(thorough)
}

// rescan assumes that anything may have changed.
func (g *Guard) rescan() {
	g.counter.countUnknown()
	g.planner.forgetHead()
	g.moved = true
	for _, m := range g.planner.mountPoints {
		m.replaced = m.replaced || g.watcher.Active() // events were lost
	}
	g.auditor.markControls("/")
	g.walkAll(false)
}

// check acts on what the walk and the events have marked.
func (g *Guard) check(thorough bool) {
	if g.moved {
		for dir := range g.planner.unsearchable {
			g.planner.setUnsearchable(dir, couldOpen(dir))
		}
		g.secrets.Follow(g.watcher.Active(), func() { g.walkAll(true) })
	}
	if marked := g.auditor.audit(thorough); marked || g.moved {
		g.planner.checkMounts()
	}
	g.moved = false
}

func (g *Guard) examineUnwatched() {
	for _, path := range g.unwatched {
		g.secrets.Examine(path)
	}
}

// apply passes events on to the parts, and reports whether it had to walk a directory.
func (g *Guard) apply(events []safefile.Event) bool {
	walked := map[string]bool{}
	for _, e := range events {
		g.auditor.markControls(e.Path)
		if safefile.WithinAny(e.Path, g.skipped) {
			continue
		}
		inGit := strings.Contains(e.Path+"/", "/.git/") || safefile.Within(e.Path, g.p.Git().CommonDir)
		g.counter.count(e, inGit)
		if inGit && movesHead(e.Path) {
			g.planner.forgetHead()
		}
		g.auditor.markRepos(e.Path)
		mounted := g.planner.mountPoints[e.Path]
		if mounted != nil && e.Created {
			mounted.replaced = true
		}
		g.moved = g.moved || mounted != nil || e.Dir || g.secrets.Has(e.Path)
		switch {
		case e.Removed:
		case e.Dir:
			if (e.Created || g.planner.unsearchable[e.Path]) && !walked[e.Path] {
				g.walk(e.Path, false, walked)
			}
		case filepath.Base(e.Path) == ".git":
			g.auditor.addGitFile(e.Path)
		case g.secrets.Suspects(e.Path, e.Created):
			g.secrets.Examine(e.Path)
		}
	}
	return len(walked) > 0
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
	g.planner.setUnsearchable(dir, err != nil && couldOpen(dir))
	for _, e := range entries {
		if e.Name() == "HEAD" {
			g.auditor.addRepo(dir)
		}
	}
	for _, e := range entries {
		switch path := strings.TrimSuffix(dir, "/") + "/" + e.Name(); {
		case e.IsDir():
			g.walk(path, links, seen)
		case e.Name() == ".git":
			g.auditor.addGitFile(path)
		case links || g.secrets.Suspects(path, false):
			g.secrets.Examine(path)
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
	return err == nil && info.IsDir() && (safefile.Owned(info) || unix.Access(dir, unix.X_OK) == nil)
}
