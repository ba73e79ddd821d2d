package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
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

// WithKinds returns the policy with a function that knows more of a file than its path says. It gets an absolute
// path and its NamedKind.
func (p *Policy) WithKinds(correct func(path string, named secret.Kind) secret.Kind) *Policy {
	return p.with(func(q *Policy) { q.correctKind = correct })
}

// SecretKind returns the kind of the file that is at path now; a relative path starts at Dir.
func (p *Policy) SecretKind(path string) secret.Kind {
	path = absolute(p.opts.Dir, path)
	if p.correctKind == nil {
		return p.NamedKind(path)
	}
	return p.correctKind(path, p.NamedKind(path))
}

// StoredKind is SecretKind for what git has stored at path. The file that is there now does not speak for an
// earlier .env.
func (p *Policy) StoredKind(path string) secret.Kind {
	if secret.IsDotenv(path) && p.NamedKind(absolute(p.opts.Dir, path)) == secret.Always {
		return secret.Always
	}
	return p.SecretKind(path)
}

// NamedKind returns what a clean absolute path alone says about a file. A repository's configuration counts as
// Settings whatever secrets.allow says.
func (p *Policy) NamedKind(path string) secret.Kind {
	kind := p.SecretNames().Kind(path)
	if kind == secret.Ordinary && git.IsConfigName(filepath.Base(path)) && (p.IsControl(path) || git.IsConfig(path)) {
		return secret.Settings
	}
	return kind
}

// SecretNames returns the names of secret files under the user's settings.
func (p *Policy) SecretNames() secret.Names {
	return secret.Names{Allow: p.allow, Deny: p.deny, Bases: p.searched, Settings: p.scrubbed}
}

// HoldsCredential reports whether commands get a credential, so that what they write may hold it.
func (p *Policy) HoldsCredential() bool {
	return len(p.integrated) > 0 || len(p.lent) > 0 || len(p.opts.Bindings) > 0 || slices.ContainsFunc(p.opts.Env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return p.passes(name)
	})
}

// mayBeSecret is IsSecret for a file that no search has looked at.
func (p *Policy) mayBeSecret(path string) bool {
	if p.correctKind != nil || !safefile.WithinAny(path, p.searched) {
		return p.IsSecret(path)
	}
	content, _ := safefile.ReadHeadFollow(path, secret.MaxFile)
	return p.IsSecret(path) || secret.HoldsCredential(path, content)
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
