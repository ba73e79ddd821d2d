package secret

import (
	"slices"
	"strings"
)

// IsVariable reports whether an environment variable holds a secret, or leads to an agent that holds one.
func IsVariable(name, value string) bool {
	upper := strings.ToUpper(name)
	switch upper {
	case "SSH_AUTH_SOCK", "SSH_AGENT_PID", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS", "GNOME_KEYRING_CONTROL", "KRB5CCNAME", "BW_SESSION":
		return true
	case "COREPACK_INTEGRITY_KEYS": // public keys
		return false
	case "GIT_CONFIG_PARAMETERS":
		if strings.Contains(strings.ToLower(value), "extraheader") {
			return true
		}
	}
	if secretKey(name) || strings.HasPrefix(upper, "OP_SESSION_") || HoldsPrivateKey([]byte(value)) {
		return true
	}
	// Without these nothing can be installed. Their passwords are redacted in output instead.
	for _, end := range []string{"_PROXY", "GOPROXY", "INDEX_URL", "_INDEX", "_REGISTRY", "_REGISTRY_SERVER", "FIND_LINKS"} {
		if strings.HasSuffix(upper, end) {
			return false
		}
	}
	_, credentials := StripURLs(value)
	return len(credentials) > 0 || len(tokensInVariable(name, value)) > 0
}

// tokensInVariable returns the vendors' tokens in a variable of any name.
func tokensInVariable(name, value string) (tokens []string) {
	if isPath(value) || len(value) < 16 || len(value) > maxLength {
		return nil
	}
	line := name + "=" + value
	for _, s := range tokensIn(line) {
		tokens = append(tokens, line[s.start:s.end])
	}
	return tokens
}

// ScrubGitValue returns the value of the git setting key without its credentials, or "" if it is one.
func ScrubGitValue(key, value string) string {
	value, _ = StripURLs(value)
	if credentialIn(key[strings.LastIndexByte(key, '.')+1:]+"="+value) != "" {
		return ""
	}
	return value
}

// AddEnv learns the secrets in an environment: the values of keyVars and of secret-looking names, and
// passwords in URLs.
func (r *Redactor) AddEnv(env, keyVars []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		_, credentials := StripURLs(value)
		r.Add(credentials...)
		switch {
		case slices.Contains(keyVars, name):
			r.Add(value)
		case strings.HasPrefix(name, "GIT_CONFIG_KEY_"):
		case strings.HasPrefix(name, "GIT_CONFIG_VALUE_"):
			if header, rest, ok := strings.Cut(value, ":"); ok && secretKey(header) {
				r.addNamed(rest)
			}
		case secretKey(name):
			r.addNamed(value)
		default:
			r.Add(tokensInVariable(name, value)...)
		}
	}
}
