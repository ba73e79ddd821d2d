package guard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/git"
	"belay/internal/safefile"
)

// A repo is a directory that git would take for a git directory. It is known by inode, so a person's hooks stay
// theirs when it is moved.
type repo struct {
	dir   string
	dirty bool
	nodes map[string]node // as they should be, by name inside dir
}

func (g *Guard) sawRepo(dir string) {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() || !git.IsDir(dir) || !g.p.Writable(dir) {
		return
	}
	r := g.repos[idOf(info)]
	if r == nil {
		r = &repo{nodes: map[string]node{}}
		g.repos[idOf(info)] = r
	}
	r.dir, r.dirty = dir, true
}

// touchRepos notes an event that may have made a git directory, or changed what one would run.
func (g *Guard) touchRepos(path string) {
	dir, name := filepath.Dir(path), filepath.Base(path)
	if name == "HEAD" || name == "objects" || git.IsControlName(name) {
		g.sawRepo(dir)
	}
	if filepath.Base(dir) == "hooks" {
		g.sawRepo(filepath.Dir(dir))
	}
}

func (g *Guard) sawGitFile(path string) {
	if _, known := g.gitFiles[path]; !known && g.p.Writable(path) {
		g.gitFiles[path] = node{}
	}
}

func (g *Guard) auditRepos(thorough bool) {
	for id, r := range g.repos {
		// A write through a hard link elsewhere raises no event here.
		if !r.dirty && thorough && g.live > 0 {
			for name, n := range r.nodes {
				r.dirty = r.dirty || !g.protected(r.dir+"/"+name) && !look(r.dir+"/"+name, n).same(n)
			}
		}
		if !r.dirty {
			continue
		}
		g.reopen(r.dir + "/HEAD")
		if info, err := os.Lstat(r.dir); err != nil || idOf(info) != id {
			delete(g.repos, id)
		} else if r.dirty = false; git.IsDir(r.dir) {
			g.auditRepo(r, thorough)
		}
	}
	for path, was := range g.gitFiles {
		if thorough || !was.exists() {
			g.auditGitFile(path, was)
		}
	}
}

func (g *Guard) auditRepo(r *repo, thorough bool) {
	names := []string{"config", "config.worktree", "commondir", "hooks"}
	if look(r.dir+"/hooks", node{}).stamp.mode.IsDir() {
		for _, name := range g.names(r.dir + "/hooks") {
			if !strings.Contains(name, ".") { // no hook has a dot in its name
				names = append(names, "hooks/"+name)
			}
		}
	}
	next := map[string]node{}
	for _, name := range names {
		path, was := r.dir+"/"+name, r.nodes[name]
		now := look(path, was)
		switch {
		case !now.exists() || now.stamp.mode.IsDir():
			if !thorough && g.enforcing() && was.exists() {
				next[name] = was // it may be in the middle of being replaced
			}
			continue
		case now.same(was), !g.enforcing(), g.protected(path):
		case name == "commondir" && strings.TrimSpace(now.content) == "../.." && filepath.Base(filepath.Dir(r.dir)) == "worktrees":
			g.sawRepo(filepath.Dir(filepath.Dir(r.dir)))
			if !git.IsDir(filepath.Dir(filepath.Dir(r.dir))) {
				g.revert(path, was, now) // git asks for no HEAD there, so the audit would not know it
				now = was
			}
		case now.unwritten() && !thorough:
			now, r.dirty = was, true
		case git.IsConfigName(name) && now.regular() && now.whole && !was.link():
			now = g.auditConfig(r, path, was, now, thorough)
		default:
			g.revert(path, was, now)
			now = was
		}
		if now.exists() {
			next[name] = now
		}
	}
	r.nodes = next
}

// auditConfig keeps the harmless changes to a configuration that no mount protects.
func (g *Guard) auditConfig(r *repo, path string, was, now node, thorough bool) node {
	text, dropped, err := g.merge(r.dir, was.content, was.content, now.content)
	switch {
	case err != nil && !thorough: // perhaps half written
		r.dirty = true
		return was
	case err != nil:
		g.revert(path, was, now)
		return was
	case len(dropped) == 0:
		return now
	}
	clean := now
	where, err := g.keep(path, now)
	if err == nil {
		clean.content, dropped, err = g.rewriteConfig(path, now, text, dropped)
	}
	if err != nil {
		g.revert(path, was, now)
		return was
	}
	g.noteDropped(path, dropped, where)
	// Whatever is there by now has not been judged, so the next audit must read it.
	clean.stamp, clean.recent = stamp{id: now.stamp.id, mode: now.stamp.mode}, true
	return clean
}

// rewriteConfig puts text in place of a configuration that was read as old. A running git may have
// saved it again since, so the harmless part of whatever is displaced is carried over too.
func (g *Guard) rewriteConfig(path string, old node, text string, dropped []string) (string, []string, error) {
	dir, name, err := g.beside(path)
	if err != nil {
		return "", nil, err
	}
	defer dir.Close()
	const rounds = 8 // against a writer that never pauses
	for expected, round := old.content, 1; ; round++ {
		data, err := dir.Swap(name, old.stamp.mode.Perm(), safefile.Bytes([]byte(text)), maxControl)
		displaced := string(data)
		if err != nil || displaced == expected || displaced == "" || round == rounds {
			return text, dropped, err
		}
		merged, more, err := g.merge(filepath.Dir(path), text, expected, displaced)
		dropped = slices.Compact(slices.Sorted(slices.Values(append(dropped, more...))))
		if err != nil || merged == text {
			return text, dropped, nil
		}
		expected, text = text, merged
	}
}

func (g *Guard) noteDropped(path string, keys []string, kept string) {
	if kept != "" {
		kept = " (the new version is in " + printable(kept) + ")"
	}
	g.note(fmt.Sprintf("the change to %s in %s was dropped, since git outside the sandbox would obey it; "+
		"use `git -c` for one command, or ask the user to set it%s", list(keys), g.short(path), kept))
}

// auditGitFile takes out a .git file or link that leads to a git directory where the audit does not look.
func (g *Guard) auditGitFile(path string, was node) {
	now := look(path, was)
	if !now.exists() || now.stamp.mode.IsDir() {
		delete(g.gitFiles, path)
		return
	}
	target := path
	if now.regular() {
		target = strings.TrimRight(strings.TrimPrefix(now.content, "gitdir: "), "\r\n")
		if !filepath.IsAbs(target) {
			target = filepath.Dir(path) + "/" + target
		}
	}
	real, err := filepath.EvalSymlinks(target)
	if err != nil {
		real = filepath.Clean(target)
	}
	audited := now.whole && safefile.WithinAny(real, g.roots) && !safefile.WithinAny(real, g.skipped) && (err != nil || look(real, node{}).stamp.mode.IsDir())
	own := slices.ContainsFunc(g.controls, func(c *control) bool { return c.path == path && c.present })
	switch {
	case now.unwritten():
	case !g.enforcing(), now.same(was), audited && (!own || g.o.Mounted):
		// One that a command made is judged again each time: a link on its way can change.
		if !g.enforcing() || now.same(was) {
			g.gitFiles[path] = now
		}
	default:
		g.revert(path, was, now)
	}
}
