package policy

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"belay/internal/safefile"
)

// HeadSize is how much of a file HoldsPrivateKey needs, with room for a chain of certificates before the key.
const HeadSize = 64 << 10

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

// matches reports whether a glob matches path or a directory above it. Relative globs start at the checkout's
// root, the working directory or another of the user's grants.
func (p *Policy) matches(globs []string, path string) bool {
	if len(globs) == 0 {
		return false
	}
	var relative []string
	for _, base := range p.searched {
		if rest, ok := strings.CutPrefix(path, base+"/"); ok {
			relative = append(relative, strings.ToLower(rest))
		}
	}
	if relative == nil {
		relative = []string{strings.ToLower(filepath.Base(path))}
	}
	return slices.ContainsFunc(globs, func(glob string) bool {
		names := relative
		if filepath.IsAbs(glob) {
			names = []string{strings.ToLower(path)}
		} else if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		glob = strings.TrimPrefix(glob, "./")
		return slices.ContainsFunc(names, func(name string) bool {
			return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob+"/**", name)
		})
	})
}

// SecretName judges a file by its path alone; a relative path starts at Dir. At most one result is true: the
// file is secret, or it is secret if HoldsPrivateKey says so. A directory of such a name is not secret.
func (p *Policy) SecretName(path string) (secret, ifPrivateKey bool) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.opts.Dir, path)
	}
	secret, ifPrivateKey = builtInSecret(path)
	if !secret && p.matches(p.deny, path) {
		secret, ifPrivateKey = true, false
	}
	if (secret || ifPrivateKey) && p.matches(p.allow, path) {
		return false, false
	}
	return secret, ifPrivateKey
}

func builtInSecret(path string) (secret, ifPrivateKey bool) {
	dir, name := filepath.Split(path)
	name = strings.TrimSuffix(strings.ToLower(name), "~") // an editor's backup
	if strings.Contains(dir, "/.git/") && strings.Contains(dir, "/refs/") {
		return false, false // a branch may be called credentials
	}
	in := func(parent string) bool { return strings.EqualFold(filepath.Base(dir), parent) }
	ext := filepath.Ext(name)
	switch name {
	case ".env", ".envrc", ".netrc", "_netrc", ".pgpass", ".pypirc", ".git-credentials", "credentials", "credentials.json",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk":
		return true, false
	case "config":
		return in(".kube"), false
	case "config.json":
		return in(".docker"), false
	case "hosts.yml":
		return in("gh"), false
	case "credentials.toml":
		return in(".cargo") || in("cargo"), false
	case "shadow", "shadow-", "gshadow", "gshadow-":
		return dir == "/etc/", false
	}
	switch {
	case strings.HasPrefix(name, ".env."):
		return ext != ".example" && ext != ".sample" && ext != ".template", false
	case (ext == ".pem" || ext == ".key") && (strings.Contains(dir, "/node_modules/") || strings.Contains(dir, "/site-packages/")):
		return false, false // a published package's test keys; masks on them would break every reinstall
	case ext == ".p12", ext == ".pfx", ext == ".jks", ext == ".keystore",
		ext == ".json" && strings.HasPrefix(name, "service-account"),
		strings.HasPrefix(name, "ssh_host_") && strings.HasSuffix(name, "_key"):
		return true, false
	}
	return false, ext == ".pem" || ext == ".key" || ext != ".pub" && (strings.HasPrefix(name, "id_") || strings.HasSuffix(dir, "/.ssh/"))
}

// HoldsPrivateKey reports whether the first HeadSize bytes of a file hold a private key: PEM, OpenSSH, PGP,
// PuTTY or DER.
func HoldsPrivateKey(head []byte) bool {
	for line := range bytes.Lines(head) {
		line = bytes.TrimLeft(line, " \t\ufeff")
		if bytes.HasPrefix(line, []byte("-----BEGIN ")) && bytes.Contains(line, []byte("PRIVATE KEY")) ||
			bytes.HasPrefix(line, []byte("PuTTY-User-Key-File-")) {
			return true
		}
	}
	// In DER a private key is a sequence that starts with version 0 or 1; certificates and public keys do not.
	if len(head) < 32 || head[0] != 0x30 || head[1] > 0x82 {
		return false
	}
	body := head[2+max(0, int(head[1])-0x80):]
	return body[0] == 2 && body[1] == 1 && body[2] <= 1
}

// MayHoldCredentials reports whether path is a tool's settings file that is secret only if Scrub finds
// credentials in it.
func (p *Policy) MayHoldCredentials(path string) bool {
	switch strings.ToLower(filepath.Base(path)) {
	case ".npmrc", ".yarnrc", ".yarnrc.yml", ".gitconfig", "pip.conf":
	default:
		if !slices.Contains(p.scrubbed, path) {
			return false
		}
	}
	return !p.matches(p.allow, path)
}

// IsSecret reports whether the file at path is secret, reading its head if the name leaves that open. A
// repository's own git config never is: undo must be able to bring it back.
func (p *Policy) IsSecret(path string) bool {
	path = absolute(p.opts.Dir, path)
	if safefile.WithinAny(path, p.hidden) {
		return true
	}
	secret, ifPrivateKey := p.SecretName(path)
	if !secret && !ifPrivateKey && !p.MayHoldCredentials(path) {
		return false
	}
	host := p.HostPath(path)
	if secret {
		info, err := os.Stat(host)
		return err != nil || !info.IsDir()
	}
	head, err := safefile.ReadHeadFollow(host, HeadSize)
	if err != nil {
		return false
	}
	if ifPrivateKey {
		return HoldsPrivateKey(head)
	}
	_, credentials := Scrub(string(head))
	return len(credentials) > 0
}
