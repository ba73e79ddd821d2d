package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/gate/shell"
	"belay/internal/git"
)

// usesLocalRemote reports whether c is a git command whose remote is a directory.
// That needs no credentials, and must get none: git runs the remote's hooks. A
// wrong guess is safe either way, since a loan turns the local transport off.
func (l *line) usesLocalRemote(c *shell.Command) bool {
	if c.Name() != "git" {
		return false
	}
	options, operands := shell.Options(c.Args[1:], shell.GitValued)
	if matchUse("push|fetch|pull|clone|ls-remote", operands) != yes {
		return false
	}
	dir, _ := shell.Find(options, "-C")
	urls := l.remotes(c, dir.Text)
	if len(operands) > 1 {
		url, named := urls[operands[1].Text]
		if !named {
			url = operands[1].Text
		}
		return (named || strings.ContainsAny(url, "/.")) && isLocal(url)
	}
	for _, url := range urls {
		if !isLocal(url) {
			return false
		}
	}
	return len(urls) > 0
}

// remotes maps names to URLs for the repository that c runs in, with those that
// the line itself adds.
func (l *line) remotes(c *shell.Command, dir string) map[string]string {
	paths := append(l.locate(c, shell.Word{Text: filepath.Join(dir, ".git", "config")}), filepath.Join(l.policy.Git().CommonDir, "config"))
	urls := map[string]string{}
	for _, path := range paths {
		settings := git.ReadConfig(l.policy.HostPath(path))
		if len(settings) == 0 || !filepath.IsAbs(path) {
			continue
		}
		urls = remoteURLs(settings)
		break
	}
	for _, other := range l.script.Commands {
		if other.Name() == "git" {
			if _, words := shell.Options(other.Args[1:], shell.GitValued); matchUse("remote add|set-url * *", words) == yes {
				urls[words[2].Text] = words[3].Text
			}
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

// isLocal follows git: a colon before any slash names a host or a scheme.
func isLocal(url string) bool {
	first, _, _ := strings.Cut(url, "/")
	return strings.HasPrefix(url, "file://") || !slices.ContainsFunc([]string{":", shell.Hole}, func(s string) bool { return strings.Contains(first, s) })
}
