package protect

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// search walks all of p's grants. The control files that it finds count as a person's, but for those at paths that
// were audited already.
func (g *Guard) search(p *policy.Policy, audited func(path string) bool) {
	g.setPolicy(p)
	clear(g.listings)
	g.unwatched = slices.DeleteFunc(append(p.Scrubbed(), g.roots...), func(path string) bool {
		info, err := os.Lstat(path)
		return err == nil && info.IsDir()
	})
	g.examineUnwatched()
	g.walkAll(false)
	g.examinePending()
	g.auditor.acceptNew(audited)
	g.counter.countUnknown()
	g.planner.stale = true
	g.check(true)
}

func (g *Guard) secretChanged(f secret.File) {
	g.planner.stale, g.moved, g.commits.stale = true, true, true
	if !f.Open && g.secrets.Has(f.Path) && g.persons(f.Path) && !g.planner.covers(f) {
		g.planner.announce()
	}
	if f.Stamp.Size > secret.MaxFile {
		g.notifyOnce(fmt.Sprintf("%s is a secret file of over %d MiB: values past that point are not redacted, so keep them in a smaller file",
			g.short(f.Path), secret.MaxFile>>20))
	}
}

// persons reports whether commands are live, and none of them has written path. One that holds a credential
// keeps the use of a secret that it makes.
func (g *Guard) persons(path string) bool {
	return g.o.Brokered && g.auditor.live > 0 && !g.secrets.Writes.Touched(path)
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
	g.forgetHead()
	g.secrets.Writes.Missed()
	g.moved = true
	for _, m := range g.planner.mountPoints {
		m.replaced = m.replaced || g.watcher.Active() // events were lost
	}
	g.auditor.markControls("/")
	g.walkAll(false)
}

// check acts on what the walk and the events have marked.
func (g *Guard) check(thorough bool) {
	g.secrets.Recheck()
	if thorough {
		g.examinePending()
	}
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
			g.forgetHead()
		}
		g.auditor.markRepos(e.Path)
		g.secrets.Writes.See(e)
		g.countEntry(e)
		mounted := g.planner.mountPoints[e.Path]
		if mounted != nil && e.Created {
			mounted.replaced = true
		}
		g.moved = g.moved || mounted != nil || e.Dir || g.secrets.Has(e.Path)
		switch {
		case e.Removed && e.Dir:
			delete(g.listings, e.Path)
		case e.Removed:
			delete(g.pending, e.Path)
		case e.Dir:
			if (e.Created || g.planner.unsearchable[e.Path]) && !walked[e.Path] {
				g.walk(e.Path, false, walked)
			}
		case filepath.Base(e.Path) == ".git":
			g.auditor.addGitFile(e.Path)
		case filepath.Base(e.Path) == ".gitignore":
			if dir := filepath.Dir(e.Path); !walked[dir] {
				g.walk(dir, false, walked)
			}
		case g.secrets.Suspects(e.Path, e.Created) || g.ignored(e.Path):
			g.examine(e.Path)
		}
	}
	return len(walked) > 0
}

// examine looks at a file now if its name says that it is secret, or if it is a person's and ignored, so that a
// running command loses sight of it. Any other can wait, by when it is written and its package unpacked.
func (g *Guard) examine(path string) {
	if l := g.listings[filepath.Dir(path)]; g.secrets.Has(path) || g.p.NamedKind(path) != secret.Ordinary && (l == nil || !l.packaged) ||
		g.ignored(path) && g.persons(path) {
		g.secrets.Examine(path)
	} else {
		g.pending[path] = true
	}
}

func (g *Guard) examinePending() {
	for path := range g.pending {
		g.secrets.Examine(path)
	}
	clear(g.pending)
}

// couldOpen reports whether a command could get into a directory that belay cannot search: by guessing a name in
// it, or by changing its mode.
func couldOpen(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && (safefile.Owned(info) || unix.Access(dir, unix.X_OK) == nil)
}

func (g *Guard) forgetHead() {
	if len(g.commits.head) > 0 {
		clear(g.commits.head)
		g.planner.stale, g.commits.stale = true, true
	}
}
