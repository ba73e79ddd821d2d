package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"belay/internal/safefile"
	"belay/internal/text"
)

// A ClaudeFile is one of Claude Code's settings files, which need not exist.
type ClaudeFile struct {
	Path   string
	Origin Origin
	// base is where a path with one leading slash starts.
	base string
}

// ClaudeFiles lists the user's file, and then the project's from its root down.
func (p *Paths) ClaudeFiles() (files []ClaudeFile) {
	if dir := p.ClaudeDir(); dir != "" {
		files = append(files, ClaudeFile{filepath.Join(dir, "settings.json"), User, dir})
	}
	for _, dir := range Descent(p.Root, p.Dir) {
		for _, name := range []string{"settings.json", "settings.local.json"} {
			if filepath.Join(dir, ".claude") != p.ClaudeDir() {
				files = append(files, ClaudeFile{filepath.Join(dir, ".claude", name), Project, dir})
			}
		}
	}
	// A worktree has no copy of the file that git ignores.
	if p.checkout != p.Root && p.checkout != "" {
		files = append(files, ClaudeFile{filepath.Join(p.checkout, ".claude", "settings.local.json"), Project, p.Root})
	}
	return files
}

// ClaudeSettings is what belay knows of a ClaudeFile.
type ClaudeSettings struct {
	Permissions struct{ Allow, Ask, Deny []string }
	Hooks       map[string]json.RawMessage

	text string
}

// Read returns the file's settings. The error for a missing file wraps fs.ErrNotExist.
func (f ClaudeFile) Read() (s ClaudeSettings, err error) {
	if s.text, err = text.Read(f.Path, 4*maxFileBytes); err != nil {
		return s, err
	}
	return s, text.DecodeJSON(f.Path, s.text, &s)
}

// readClaude puts the deny and ask rules of Claude Code's settings in force. They need
// no trust, since they only tighten.
func (l *loader) readClaude() error {
	for _, f := range l.ClaudeFiles() {
		s, err := f.Read()
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil && mayDeny(f.Path):
			return fmt.Errorf("%w\nbelay does not start without the deny rules in that file; mend it, or move it away", err)
		case err != nil:
			l.warnf("%v; it is skipped", err)
			l.Found = append(l.Found, Found{f.Path, "settings", false, err.Error()})
		default:
			if err := l.takeClaude(f, s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *loader) takeClaude(f ClaudeFile, s ClaudeSettings) error {
	var used, idle []string
	for _, action := range []string{Deny, Ask} {
		count := 0
		for _, written := range map[string][]string{Deny: s.Permissions.Deny, Ask: s.Permissions.Ask}[action] {
			source := f.Path
			if at := strings.Index(s.text, `"`+written+`"`); at >= 0 {
				source = fmt.Sprintf("%s:%d", f.Path, 1+strings.Count(s.text[:at], "\n"))
			}
			rules, err := l.ClaudeRule(f, action, written)
			switch {
			case err != nil && action == Deny:
				return fmt.Errorf("%s: %w", source, err)
			case err != nil:
				l.warnf("%s: %v; it is skipped", source, err)
			case rules == nil:
				idle = append(idle, written)
			default:
				count++
			}
			for _, r := range rules {
				r.Source = source
				l.ClaudeRules = append(l.ClaudeRules, r)
			}
		}
		if count > 0 {
			used = append(used, text.Count(count, action+" rule"))
		}
	}
	if len(used) > 0 {
		l.Found = append(l.Found, Found{f.Path, "settings", true, strings.Join(used, ", ")})
	}
	if len(idle) > 0 {
		l.Found = append(l.Found, Found{f.Path, "settings", false, "belay has no tool for " + text.List(idle)})
	}
	return nil
}

// mayDeny reports whether a file that cannot be decoded may hold a deny rule.
func mayDeny(path string) bool {
	const chunk, overlap, chunks = 1 << 20, 4 << 10, 1 << 10
	f, err := safefile.OpenFollow(path)
	if err != nil {
		return errors.Is(err, fs.ErrPermission)
	}
	defer f.Close()
	rule := regexp.MustCompile(`deny["'”]?\s*:?\s*(\[\s*[^\]\s]|["'“{]\w)`)
	var seen []byte
	for range chunks {
		data, err := io.ReadAll(io.LimitReader(f, chunk))
		// Without its zero bytes, UTF-16 reads as ASCII.
		seen = append(seen[max(len(seen)-overlap, 0):], bytes.ReplaceAll(data, []byte{0}, nil)...)
		if err != nil || rule.Match(seen) {
			return true
		}
		if len(data) < chunk {
			return false
		}
	}
	return true
}

// ClaudeRule translates one of Claude Code's permission rules, such as "Bash(git tag:*)". It
// gives no rule for a tool that belay lacks. Where the meaning is in doubt, a deny or ask
// rule takes each reading, and an allow rule the narrowest.
func (p *Paths) ClaudeRule(f ClaudeFile, action, written string) (rules []Rule, err error) {
	name, rest, open := strings.Cut(strings.TrimSpace(written), "(")
	pattern, closed := strings.CutSuffix(rest, ")")
	name, pattern = strings.TrimSpace(name), strings.TrimSpace(pattern)
	if name == "" || open != closed || strings.ContainsAny(name, " ,|)") {
		return nil, fmt.Errorf(`%.80q is not a rule; write one as "Bash(git push *)" or "Read(./private/**)"`, written)
	}
	add := func(tool string, patterns ...string) {
		for _, pattern := range patterns {
			rules = append(rules, Rule{Action: action, Tool: tool, Pattern: pattern, Origin: f.Origin})
		}
	}
	if prefix, ok := strings.CutSuffix(pattern, ":*"); ok && !strings.HasPrefix(pattern, "domain:") {
		pattern = strings.TrimSpace(strings.TrimSpace(prefix) + " *")
	}
	tool := ToolName(name)
	switch kind := strings.ToLower(tool); {
	case kind == "bash":
		add(tool, pattern)
		if action != Allow {
			sameEffect(pattern, add)
		}
	case kind == "read" && action == Deny && pattern != "":
		add("Read|Edit", p.claudePaths(f, action, pattern)...)
	case slices.Contains([]string{"read", "edit", "write", "grep", "glob"}, kind):
		add(tool, p.claudePaths(f, action, pattern)...)
	case kind == "task" && pattern != "" && pattern != "*":
		add(tool, strings.TrimSuffix(strings.ToLower(pattern), "-purpose")+": *")
	case kind == "webfetch":
		add(tool, strings.TrimPrefix(pattern, "domain:"))
	case slices.Contains(builtinTools(), kind) || strings.HasPrefix(kind, "mcp__") || strings.Contains(kind, "*"):
		add(tool, pattern)
	}
	return rules, nil
}

// sameEffect adds the rules for the tools that do what a command would.
func sameEffect(pattern string, add func(tool string, patterns ...string)) {
	if strings.HasPrefix(pattern, "git ") {
		add("Git", pattern)
	}
	prefix, open := strings.CutSuffix(pattern, "*")
	for _, same := range [][2]string{{"git push ", "push"}, {"gh pr create ", "create"}, {"gh pr comment ", "comment"}, {"gh pr checkout ", "checkout"}} {
		if pattern == "" || open && strings.HasPrefix(same[0], prefix) {
			add("GitHub", same[1])
		}
	}
}

// claudePaths gives the globs for a path of Claude Code's, in which two slashes start at the
// system's root, one at the settings' own directory, and none at the working directory.
func (p *Paths) claudePaths(f ClaudeFile, action, pattern string) []string {
	from := func(dir string) string {
		if safefile.Within(dir, p.Root) {
			dir = "." + strings.TrimPrefix(dir, p.Root)
		}
		return dir + "/" + strings.TrimPrefix(strings.TrimPrefix(pattern, "."+"/"), "/")
	}
	var all []string
	switch first, rest, nested := strings.Cut(strings.TrimSuffix(pattern, "/"), "/"); {
	case strings.HasPrefix(pattern, "//"):
		all = []string{pattern[1:]}
	case !nested || first == "~" || first == "**":
		all = []string{pattern}
	case first == "":
		all = []string{from(f.base), pattern}
	case first != "." && first != ".." && rest == "**" && action != Allow:
		all = []string{"**/" + pattern}
	case f.Origin == Project:
		all = []string{from(f.base), from(p.Dir)}
	default:
		all = []string{from(p.Root), from(p.Dir)}
	}
	if action == Allow {
		return all[:1]
	}
	return slices.Compact(all)
}
