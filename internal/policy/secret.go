package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"belay/internal/git"
	"belay/internal/safefile"
	"belay/internal/secret"
)

func (b *builder) secretGlobs() (err error) {
	if b.allow, err = b.globs("secrets.allow", b.opts.SecretAllow); err != nil {
		return err
	}
	b.deny, err = b.globs("secrets.deny", b.opts.SecretDeny)
	return err
}

func (b *builder) globs(setting string, patterns []string) ([]string, error) {
	var out []string
	for _, pattern := range patterns {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return nil, fmt.Errorf("%s: %q is not a valid glob", setting, pattern)
		}
		if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
			pattern = b.opts.Home + "/" + rest
		}
		if filepath.IsAbs(pattern) {
			base, rest := doublestar.SplitPattern(pattern)
			pattern = filepath.Join(b.fs.resolve(base).path, rest)
		}
		out = append(out, strings.ToLower(strings.TrimSuffix(pattern, "/")))
	}
	return out, nil
}

// SecretKind returns what its path says about a file; a relative path starts at Dir. A repository's
// configuration counts as Settings whatever secrets.allow says.
func (p *Policy) SecretKind(path string) secret.Kind {
	path = absolute(p.opts.Dir, path)
	kind := p.secretNames().Kind(path)
	if kind == secret.Ordinary && git.IsConfigName(filepath.Base(path)) && (p.IsControl(path) || git.IsConfig(path)) {
		return secret.Settings
	}
	return kind
}

func (p *Policy) secretNames() secret.Names {
	return secret.Names{Allow: p.allow, Deny: p.deny, Bases: p.searched, Settings: p.scrubbed}
}

// IsSecret reports whether the file at path is secret, reading it if its name leaves that open.
func (p *Policy) IsSecret(path string) bool {
	path = absolute(p.opts.Dir, path)
	switch kind := p.SecretKind(path); {
	case safefile.WithinAny(path, p.hidden):
		return true
	case kind.NeedsContent():
		content, err := safefile.ReadHeadFollow(p.HostPath(path), secret.MaxFile)
		return err == nil && kind.IsSecret(content)
	case kind == secret.Always:
		info, err := os.Stat(p.HostPath(path))
		return err != nil || !info.IsDir()
	}
	return false
}
