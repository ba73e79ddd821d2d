package github

import (
	"strings"

	"belay/internal/git"
)

// A gitConfig is what git's configuration says about remotes.
type gitConfig struct {
	names                    []string
	urls, pushURLs           map[string]string
	insteadOf, pushInsteadOf []replacement
}

type replacement struct{ prefix, with string }

func (c *gitConfig) read(path string) {
	for _, s := range git.ReadConfig(path) {
		c.set(s.Section+"."+s.Key, s.Sub, s.Value)
	}
}

func (c *gitConfig) set(key, name, value string) {
	switch {
	case value == "":
	case key == "remote.url" && c.urls[name] == "":
		c.names, c.urls[name] = append(c.names, name), value
	case key == "remote.pushurl" && c.pushURLs[name] == "":
		c.pushURLs[name] = value
	case key == "url.insteadof":
		c.insteadOf = append(c.insteadOf, replacement{value, name})
	case key == "url.pushinsteadof":
		c.pushInsteadOf = append(c.pushInsteadOf, replacement{value, name})
	}
}

// rewrite applies the replacement with the longest prefix, as git does.
func rewrite(raw string, replacements []replacement) (string, bool) {
	var best replacement
	for _, r := range replacements {
		if strings.HasPrefix(raw, r.prefix) && len(r.prefix) > len(best.prefix) {
			best = r
		}
	}
	return best.with + raw[len(best.prefix):], best.prefix != ""
}
