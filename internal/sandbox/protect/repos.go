package protect

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"belay/internal/git"
	"belay/internal/safefile"
)

// A repo is a directory that git would take for a git directory. It is known by inode, so a person's hooks stay
// theirs when it is moved.
type repo struct {
	dir      string
	born     int64
	dirty    bool
	expected map[string]fileState // by name inside dir, or after hooksPath
	hooks    []string             // where its core.hooksPath leads, if the checkout's own control files do not cover that
	execs    []string             // the lines that a person has in its rebase's todo list
}

// hooksPath starts the name of a hook in one of a repo's hooks directories.
const hooksPath = "core.hooksPath/"

func (a *auditor) addRepo(dir string) {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() || !git.IsDir(dir) || !a.p.Writable(dir) {
		return
	}
	r, born := a.repos[safefile.IDOf(info)], safefile.Born(dir)
	if r == nil || r.born != born {
		r = &repo{born: born, expected: map[string]fileState{}}
		a.repos[safefile.IDOf(info)] = r
	}
	r.dir, r.dirty = dir, true
}

// markRepos notes an event that may have made a git directory, or changed what one would run.
func (a *auditor) markRepos(path string) {
	dir, name := filepath.Dir(path), filepath.Base(path)
	if name == "HEAD" || name == "objects" || git.IsControlName(name) {
		a.addRepo(dir)
	}
	if filepath.Base(dir) == "hooks" {
		a.addRepo(filepath.Dir(dir))
	}
	if slices.Contains(a.hookNames, name) {
		for _, r := range a.repos {
			r.dirty = r.dirty || slices.Contains(r.hooks, dir)
		}
	}
}

func (a *auditor) addGitFile(path string) {
	if _, known := a.gitFiles[path]; !known && a.p.Writable(path) {
		a.gitFiles[path] = fileState{}
	}
}

func (a *auditor) auditRepos(thorough bool) {
	for id, r := range a.repos {
		if thorough {
			a.auditRebase(r)
			r.dirty = r.dirty || r.hooks != nil // a link on the way there may have changed
		}
		// A write through a hard link elsewhere raises no event here.
		if !r.dirty && thorough && a.live > 0 {
			for name, n := range r.expected {
				r.dirty = r.dirty || !a.protected(r.dir+"/"+name) && !readState(r.dir+"/"+name, n).same(n)
			}
		}
		if !r.dirty {
			continue
		}
		a.regainAccess(r.dir + "/HEAD")
		if info, err := os.Lstat(r.dir); err != nil || safefile.IDOf(info) != id {
			delete(a.repos, id)
		} else if r.dirty = false; git.IsDir(r.dir) {
			a.auditRepo(r, thorough)
		}
	}
	for path, was := range a.gitFiles {
		if thorough || !was.exists() {
			a.auditGitFile(path, was)
		}
	}
}

func (a *auditor) auditRepo(r *repo, thorough bool) {
	names := []string{"config", "config.worktree", "commondir", "hooks"}
	if readState(r.dir+"/hooks", fileState{}).stamp.Mode.IsDir() {
		for _, name := range a.names(r.dir + "/hooks") {
			if !strings.Contains(name, ".") { // no hook has a dot in its name
				names = append(names, "hooks/"+name)
			}
		}
	}
	paths := map[string]string{}
	r.hooks = a.hooksDirs(r)
	for i, dir := range r.hooks {
		for _, hook := range a.hookNames {
			name := hooksPath + strconv.Itoa(i) + "/" + hook
			names, paths[name] = append(names, name), dir+"/"+hook
		}
	}
	next := map[string]fileState{}
	for _, name := range names {
		path, was := cmp.Or(paths[name], r.dir+"/"+name), r.expected[name]
		now := readState(path, was)
		switch {
		case !now.exists() || now.stamp.Mode.IsDir():
			if !thorough && a.enforcing() && was.exists() {
				next[name] = was // it may be in the middle of being replaced
			}
			continue
		case now.same(was), !a.enforcing(), a.protected(path), a.persons(path, now):
		case name == "commondir" && strings.TrimSpace(now.content) == "../.." && filepath.Base(filepath.Dir(r.dir)) == "worktrees":
			a.addRepo(filepath.Dir(filepath.Dir(r.dir)))
			if !git.IsDir(filepath.Dir(filepath.Dir(r.dir))) {
				a.revert(path, was, now) // git would obey that directory although it has no HEAD, and the audit would not find it
				now = was
			}
		case now.empty() && !thorough:
			now, r.dirty = was, true
		case git.IsConfigName(name) && now.regular() && now.whole && !was.link():
			now = a.auditConfig(r, path, was, now, thorough)
		default:
			a.revert(path, was, now)
			now = was
		}
		if now.exists() {
			next[name] = now
		}
	}
	r.expected = next
}

// hooksDirs returns the writable directories in which git outside the sandbox would look for
// r's hooks, beside the usual one. Only a person's settings can name one.
func (a *auditor) hooksDirs(r *repo) (dirs []string) {
	var settings []git.Setting
	for _, path := range a.p.UserGitConfigs() {
		settings = append(settings, git.ReadConfig(path)...)
	}
	for _, name := range []string{"config", "config.worktree"} {
		state := r.expected[name]
		if !a.enforcing() {
			state = readState(r.dir+"/"+name, state)
		}
		own, _ := git.ParseConfig(state.content) // git obeys none that is damaged
		settings = append(settings, own...)
	}
	top, named := filepath.Dir(r.dir), ""
	if filepath.Base(r.dir) != ".git" {
		top = r.dir
	}
	for _, e := range settings {
		switch e.Name() {
		case "core.hookspath":
			named = e.Value
		case "core.worktree":
			top = locate(r.dir, e.Value)
		}
	}
	if named == "" {
		return nil
	}
	if rest, ok := strings.CutPrefix(named, "~/"); ok {
		named = filepath.Join(a.p.Home(), rest)
	}
	candidates := []string{locate(top, named)}
	if strings.HasSuffix(filepath.Clean("/"+named), "/.husky/_") { // each of husky's hooks runs its namesake one level up
		candidates = append(candidates, locate(top, filepath.Dir(filepath.Clean(named))))
	}
	return slices.DeleteFunc(candidates, func(dir string) bool {
		return !a.p.Writable(dir) || dir == r.dir+"/hooks" || safefile.WithinAny(dir+"/pre-commit", a.p.Controls())
	})
}

// auditConfig keeps the harmless changes to a configuration that no mount protects.
func (a *auditor) auditConfig(r *repo, path string, was, now fileState, thorough bool) fileState {
	text, dropped, err := a.merge(r.dir, was.content, was.content, now.content)
	switch {
	case err != nil && !thorough: // perhaps half written
		r.dirty = true
		return was
	case err != nil:
		a.revert(path, was, now)
		return was
	case len(dropped) == 0:
		return now
	}
	clean := now
	where, err := a.quarantine(path, now)
	if err == nil {
		clean.content, dropped, err = a.rewriteConfig(path, now, text, dropped)
	}
	if err != nil {
		a.revert(path, was, now)
		return was
	}
	a.noteDropped(path, dropped, where)
	// A command may have replaced the file again, so this stamp makes the next audit read it.
	clean.stamp, clean.recent = safefile.Stamp{ID: now.stamp.ID, Mode: now.stamp.Mode}, true
	return clean
}

// rewriteConfig puts text in place of a configuration that was read as old. A running git may have
// saved it again since, so the harmless part of whatever is displaced is carried over too.
func (a *auditor) rewriteConfig(path string, old fileState, text string, dropped []string) (string, []string, error) {
	dir, name, err := a.openParent(path)
	if err != nil {
		return "", nil, err
	}
	defer dir.Close()
	const rounds = 8 // against a writer that never pauses
	for expected, round := old.content, 1; ; round++ {
		data, err := dir.Swap(name, old.stamp.Mode.Perm(), safefile.Bytes([]byte(text)), maxControl)
		displaced := string(data)
		if err != nil || displaced == expected || displaced == "" || round == rounds {
			return text, dropped, err
		}
		merged, more, err := a.merge(filepath.Dir(path), text, expected, displaced)
		dropped = slices.Compact(slices.Sorted(slices.Values(append(dropped, more...))))
		if err != nil || merged == text {
			return text, dropped, nil
		}
		expected, text = text, merged
	}
}

func (a *auditor) noteDropped(path string, keys []string, kept string) {
	if kept != "" {
		kept = " (the new version is in " + printable(kept) + ")"
	}
	instead := "use `git -c` for one command"
	if slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, "url") }) {
		instead = "a plain `git remote` command asks the user; otherwise " + instead
	}
	a.note(fmt.Sprintf("the change to %s in %s was dropped, since git outside the sandbox would obey it; "+
		"%s, or ask the user to set it%s", list(keys), a.short(path), instead, kept))
}

// auditGitFile takes out a .git file or link that leads to a git directory where the audit does not look.
func (a *auditor) auditGitFile(path string, was fileState) {
	now := readState(path, was)
	if !now.exists() || now.stamp.Mode.IsDir() {
		delete(a.gitFiles, path)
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
	audited := now.whole && a.searched(real) && (err != nil || readState(real, fileState{}).stamp.Mode.IsDir())
	own := slices.ContainsFunc(a.controls, func(c *control) bool { return c.path == path && c.present })
	switch {
	case now.empty():
	case !a.enforcing(), now.same(was), audited && (!own || a.o.Mounted):
		// One that a command made is judged again each time: a link on its way can change.
		if !a.enforcing() || now.same(was) {
			a.gitFiles[path] = now
		}
	default:
		a.revert(path, was, now)
	}
}
