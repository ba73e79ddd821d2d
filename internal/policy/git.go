package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/policy/gitconfig"
	"belay/internal/safefile"
)

// Git names a checkout's git directories. They differ only in a linked worktree.
type Git struct{ Dir, CommonDir string }

// checkout finds the repository around the working directory. One at or above the home directory, as people keep
// for their dotfiles, is not taken: it would grant the whole home.
func (b *builder) checkout() {
	for dir := b.opts.Dir; dir != "/" && dir != "/tmp" && !safefile.Within(b.opts.Home, dir); dir = filepath.Dir(dir) {
		dotGit := b.fs.resolve(dir + "/.git")
		if !dotGit.exists || dotGit.mode.IsDir() && dir != b.opts.Dir && !b.fs.resolve(dotGit.path+"/HEAD").exists {
			continue
		}
		gitDir := dotGit
		if !dotGit.mode.IsDir() {
			gitDir = b.pointer(dotGit.path, dir, "gitdir: ")
		}
		git, ok := b.ownGit(dir, gitDir)
		if !ok {
			if gitDir.exists {
				b.warn("%s/.git points to %s, which does not name this checkout as its own, so it is not granted: "+
					"run `git worktree repair`, or add it to `directories`", dir, gitDir.path)
			}
			return
		}
		b.root, b.git = dir, git
		b.add(b.fs.resolve(dir), Grant{Origin: FromCheckout, Why: "checkout"})
		b.add(gitDir, Grant{Write: true, Origin: FromCheckout, Why: "git directory"})
		b.add(b.fs.resolve(git.CommonDir), Grant{Write: true, Origin: FromCheckout, Why: "git directory"})
		b.searched = append(b.searched, dir)
		return
	}
}

// pointer follows a file that holds one path.
func (b *builder) pointer(file, base, prefix string) place {
	data, _ := safefile.ReadHeadFollow(file, 4096) // an unreadable file points nowhere
	target, ok := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), prefix)
	if !ok || target == "" {
		return place{}
	}
	return b.fs.resolve(absolute(base, target))
}

// ownGit accepts a git directory outside the checkout only if it points back. Whoever wrote the checkout can
// forge a pointer from it, but not one to it.
func (b *builder) ownGit(root string, gitDir place) (Git, bool) {
	dir := gitDir.path
	if !gitDir.mode.IsDir() || safefile.Within(b.opts.Home, dir) || safefile.WithinAny(dir, b.ownDirs()) && !safefile.Within(dir, root) {
		return Git{}, false
	}
	if common := b.pointer(dir+"/commondir", dir, ""); filepath.Dir(dir) == common.path+"/worktrees" {
		back := b.pointer(dir+"/gitdir", dir, "")
		ok := back.path == root+"/.git" && b.fs.resolve(common.path+"/objects").exists && !safefile.Within(b.opts.Home, common.path)
		return Git{dir, common.path}, ok
	}
	if safefile.Within(dir, root) || b.Writable(dir) {
		return Git{dir, dir}, true
	}
	return Git{dir, dir}, slices.ContainsFunc(readConfig(dir+"/config"), func(e gitconfig.Entry) bool {
		return e.Name() == "core.worktree" && b.fs.resolve(absolute(dir, e.Value)).path == root
	})
}

func readConfig(path string) []gitconfig.Entry {
	data, _ := safefile.ReadHeadFollow(path, gitconfig.MaxSize) // git itself reports a file that is unreadable or malformed
	entries, _ := gitconfig.Parse(string(data))
	return entries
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

// otherWorktrees keeps git from pruning the linked worktrees that commands cannot see. git asks only whether
// their .git exists, so a link to its own empty directory will do. The real file would be worse: git would take
// the directory for a checkout with every file deleted, and commit that.
func (b *builder) otherWorktrees() {
	entries, _ := os.ReadDir(b.git.CommonDir + "/worktrees") // most repositories have none
	for _, e := range entries {
		dir := filepath.Join(b.git.CommonDir, "worktrees", e.Name())
		dotGit := b.pointer(dir+"/gitdir", dir, "")
		if filepath.Base(dotGit.path) != ".git" || b.covered(dotGit.path) || b.viaWritableLink(dotGit) || safefile.WithinAny(dotGit.path, b.keys) {
			continue
		}
		// A command can name any path here, and must not learn what exists.
		if b.pointer(dotGit.path, filepath.Dir(dotGit.path), "gitdir: ").path == dir {
			b.addLinks(dotGit)
			b.links = append(b.links, Link{Path: dotGit.path, Target: "."})
		}
	}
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
	for _, e := range readConfig(at.path) {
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
		case name == "core.fsmonitor" && strings.Contains(e.Value, "/"):
			b.control(named)
		}
	}
}

func (b *builder) gitControls(git Git, worktree string) {
	b.gitConfig(git.CommonDir+"/config", worktree, false, 0)
	b.gitConfig(git.Dir+"/config.worktree", worktree, false, 0)
	b.hooks(git.CommonDir + "/hooks")
	b.control(git.Dir + "/commondir")
	if git.Dir != git.CommonDir {
		b.control(git.Dir + "/gitdir")
		b.gitConfig(git.CommonDir+"/config.worktree", worktree, false, 0)
		b.control(git.CommonDir + "/commondir")
	}
	if b.fs.resolve(worktree + "/.git").mode.IsRegular() {
		b.control(worktree + "/.git")
	}
	b.submodules(git.Dir+"/modules", 0)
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
			for _, entry := range readConfig(sub + "/config") {
				if entry.Name() == "core.worktree" {
					worktree = absolute(sub, entry.Value)
				}
			}
			b.gitControls(Git{sub, sub}, worktree)
		}
	}
}

// hooks protects a directory of hooks, and the scripts that its links lead to.
func (b *builder) hooks(dir string) {
	if safefile.Within(b.opts.Dir, b.fs.resolve(dir).path) {
		for name := range strings.FieldsSeq(hookNames) {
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

const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
	post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
	reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman post-index-change`
