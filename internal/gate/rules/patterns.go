package rules

import (
	"fmt"
	"net"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"belay/internal/gate/shell"
	"belay/internal/policy"
	"belay/internal/tool"
)

// wildcard matches text against a pattern in which * is any text.
func wildcard(pattern, text string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return head == text
	}
	text, ok := strings.CutPrefix(text, head)
	for ok {
		var piece string
		if piece, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(text, piece)
		}
		_, text, ok = strings.Cut(text, piece)
	}
	return false
}

// commandMatches is wildcard, where "x *" also matches a bare "x".
func commandMatches(pattern, text string) bool {
	bare, open := strings.CutSuffix(pattern, " *")
	return wildcard(pattern, text) || open && wildcard(bare, text)
}

// commandPatterns gives a pattern as written, and as the shell would read it, so
// that quotes, spacing and ~ mean the same in a rule as in a command. A strict
// rule also takes the "x:*" that other agents use for "x *".
func commandPatterns(pattern string, strict bool, home string) []string {
	all := []string{pattern}
	if prefix, ok := strings.CutSuffix(pattern, ":*"); ok && strict {
		all = append(all, prefix+" *")
	}
	script, err := shell.Parse(pattern, map[string]string{"HOME": home})
	if err != nil || script.Opaque || len(script.Commands) == 0 || script.Commands[0].Source != pattern {
		return all
	}
	if c := script.Commands[0]; !strings.Contains(canonical(&c), shell.Hole) {
		all = append(all, canonical(&c))
	}
	return slices.Compact(all)
}

func (r *rule) matchesText(texts ...string) bool {
	return r.matchesAll() || slices.ContainsFunc(r.commands, func(pattern string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return commandMatches(pattern, text) })
	})
}

// matchesCall matches a call that has no command and no path, by its host or
// else by its summary. A whole URL may only restrict: "https://a.com*" would
// allow a.com.evil.example.
func (r *rule) matchesCall(e tool.Effect) bool {
	if e.Host == "" || r.matchesAll() {
		return r.matchesText(e.Summary) || e.Verb != "" && r.Pattern == e.Verb
	}
	if strings.Contains(r.Pattern, "/") {
		return r.Action != Allow && r.matchesText(e.Summary)
	}
	host, port := splitHost(e.Host)
	wantHost, wantPort := splitHost(strings.TrimPrefix(r.Pattern, "domain:"))
	if port == "" && wantPort != "" {
		if port = "443"; strings.HasPrefix(e.Summary, "http://") {
			port = "80"
		}
	}
	return wildcard(wantHost, host) && (wantPort == "" || wildcard(wantPort, port))
}

func splitHost(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	return strings.ToLower(strings.TrimRight(host, ".")), port
}

// pathPatterns reads a pattern as .gitignore would, from the checkout's root: a
// bare name matches at any depth. Links in its fixed part are resolved too.
func pathPatterns(pattern string, p *policy.Policy) ([]string, error) {
	if !doublestar.ValidatePattern(pattern) {
		return nil, fmt.Errorf("%q is not a valid path glob; close its brackets", pattern)
	}
	if pattern != "/" {
		pattern = strings.TrimSuffix(pattern, "/")
	}
	base := p.Root()
	switch {
	case pattern == "~" || strings.HasPrefix(pattern, "~/"):
		base, pattern = p.Home(), pattern[1:]
	case filepath.IsAbs(pattern):
		base = "/"
	case !strings.Contains(pattern, "/") && pattern != ".":
		return []string{"**/" + pattern}, nil
	case strings.HasPrefix(pattern, "**/"):
		return []string{pattern}, nil
	}
	fixed, wild := doublestar.SplitPattern(pattern)
	dirs := []string{filepath.Join(base, fixed)}
	if resolved, err := filepath.EvalSymlinks(dirs[0]); err == nil && resolved != dirs[0] {
		dirs = append(dirs, resolved)
	}
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)
	for i, dir := range dirs {
		dirs[i] = filepath.Join(escape.Replace(dir), wild)
	}
	return dirs, nil
}

// pathMatches reports whether r matches path or a directory above it.
func (s *Set) pathMatches(r *rule, path string) bool {
	return r.matchesAll() || slices.ContainsFunc(r.paths, func(pattern string) bool {
		name := path
		if !filepath.IsAbs(pattern) {
			// The directories above the checkout are no part of the name.
			name = strings.TrimPrefix(s.relative(path), "/")
		}
		if runtime.GOOS == "darwin" && r.Action != Allow {
			pattern, name = strings.ToLower(pattern), strings.ToLower(name)
		}
		return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(strings.TrimSuffix(pattern, "/")+"/**", name)
	})
}

func (s *Set) relative(path string) string {
	if path == s.policy.Root() {
		return "."
	}
	return strings.TrimPrefix(path, s.policy.Root()+"/")
}
