package rules

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/gate/shell"
	"belay/internal/git"
	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/secret"
	"belay/internal/tool"
)

// unknownURL stands among a Decision's Pushes for a place that the line does not give away.
const unknownURL = "a place that is known only at run time"

// A gitCall is a git command, with the repository that it would run in.
type gitCall struct {
	verb     string
	options  []shell.Option
	operands []shell.Word // after the verb
	top      string       // of the working tree; empty if that is not known
	branch   string
	settings []git.Setting // the user's, then the repository's
}

// gitCall returns nil unless c is git with one of the verbs.
func (l *line) gitCall(c *shell.Command, verbs string) *gitCall {
	if c.Name() != "git" {
		return nil
	}
	leading, rest := shell.LeadingOptions(c.Args[1:], shell.GitValued)
	if matchUse(verbs, rest) != yes {
		return nil
	}
	g := &gitCall{verb: rest[0].Text}
	g.options, g.operands = shell.Options(rest[1:], "-o --push-option --repo --receive-pack --exec -t -m")
	dir := "."
	for _, o := range leading {
		key := strings.ToLower(o.Value.Text)
		routes := slices.ContainsFunc([]string{"remote.", "url.", "branch.", "include", shell.Hole}, func(s string) bool { return strings.HasPrefix(key, s) })
		switch {
		case o.Name == "-C" && filepath.IsAbs(o.Value.Text):
			dir = o.Value.Text
		case o.Name == "-C":
			dir += "/" + o.Value.Text
		case o.Name == "--git-dir", routes:
			return g
		}
	}
	redirected := slices.ContainsFunc(c.Env, func(w shell.Word) bool {
		return strings.HasPrefix(w.Text, "GIT_CONFIG") || strings.HasPrefix(w.Text, "GIT_DIR=")
	})
	if found := l.locate(c, shell.Word{Text: dir}); len(found) == 1 && !redirected {
		g.read(l.policy, found[0])
	}
	return g
}

func (g *gitCall) read(p *policy.Policy, dir string) {
	g.top = git.FindRoot(p.HostPath(dir), p.Home())
	dirs := p.Git()
	if g.top != p.Root() {
		dirs = git.DirsOf(g.top)
	}
	for _, path := range append(p.UserGitConfigs(), dirs.CommonDir+"/config", dirs.Dir+"/config.worktree") {
		g.settings = append(g.settings, git.ReadConfig(path)...)
	}
	head, _ := safefile.ReadHeadFollow(dirs.Dir+"/HEAD", git.MaxPointer) // without it there is no branch
	g.branch = strings.TrimPrefix(strings.TrimSpace(string(head)), "ref: refs/heads/")
}

func (g *gitCall) values(name string) (list []string) {
	for _, e := range g.settings {
		if e.Name() == name {
			list = append(list, e.Value)
		}
	}
	return list
}

func (g *gitCall) value(name string) string {
	list := append([]string{""}, g.values(name)...)
	return list[len(list)-1]
}

// remote returns the name or the URL that the command talks to, and whether the command itself gives it.
func (g *gitCall) remote() (name string, named bool) {
	if len(g.operands) > 0 {
		return g.operands[0].Text, true
	}
	if repo, ok := shell.Find(g.options, "--repo"); ok {
		return repo.Text, true
	}
	if g.verb == "push" {
		name = cmp.Or(g.value("branch."+g.branch+".pushremote"), g.value("remote.pushdefault"))
	}
	return cmp.Or(name, g.value("branch."+g.branch+".remote"), "origin"), false
}

// urls returns where g connects to, counting the remotes that the line itself sets.
func (l *line) urls(g *gitCall) []string {
	name, _ := g.remote()
	list, prefixes := g.values("remote."+name+".url"), []string{"insteadof"}
	if own := g.values("remote." + name + ".pushurl"); g.verb == "push" && own != nil {
		list = own
	} else if g.verb == "push" {
		prefixes = []string{"pushinsteadof", "insteadof"}
	}
	if url, set := l.setRemotes()[name]; set {
		list = append(list, url)
	}
	if list == nil {
		list = []string{name}
	}
	for i, url := range list {
		if list[i] = g.rewrite(url, prefixes); g.top == "" && !strings.ContainsAny(name, ":/") || strings.Contains(url, shell.Hole) {
			return []string{unknownURL}
		}
	}
	return list
}

// setRemotes returns the URLs that the line gives to remotes.
func (l *line) setRemotes() map[string]string {
	urls := map[string]string{}
	for i := range l.script.Commands {
		if other := l.gitCall(&l.script.Commands[i], "remote add|set-url * *"); other != nil && len(other.operands) > 2 {
			urls[other.operands[1].Text] = other.operands[2].Text
		}
	}
	return urls
}

// remoteURLs maps the name of each remote to where a push goes.
func remoteURLs(settings []git.Setting) map[string]string {
	urls := map[string]string{}
	for _, key := range []string{"url", "pushurl"} {
		for _, e := range settings {
			if e.Section == "remote" && e.Key == key {
				urls[e.Sub] = e.Value
			}
		}
	}
	return urls
}

// rewrite applies the longest prefix of the first of the keys that has one.
func (g *gitCall) rewrite(url string, keys []string) string {
	for _, key := range keys {
		var best git.Setting
		for _, e := range g.settings {
			if e.Section == "url" && e.Key == key && strings.HasPrefix(url, e.Value) && len(e.Value) > len(best.Value) {
				best = e
			}
		}
		if best.Value != "" {
			return best.Sub + url[len(best.Value):]
		}
	}
	return url
}

// usesLocalRemote reports whether c is a git command whose remote is a directory.
// That needs no credentials, and must get none: git runs the remote's hooks. A
// wrong guess is safe either way, since a loan turns the local transport off.
func (l *line) usesLocalRemote(c *shell.Command) bool {
	g := l.gitCall(c, "push|fetch|pull|clone|ls-remote")
	if g == nil {
		return false
	}
	name, _ := g.remote()
	return !slices.ContainsFunc(l.urls(g), func(url string) bool { return !isLocal(url) || url == name && !strings.ContainsAny(url, "/.") })
}

// notePush records where c, which needs a person's approval, would push to. byRule says that a rule gave that approval.
func (l *line) notePush(c *shell.Command, byRule bool) {
	g := l.gitCall(c, "push")
	if g == nil {
		return
	}
	name, named := g.remote()
	if _, tracks := shell.Find(g.options, "-u", "--set-upstream"); tracks {
		l.Remotes = append(l.Remotes, name)
	}
	for _, url := range l.urls(g) {
		shown, _ := secret.StripURLs(url)
		l.Pushes = append(l.Pushes, shown)
		// A rule that names no remote does not speak for one that the model may have added.
		if a, ok := l.localRepository(g, url); ok && (!byRule || named || name == "origin") {
			l.Grants = append(l.Grants, a)
		}
	}
}

// localRepository returns the grant that a push to url needs, if that is a repository on this machine.
func (l *line) localRepository(g *gitCall, url string) (policy.Access, bool) {
	if !isLocal(url) || l.policy.Mode() != policy.WorkspaceWrite {
		return policy.Access{}, false
	}
	path := strings.TrimPrefix(url, "file://")
	if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~/") {
		path = filepath.Join(g.top, path)
	}
	for _, suffix := range []string{"/.git", "", ".git/.git", ".git"} { // git's own order
		if a, err := l.policy.Resolve(policy.Access{Path: path + suffix, Write: true}); err == nil && git.IsDir(a.Path) {
			return a, !l.policy.Writable(a.Path)
		}
	}
	return policy.Access{}, false
}

// repoints says how c would change a remote that exists, or returns "". The audit drops such
// a change however it is spelled; this only gives the person a chance to allow it.
func (l *line) repoints(c *shell.Command) string {
	g := l.gitCall(c, "remote|config")
	if g == nil || g.top == "" || !safefile.WithinAny(g.top, l.policy.Searched()) {
		return ""
	}
	var words []string
	for _, w := range g.operands {
		words = append(words, w.Text)
	}
	name := ""
	if g.verb == "remote" && matchUse("set-url|remove|rm|rename *", g.operands) == yes {
		name = words[1]
	} else if g.verb == "config" {
		name = remoteSetBy(g, words)
	}
	urls := g.values("remote." + name + ".url")
	if urls == nil {
		return ""
	}
	l.Remotes = append(append(l.Remotes, name), words...)
	if url, added := l.setRemotes()[name]; added { // a remote is also replaced by removing it and adding it
		l.Remotes = append(l.Remotes, url)
	}
	shown, _ := secret.StripURLs(strings.Join(urls, ", "))
	return "changes the remote " + name + ", now " + shown + ", which your own git uses too"
}

// remoteSetBy returns the remote whose URL a "git config" sets or unsets.
func remoteSetBy(g *gitCall, words []string) string {
	_, unsets := shell.Find(g.options, "--unset", "--unset-all")
	if len(words) > 1 && (words[0] == "set" || words[0] == "unset") {
		words, unsets = words[1:], words[0] == "unset"
	}
	if len(words) == 0 || len(words) == 1 && !unsets {
		return ""
	}
	key, lower := words[0], strings.ToLower(words[0])
	if end := strings.LastIndexByte(key, '.'); strings.HasPrefix(lower, "remote.") && end > len("remote.") && (lower[end:] == ".url" || lower[end:] == ".pushurl") {
		return key[len("remote."):end]
	}
	return ""
}

// closeRemotes settles what the line's pushes are given.
func (l *line) closeRemotes() {
	if l.Class == tool.Free && l.unsafeToLend {
		l.Grants = nil
	}
	slices.Sort(l.Pushes)
	l.Pushes = slices.Compact(l.Pushes)
	l.Unbound = slices.Contains(l.Pushes, unknownURL)
}

// isLocal follows git: a colon before any slash names a host or a scheme.
func isLocal(url string) bool {
	first, _, _ := strings.Cut(url, "/")
	return strings.HasPrefix(url, "file://") || url != unknownURL && !strings.Contains(first, ":")
}
