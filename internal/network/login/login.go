// Package login reads the files and variables in which tools keep their logins. It
// finds the hosts that they name, and makes copies with a dummy for each secret.
package login

import (
	"crypto/rand"
	"encoding/base64"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"belay/internal/network"
	"belay/internal/secret"
)

// Dummy returns a random value of the same shape: programs check a token's length,
// its alphabet and a prefix such as "ghp_". It is long enough to occur nowhere else.
func Dummy(value string) string {
	const least = 20
	keep := 0
	if head := value[:min(len(value), 11)]; len(value) >= 30 {
		if end := strings.LastIndexAny(head, "_-") + 1; strings.Trim(head[:end], "abcdefghijklmnopqrstuvwxyz_-") == "" {
			keep = end
		}
	}
	alphabet := "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if strings.Trim(value[keep:], "0123456789abcdef-") == "" {
		alphabet = alphabet[:16]
	}
	dummy := make([]byte, max(len(value), least))
	rand.Read(dummy)
	for i := range dummy {
		if i < keep || len(value) >= least && strings.IndexByte("-_.", value[i]) >= 0 || i < len(value) && value[i] == ':' {
			dummy[i] = value[i]
		} else {
			dummy[i] = alphabet[int(dummy[i])%len(alphabet)]
		}
	}
	return string(dummy)
}

// A Set is one tool's logins, disguised.
type Set struct {
	// Files, by path, and Env hold the copies that differ from the originals.
	Files       map[string]string
	Env         []string
	Credentials []network.Credential

	tool     string
	settings *settings
	userInfo *regexp.Regexp
}

// Disguise replaces the secrets in a tool's files, given by path, and variables. It
// binds each to the hosts that stand with it. One with no host is bound by a person.
func Disguise(tool string, files map[string]string, env []string) *Set {
	s := &Set{
		Files: map[string]string{}, tool: tool, settings: newSettings(files),
		userInfo: regexp.MustCompile(`(https?)://([^/@\s:"']*)(?::([^/\s"']*))?@([^/@\s"'\]]+)`),
	}
	for path, text := range files {
		if strings.HasSuffix(filepath.Base(path), "netrc") {
			s.Files[path] = s.netrc(text)
			continue
		}
		lines := slices.Collect(strings.Lines(text))
		disguised := slices.Clone(lines)
		for i, line := range lines {
			disguised[i] = s.line(line, func() []site { return s.settings.sitesAt(lines, i) })
		}
		if !slices.Equal(lines, disguised) {
			s.Files[path] = strings.Join(disguised, "")
		}
	}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if disguised := s.variable(name, value, env); disguised != value {
			s.Env = append(s.Env, name+"="+disguised)
		}
	}
	return s
}

// add returns the dummy of a new credential.
func (s *Set) add(value string, sites []site) string {
	c := network.Credential{Dummy: Dummy(value), Value: value, Header: "Authorization", Plain: len(sites) > 0}
	for _, at := range sites {
		c.Hosts, c.Plain = append(c.Hosts, at.host), c.Plain && s.settings.plain(at)
		if s.tool == "gh" {
			c.Hosts = append(c.Hosts, "api."+at.host, "uploads."+at.host)
		}
	}
	if len(sites) == 0 {
		c.Name = s.tool
	}
	s.Credentials = append(s.Credentials, c)
	return c.Dummy
}

// line disguises the logins in a line's URLs, or the value that it assigns.
func (s *Set) line(line string, sites func() []site) string {
	if disguised := s.urls(line); disguised != line {
		return disguised
	}
	_, found := secret.Scrub(line)
	if len(found) == 0 {
		return line
	}
	value, _, _ := strings.Cut(found[0], `"`)
	lower := strings.ToLower(line)
	if strings.Contains(lower, "extraheader") || strings.HasPrefix(strings.ToLower(value), "bearer ") {
		value = value[strings.LastIndexByte(value, ' ')+1:]
	}
	at := strings.LastIndex(line, value)
	if value == "" || at < 0 {
		return ""
	}
	var dummy string
	if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && strings.Contains(lower[:min(at, len(lower))], "_password") && s.tool == "npm" {
		dummy = base64.StdEncoding.EncodeToString([]byte(s.add(string(decoded), sites())))
	} else {
		dummy = s.add(value, sites())
	}
	return line[:at] + dummy + line[at+len(value):]
}

func (s *Set) urls(text string) string {
	return s.userInfo.ReplaceAllStringFunc(text, func(match string) string {
		parts := s.userInfo.FindStringSubmatch(match)
		scheme, user, password, host := parts[1], parts[2], parts[3], parts[4]
		hide := func(value string) string {
			if decoded, err := url.PathUnescape(value); err == nil {
				value = decoded
			}
			return strings.ReplaceAll(s.add(value, []site{{scheme, unescapePort(host)}}), ":", "%3A")
		}
		// Some hosts take a token as the user's name.
		if _, token := secret.StripURLs(scheme + "://" + user + "@host"); len(token) > 0 {
			user = hide(user)
		}
		if password != "" && password[0] != '$' {
			password = hide(password)
		}
		if strings.HasPrefix(match, scheme+"://"+parts[2]+":") {
			user += ":" + password
		}
		return scheme + "://" + user + "@" + host
	})
}

// unescapePort undoes how git's store writes the colon before a port.
func unescapePort(host string) string {
	return strings.NewReplacer("%3a", ":", "%3A", ":").Replace(host)
}

// netrc disguises each password, and drops that of the default entry, which is for any host.
func (s *Set) netrc(text string) string {
	var machine, before string
	return regexp.MustCompile(`(?m)^\s*#.*|"(?:\\.|[^"\\])*"|\S+`).ReplaceAllStringFunc(text, func(word string) string {
		key := before
		before = word
		switch {
		case strings.HasPrefix(strings.TrimSpace(word), "#") && key != "password":
			return ""
		case key == "machine":
			machine = word
		case key == "password" && machine == "":
			before = ""
			return "none"
		case key == "password":
			if unquoted, err := strconv.Unquote(word); err == nil && word[0] == '"' {
				word = unquoted
			}
			before = ""
			return s.add(word, []site{{"https", machine}})
		case key == "login":
			before = ""
		case word == "default":
			machine = ""
		}
		return word
	})
}

func (s *Set) variable(name, value string, env []string) string {
	if number, ok := strings.CutPrefix(name, "GIT_CONFIG_VALUE_"); ok {
		key := getenv(env, "GIT_CONFIG_KEY_"+number)
		setting := key[strings.LastIndexByte(key, '.')+1:] + "="
		return strings.TrimPrefix(s.line(setting+value, func() []site { return s.settings.sitesIn(key) }), setting)
	}
	disguised := s.urls(value)
	switch {
	case disguised != value, value == "", strings.HasPrefix(name, "GIT_CONFIG_KEY_"), !secret.IsVariable(name, value):
		return disguised
	case name == "GIT_CONFIG_PARAMETERS": // several settings in one value
		return ""
	}
	return s.add(value, s.sitesOf(name, env))
}

// sitesOf returns where the secret in a variable belongs: with the lines that use it,
// or else with a URL in a variable of the same family.
func (s *Set) sitesOf(name string, env []string) []site {
	if s.tool == "gh" {
		host := getenv(env, "GH_HOST")
		if enterprise := strings.Contains(name, "ENTERPRISE"); enterprise && host == "" {
			return nil
		} else if !enterprise && !strings.HasSuffix(host, ".ghe.com") {
			host = "github.com"
		}
		return []site{{"https", host}}
	}
	sites := append(s.settings.sitesIn(name), s.settings.sitesUsing(name)...)
	family := name[:strings.LastIndexByte(name, '_')+1]
	for _, entry := range env {
		if len(sites) == 0 && family != "" && strings.HasPrefix(entry, family) {
			sites = s.settings.sitesIn(entry)
		}
	}
	return sites
}

func getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
