package git

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// MaxIgnoreSize is the size of the largest ignore file that is worth reading.
const MaxIgnoreSize = 1 << 20

const maxIgnorePattern = 1024

// An Ignore is the patterns of one ignore file, on top of those that it
// overrides. The nil value ignores nothing.
//
// go-git's matcher cannot take its place: it misreads "[!x]", "[[:digit:]]" and "dir/**".
type Ignore struct {
	// base is the directory that the patterns are relative to, with a final slash.
	base     string
	patterns []ignorePattern
	parent   *Ignore
}

type ignorePattern struct {
	glob                     string
	negated, dirOnly, rooted bool
	// Most patterns are a plain name or "*" and a suffix, and need no glob.
	plain, suffix bool
}

// With returns l overridden by the ignore file text, which applies below dir.
func (l *Ignore) With(dir, text string) *Ignore {
	next := &Ignore{base: strings.TrimSuffix(dir, "/") + "/", parent: l}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if p, ok := parseIgnore(line); ok {
			next.patterns = append(next.patterns, p)
		}
	}
	if len(next.patterns) == 0 {
		return l
	}
	return next
}

// EscapePattern returns an ignore pattern that matches path. A line end cannot be escaped, so it becomes "?".
func EscapePattern(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?").Replace(path)
}

// parseIgnore reads one line as gitignore(5) defines it.
func parseIgnore(line string) (p ignorePattern, ok bool) {
	line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
	for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
		line = line[:len(line)-1]
	}
	if strings.HasPrefix(line, "#") || len(line) > maxIgnorePattern {
		return p, false
	}
	line, p.negated = strings.CutPrefix(line, "!")
	line, p.dirOnly = strings.CutSuffix(line, "/")
	p.rooted = strings.Contains(line, "/")
	line = strings.TrimPrefix(line, "/")
	const special = `*?[\`
	switch {
	case line == "":
		return p, false
	case !strings.ContainsAny(line, special):
		p.glob, p.plain = line, true
	case !p.rooted && line[0] == '*' && !strings.ContainsAny(line[1:], special):
		p.glob, p.suffix = line[1:], true
	default:
		p.glob = toDoublestar(line)
		return p, doublestar.ValidatePattern(p.glob)
	}
	return p, true
}

// toDoublestar rewrites the three things that git and doublestar read
// differently: braces, named classes, and a final "/**".
func toDoublestar(glob string) string {
	if strings.ContainsAny(glob, "{}:") {
		glob = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`,
			"[:digit:]", "0-9", "[:lower:]", "a-z", "[:upper:]", "A-Z", "[:alpha:]", "a-zA-Z",
			"[:alnum:]", "a-zA-Z0-9", "[:xdigit:]", "a-fA-F0-9", "[:space:]", " \t").Replace(glob)
	}
	if strings.HasSuffix(glob, "/**") {
		glob += "/*"
	}
	return glob
}

// Ignores reports whether the last pattern that matches path excludes it. The
// caller has already found that no parent of path is excluded.
func (l *Ignore) Ignores(path string, dir bool) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for ; l != nil; l = l.parent {
		for i := len(l.patterns) - 1; i >= 0; i-- {
			p := &l.patterns[i]
			subject := name
			if p.rooted {
				subject = strings.TrimPrefix(path, l.base)
			}
			if (dir || !p.dirOnly) && p.matches(subject) {
				return !p.negated
			}
		}
	}
	return false
}

func (p *ignorePattern) matches(subject string) bool {
	switch {
	case p.plain:
		return subject == p.glob
	case p.suffix:
		return strings.HasSuffix(subject, p.glob)
	}
	return doublestar.MatchUnvalidated(p.glob, subject)
}
