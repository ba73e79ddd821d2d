package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/gate/shell"
	"belay/internal/git"
	"belay/internal/safefile"
)

// checkout grants the repository around the working directory, if there is one.
func (b *builder) checkout() {
	if b.root = b.opts.Root; !safefile.Within(b.opts.Dir, b.root) {
		b.root = git.FindRoot(b.opts.Dir, b.opts.Home)
	}
	gitDir := b.fs.resolve(b.root + "/.git")
	if !gitDir.mode.IsDir() {
		gitDir = b.pointer(gitDir.path, b.root, "gitdir: ")
	}
	if !gitDir.exists || b.root == "/tmp" {
		return
	}
	dirs, ok := b.ownGit(b.root, gitDir)
	if !ok {
		b.warn("%s/.git points to %s, which does not name this checkout as its own, so it is not granted: "+
			"add it to `directories`, or run `git worktree repair` if this is a worktree that was moved", b.root, gitDir.path)
		return
	}
	b.git = dirs
	b.add(b.fs.resolve(b.root), Grant{Origin: FromCheckout, Why: "checkout"})
	b.add(gitDir, Grant{Write: true, Origin: FromCheckout, Why: "git directory"})
	b.add(b.fs.resolve(dirs.CommonDir), Grant{Write: true, Origin: FromCheckout, Why: "git directory"})
	b.searched = append(b.searched, b.root)
}

// pointer follows a file that holds one path.
func (b *builder) pointer(file, base, prefix string) place {
	data, _ := safefile.ReadHeadFollow(file, git.MaxPointer) // an unreadable file points nowhere
	if target := git.Pointer(data, prefix, base); target != "" {
		return b.fs.resolve(target)
	}
	return place{}
}

// ownGit accepts a git directory outside the checkout only if it points back. Whoever wrote the checkout can
// forge a pointer from it, but not one to it.
func (b *builder) ownGit(root string, gitDir place) (git.Dirs, bool) {
	dir := gitDir.path
	if !gitDir.mode.IsDir() || safefile.Within(b.opts.Home, dir) || safefile.WithinAny(dir, b.ownDirs()) && !safefile.Within(dir, root) {
		return git.Dirs{}, false
	}
	if common := b.pointer(dir+"/commondir", dir, ""); filepath.Dir(dir) == common.path+"/worktrees" {
		back := b.pointer(dir+"/gitdir", dir, "")
		ok := back.path == root+"/.git" && b.fs.resolve(common.path+"/objects").exists && !safefile.Within(b.opts.Home, common.path)
		return git.Dirs{Dir: dir, CommonDir: common.path}, ok
	}
	if safefile.Within(dir, root) || b.Writable(dir) {
		return git.Dirs{Dir: dir, CommonDir: dir}, true
	}
	return git.Dirs{Dir: dir, CommonDir: dir}, slices.ContainsFunc(git.ReadConfig(dir+"/config"), func(e git.Setting) bool {
		return e.Name() == "core.worktree" && b.fs.resolve(absolute(dir, e.Value)).path == root
	})
}

// gitSettings grants the user's git configuration with the files that it names, and lists what the user's and
// the repository's configuration would make git obey.
func (b *builder) gitSettings() {
	b.gitExcludes = b.expand("$XDG_CONFIG_HOME/git/ignore")
	for pattern := range strings.FieldsSeq(`$GIT_CONFIG_SYSTEM $GIT_CONFIG_GLOBAL ~/.gitconfig $XDG_CONFIG_HOME/git/config`) {
		if path := b.expand(pattern); path != "" {
			b.gitConfig(path, b.root, true, 0)
		}
	}
	if b.git.Dir != "" {
		b.gitControls(b.git, b.root)
		b.otherWorktrees()
	}
}

// borrowedObjects warns of each alternate object directory that commands cannot read.
func (p *Policy) borrowedObjects() (warnings []string) {
	if p.git.CommonDir == "" {
		return nil
	}
	for _, dir := range git.Alternates(p.git.CommonDir + "/objects") {
		if at := (resolver{}).resolve(dir); at.mode.IsDir() && !p.granted(at.path, false) {
			warnings = append(warnings, fmt.Sprintf("this repository borrows objects from another, so git fails in the sandbox until you run `belay allow %s`", Access{Path: at.path}))
		}
	}
	return warnings
}

// otherWorktrees keeps git from pruning the linked worktrees that commands cannot see. git asks only whether
// their .git exists, so a link to its own empty directory will do. The real file would be worse: git would take
// the directory for a checkout with every file deleted, and commit that.
func (b *builder) otherWorktrees() {
	entries, _ := os.ReadDir(b.git.CommonDir + "/worktrees") // most repositories have none
	for _, e := range entries {
		if dotGit, ok := b.unseenWorktree(e.Name()); ok && !safefile.WithinAny(dotGit.path, b.keys) {
			b.addLinks(dotGit)
			b.links = append(b.links, Link{Path: dotGit.path, Target: "."})
		}
	}
}

// unseenWorktree returns the .git of the named worktree, if that is there and outside the grants.
func (b *builder) unseenWorktree(name string) (place, bool) {
	dir := filepath.Join(b.git.CommonDir, "worktrees", name)
	dotGit := b.pointer(dir+"/gitdir", dir, "")
	if filepath.Base(dotGit.path) != ".git" || b.covered(dotGit.path) || b.viaWritableLink(dotGit) {
		return place{}, false
	}
	// A command can name any path here, and must not learn what exists.
	return dotGit, b.pointer(dotGit.path, filepath.Dir(dotGit.path), "gitdir: ").path == dir
}

// UnseenWorktree returns the name of the linked worktree whose records path belongs to, if that
// worktree exists now and commands cannot see it. Otherwise it returns "".
func (p *Policy) UnseenWorktree(path string) string {
	rest, ok := strings.CutPrefix(path, p.git.CommonDir+"/worktrees/")
	if !ok || p.git.CommonDir == "" {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	if _, ok := p.rebuild().unseenWorktree(name); !ok {
		return ""
	}
	return name
}

// gitConfig reads one configuration file. Only the user's own can widen the grants.
func (b *builder) gitConfig(path, worktree string, users bool, depth int) {
	const maxDepth = 10 // git's own limit
	at := b.control(path)
	if !at.mode.IsRegular() || depth > maxDepth || slices.Contains(b.gitConfigs, at.path) {
		return
	}
	b.gitConfigs = append(b.gitConfigs, at.path)
	if users = users && !b.Writable(at.path); users {
		b.offer(at, Grant{Why: "git settings"})
	}
	if (users || depth > 0) && b.covered(at.path) && !slices.Contains(b.scrubbed, at.path) {
		b.scrubbed = append(b.scrubbed, at.path)
	}
	for _, e := range git.ReadConfig(at.path) {
		named := b.userPath(worktree, e.Value)
		if e.Name() == "core.excludesfile" && (users || worktree == b.root) {
			b.gitExcludes = named
		}
		switch name := e.Name(); {
		case e.Value == "":
		case e.Includes():
			b.gitConfig(b.userPath(filepath.Dir(path), e.Value), worktree, users, depth+1)
		case name == "core.hookspath":
			b.hooks(named)
			fallthrough
		case name == "core.excludesfile", name == "core.attributesfile", name == "commit.template", name == "init.templatedir",
			name == "http.sslcainfo", name == "gpg.ssh.allowedsignersfile":
			if users {
				b.offer(b.fs.resolve(named), Grant{Why: "git settings"})
			}
		case e.Command() != "":
			b.gitCommand(e.Command(), worktree)
		}
	}
}

// gitCommand protects the scripts that a command in git's configuration names.
func (b *builder) gitCommand(command, worktree string) {
	script, _ := shell.Parse(command, map[string]string{"HOME": b.opts.Home, "PWD": worktree}) // past the limits, nothing is named
	for _, path := range script.Files(worktree, worktree, b.userPath) {
		b.control(path)
	}
	// For some settings git uses no shell, so a path may have spaces.
	if path := b.userPath(worktree, command); strings.Contains(command, "/") && b.fs.resolve(path).mode.IsRegular() {
		b.control(path)
	}
}

func (b *builder) gitControls(dirs git.Dirs, worktree string) {
	b.gitConfig(dirs.CommonDir+"/config", worktree, false, 0)
	b.gitConfig(dirs.Dir+"/config.worktree", worktree, false, 0)
	b.hooks(dirs.CommonDir + "/hooks")
	b.control(dirs.Dir + "/commondir")
	if dirs.Dir != dirs.CommonDir {
		b.control(dirs.Dir + "/gitdir")
		b.gitConfig(dirs.CommonDir+"/config.worktree", worktree, false, 0)
		b.control(dirs.CommonDir + "/commondir")
	}
	if b.fs.resolve(worktree + "/.git").mode.IsRegular() {
		b.control(worktree + "/.git")
	}
	b.submodules(dirs.Dir+"/modules", 0)
}

// submodules finds the git directories below dir. A submodule's name may have slashes.
func (b *builder) submodules(dir string, depth int) {
	const maxDepth = 16
	entries, _ := os.ReadDir(dir) // most repositories have none
	for _, e := range entries {
		sub := filepath.Join(dir, e.Name())
		switch {
		case !e.IsDir() || depth > maxDepth:
		case !b.fs.resolve(sub + "/HEAD").exists:
			b.submodules(sub, depth+1)
		default:
			worktree := sub
			for _, entry := range git.ReadConfig(sub + "/config") {
				if entry.Name() == "core.worktree" {
					worktree = absolute(sub, entry.Value)
				}
			}
			b.gitControls(git.Dirs{Dir: sub, CommonDir: sub}, worktree)
		}
	}
}

// hooks protects a directory of hooks, and the scripts that its links lead to.
func (b *builder) hooks(dir string) {
	if safefile.Within(b.opts.Dir, b.fs.resolve(dir).path) {
		for name := range strings.FieldsSeq(git.HookNames) {
			b.control(filepath.Join(dir, name))
		}
		return
	}
	if strings.HasSuffix(dir, "/.husky/_") {
		b.control(filepath.Dir(dir)) // each of husky's hooks runs its namesake one level up
	}
	entries, _ := os.ReadDir(b.control(dir).path) // the directory may be absent
	for _, e := range entries {
		if e.Type()&os.ModeSymlink != 0 {
			b.control(filepath.Join(dir, e.Name()))
		}
	}
}

// UserGitConfigs returns the files of git's configuration that belong to no repository.
func (p *Policy) UserGitConfigs() []string {
	return slices.DeleteFunc(slices.Clone(p.gitConfigs), p.Writable)
}
