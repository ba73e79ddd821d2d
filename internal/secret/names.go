package secret

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A Kind is what a file's path says about it. Only files have one: a directory called .env is not secret.
type Kind uint8

// The kinds of file.
const (
	Ordinary Kind = iota
	Always        // secret whatever it holds, as .env is
	KeyFile       // secret if it holds a private key, as server.pem may
	Settings      // a tool's settings, secret if they hold credentials, as .npmrc may
	Found         // any other file that holds a credential; only a Tracker gives this kind
)

// Names holds the built-in names of secret files, and what the user and the policy add to them.
type Names struct {
	// Allow and Deny are valid globs in lower case. One without a slash matches a name at any depth. Allow wins.
	Allow, Deny []string
	Bases       []string // the directories at which relative globs start
	Settings    []string // further files of the kind Settings
}

// Kind returns the kind of the file at an absolute path. It does not touch the file system.
func (n Names) Kind(path string) Kind {
	kind := builtInKind(path)
	switch {
	case kind != Always && n.matches(n.Deny, path):
		kind = Always
	case kind == Ordinary && slices.Contains(n.Settings, path):
		kind = Settings
	}
	if kind != Ordinary && n.Allows(path) {
		return Ordinary
	}
	return kind
}

// Allows reports whether the user has declared that path is no secret.
func (n Names) Allows(path string) bool { return n.matches(n.Allow, path) }

// Denies reports whether the user has declared that path is a secret.
func (n Names) Denies(path string) bool { return n.matches(n.Deny, path) }

// matches reports whether a glob matches path or a directory above it.
func (n Names) matches(globs []string, path string) bool {
	if len(globs) == 0 {
		return false
	}
	var relative []string
	for _, base := range n.Bases {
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

// IsTemplate reports whether path is named like .env.example, which people publish.
func IsTemplate(path string) bool {
	return slices.Contains([]string{".example", ".sample", ".template"}, strings.ToLower(filepath.Ext(path)))
}

func builtInKind(path string) Kind {
	dir, name := filepath.Split(path)
	name = strings.TrimSuffix(strings.ToLower(name), "~") // an editor's backup
	ext := filepath.Ext(name)
	switch {
	case strings.Contains(dir, "/.git/") && strings.Contains(dir, "/refs/"):
		return Ordinary // a branch may be called credentials
	case alwaysSecret(dir, name):
		return Always
	case ext == ".pem", ext == ".key", ext == ".p8", ext == ".ppk", ext != ".pub" && (strings.HasPrefix(name, "id_") || strings.HasSuffix(dir, "/.ssh/")):
		return KeyFile
	case name == ".npmrc", name == ".yarnrc", name == ".yarnrc.yml", name == ".gitconfig", name == "pip.conf":
		return Settings
	}
	return Ordinary
}

// alwaysSecret takes a directory that ends in a slash, and a name in lower case.
func alwaysSecret(dir, name string) bool {
	in := func(parent string) bool { return strings.EqualFold(filepath.Base(dir), parent) }
	switch name {
	case ".env", ".envrc", ".netrc", "_netrc", ".pgpass", ".pypirc", ".git-credentials", "credentials", "credentials.json",
		".vault-token", ".credentials.json", "credentials.tfrc.json", "oauth_creds.json",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk":
		return true
	case "config":
		return in(".kube")
	case "config.json":
		return in(".docker")
	case "hosts.yml":
		return in("gh")
	case "auth.json":
		return in(".codex") || in("opencode")
	case "hosts.json", "apps.json":
		return in("github-copilot")
	case "token", "stored_tokens":
		return in("huggingface")
	case "credentials.toml":
		return in(".cargo") || in("cargo")
	case "shadow", "shadow-", "gshadow", "gshadow-":
		return dir == "/etc/"
	}
	ext := filepath.Ext(name)
	return strings.HasPrefix(name, ".env.") && !IsTemplate(name) ||
		ext == ".p12" || ext == ".pfx" || ext == ".jks" || ext == ".keystore" ||
		ext == ".json" && strings.HasPrefix(name, "service-account") ||
		strings.HasPrefix(name, "ssh_host_") && strings.HasSuffix(name, "_key")
}

// IsDotenv reports whether path is named like a file of NAME=value lines.
func IsDotenv(path string) bool {
	name := strings.TrimSuffix(strings.ToLower(filepath.Base(path)), "~")
	switch filepath.Ext(name) {
	case ".env", ".envrc", ".flaskenv", ".vars":
		return true
	case ".ts", ".js", ".mjs", ".cjs", ".php", ".py", ".rb", ".json", ".md", ".schema", ".dist", ".vault", ".enc", ".gpg":
		return false
	}
	return strings.HasPrefix(name, ".env.")
}

// isSettings reports whether path is named like a file that holds values and no program.
func isSettings(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	switch ext := filepath.Ext(name); ext {
	case ".json", ".jsonc", ".yml", ".yaml", ".toml", ".ini", ".cfg", ".cnf", ".conf", ".properties", ".tfvars", ".tfstate", ".xcconfig":
		return true
	default:
		return IsDotenv(name) || ext == name
	}
}

// conventional reports whether people keep credentials in a file of this name, so that its content is looked at
// even if git does not ignore it.
func conventional(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	if strings.Contains(path, "/.git/") { // a branch may have any name
		return false
	}
	switch name {
	case ".dev.vars", ".flaskenv", ".secrets", ".secret", ".my.cnf", ".s3cfg", ".boto", ".terraformrc", ".sentryclirc", ".claude.json", ".aider.conf.yml",
		"auth.json", "token.json", "master.key", "local.settings.json", "settings.local.json", "key.properties", "keystore.properties", "kubeconfig":
		return true
	}
	ext := filepath.Ext(name)
	return ext == ".env" || ext == ".tfvars" || ext == ".tfstate" || strings.HasSuffix(name, ".tfvars.json") || strings.HasSuffix(name, ".tfstate.backup") ||
		(strings.HasPrefix(name, "secrets.") || strings.HasPrefix(name, "credentials.") || strings.HasPrefix(name, "client_secret")) && isSettings(name)
}

// IsBuildDir reports whether an ignored directory of this name holds a build's output. Builds copy settings there
// and make up keys, and have to be able to remove it.
func IsBuildDir(name string) bool {
	switch name {
	case "build", "dist", "target", "out", "bin", "obj", "_build", "coverage", "__pycache__", ".build", ".cache", ".gradle",
		".next", ".nuxt", ".output", ".svelte-kit", ".angular", ".turbo", ".parcel-cache", ".dart_tool":
		return true
	}
	return false
}

// IsBuilt reports whether a file of this name is a compiler's or a bundler's output, or no text, and so not worth
// reading for credentials. A script counts as a bundle only in a directory that git ignores whole.
func IsBuilt(name string, inIgnoredDir bool) bool {
	switch filepath.Ext(name) {
	case ".o", ".a", ".so", ".d", ".pyc", ".class", ".jar", ".map", ".png", ".jpg", ".gif", ".svg", ".pdf", ".zip", ".gz", ".wasm", ".lock", ".tsbuildinfo":
		return true
	case ".js", ".mjs", ".cjs", ".html", ".css":
		return inIgnoredDir
	}
	return false
}
