package protect

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/git"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// inertKeys neither run a program nor name a file, whatever their value. A key that is not listed is not kept:
// git gains new ways to run programs faster than a list of them could follow.
const inertKeys = ` user.name user.email user.useconfigonly author.name author.email committer.name committer.email
	branch.merge branch.rebase branch.description branch.vscode-merge-base branch.gh-merge-base branch.autosetupmerge branch.autosetuprebase branch.sort
	remote.fetch remote.push remote.tagopt remote.prune remote.mirror remote.promisor remote.partialclonefilter remote.gh-resolved
	submodule.active submodule.branch submodule.shallow submodule.ignore
	core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase core.precomposeunicode core.symlinks
	core.autocrlf core.safecrlf core.eol core.quotepath core.longpaths core.abbrev core.compression core.untrackedcache
	core.sparsecheckout core.sparsecheckoutcone index.sparse index.version
	extensions.worktreeconfig extensions.objectformat extensions.refstorage extensions.relativeworktrees
	init.defaultbranch pull.rebase pull.ff push.default push.autosetupremote push.followtags fetch.prune
	merge.ff merge.conflictstyle rebase.autostash rebase.autosquash rerere.enabled diff.renames diff.algorithm
	commit.gpgsign tag.gpgsign gc.auto gc.autodetach maintenance.auto receive.denycurrentbranch receive.denynonfastforwards
	lfs.repositoryformatversion `

// harmless reports whether the host may safely obey an entry that a command wrote in gitDir.
func (a *auditor) harmless(gitDir string, e git.Setting) bool {
	// git looks a push's target up among the remotes first, so one named like a URL or a path would redirect it.
	if e.Section == "remote" && (strings.Contains(e.Sub, ":") || strings.IndexAny(e.Sub, "./~") == 0) {
		return false
	}
	switch key := e.Section + "." + e.Key; key {
	case "remote.url", "remote.pushurl", "remote.pushdefault", "submodule.url", "branch.remote", "branch.pushremote":
		return a.plainURL(gitDir, e.Value)
	case "submodule.update":
		return slices.Contains([]string{"checkout", "rebase", "merge", "none"}, e.Value)
	case "core.fsmonitor":
		return e.Value == "false"
	case "core.worktree": // a submodule's. Anywhere else, a checkout on the host would write there.
		dir := locate(gitDir, e.Value)
		return safefile.WithinAny(dir, a.p.Searched()) && a.p.Writable(dir) && !strings.Contains(dir+"/", "/.git/")
	default:
		return e.Section == "advice" || e.Section == "color" || slices.Contains(strings.Fields(inertKeys), key)
	}
}

func locate(base, path string) string {
	if !filepath.IsAbs(path) {
		path = base + "/" + path
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return filepath.Clean(path)
}

// plainURL refuses remote helpers, options in disguise, and a repository in a cache, whose hooks nobody audits.
func (a *auditor) plainURL(gitDir, url string) bool {
	scheme, rest, hasScheme := strings.Cut(url, "://")
	helper, _, hasHelper := strings.Cut(url, "::")
	switch {
	case strings.HasPrefix(url, "-"), strings.ContainsAny(url, "\r\n"), hasHelper && !strings.ContainsAny(helper, "/["):
		return false
	case hasScheme && scheme != "file":
		return slices.Contains([]string{"https", "http", "ssh", "git", "git+ssh"}, scheme) && !strings.HasPrefix(rest, "-")
	case hasScheme:
		url = rest
	}
	if rest, ok := strings.CutPrefix(url, "~/"); ok {
		url = filepath.Join(a.p.Home(), rest)
	}
	dir := locate(filepath.Dir(gitDir), url)
	temp, _ := a.p.Temp()
	return !a.p.Writable(dir) || safefile.WithinAny(dir, append([]string{temp}, a.roots...))
}

func byName(entries []git.Setting) map[string][]git.Setting {
	named := map[string][]git.Setting{}
	for _, e := range entries {
		named[e.Name()] = append(named[e.Name()], e)
	}
	return named
}

// merge applies to current the harmless changes that lead from before to after, and names the other ones.
func (a *auditor) merge(gitDir, current, before, after string) (text string, dropped []string, err error) {
	edited, err := git.ParseConfig(after)
	if err != nil {
		return "", nil, err
	}
	given, _ := git.ParseConfig(before) // past a bad line everything counts as new
	was, is := byName(given), byName(edited)
	all := maps.Clone(was)
	maps.Copy(all, is)
	carried, rerouted := map[string]bool{}, a.rerouted(gitDir, given, edited)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if slices.EqualFunc(was[name], is[name], func(x, y git.Setting) bool { return x.Value == y.Value }) {
			continue
		}
		// Removing a key can be harmful too: it may be the one that turns the user's checks on.
		judged := is[name]
		if len(judged) == 0 {
			judged = was[name]
		}
		if rerouted(judged[0]) || slices.ContainsFunc(judged, func(e git.Setting) bool { return !a.harmless(gitDir, e) }) {
			clean, _ := secret.StripURLs(name)
			dropped = append(dropped, printable(clean))
		} else {
			carried[name] = true
		}
	}
	if len(dropped) == 0 && current == before {
		return after, nil, nil
	}
	if len(carried) == 0 {
		return current, dropped, nil
	}
	kept, err := git.ParseConfig(current)
	if err != nil {
		return "", nil, err
	}
	var b strings.Builder
	b.WriteString(git.CutSettings(current, slices.DeleteFunc(kept, func(e git.Setting) bool { return !carried[e.Name()] })))
	if b.Len() > 0 && !strings.HasSuffix(b.String(), "\n") {
		b.WriteByte('\n')
	}
	last := ""
	for _, e := range edited {
		if !carried[e.Name()] {
			continue
		}
		header, line, _ := strings.Cut(e.Text(), "\n")
		if header != last {
			b.WriteString(header + "\n")
		}
		b.WriteString(line)
		last = header
	}
	return b.String(), dropped, nil
}
