package github

import (
	"strings"

	"github.com/go-git/gcfg"

	"belay/internal/text"
)

const maxGitConfig = 1 << 20

type gitConfig struct {
	names                    []string
	urls, pushURLs           map[string]string
	insteadOf, pushInsteadOf []replacement
}

type replacement struct{ prefix, with string }

func (c *gitConfig) read(path string) {
	text, err := text.Read(path, maxGitConfig)
	if err != nil {
		return
	}
	// Only the sections of interest are parsed, each on its own, so that a line
	// that git accepts and the library does not costs one section and not the file.
	var sections []string
	wanted := false
	for line := range strings.Lines(text) {
		if head := strings.ToLower(strings.TrimSpace(line)); strings.HasPrefix(head, "[") {
			if wanted = strings.HasPrefix(head, "[remote") || strings.HasPrefix(head, "[url"); wanted {
				sections = append(sections, "")
			}
		}
		if wanted && len(sections[len(sections)-1]) < 16<<10 {
			sections[len(sections)-1] += line
		}
	}
	for _, section := range sections {
		_ = gcfg.ReadWithCallback(strings.NewReader(section), c.set) // what came before a bad line still counts
	}
}

func (c *gitConfig) set(section, name, key, value string, _ bool) error {
	switch key := strings.ToLower(section + "." + key); {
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
	return nil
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
