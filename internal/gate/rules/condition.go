package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/gate/shell"
	"belay/internal/tool"
)

// A Condition picks calls in the syntax of Claude Code's permission rules, as in
// "Bash(git *)", "Edit(*.ts)" or "WebFetch".
type Condition struct{ tool, pattern string }

// ParseCondition reads a condition.
func ParseCondition(text string) (*Condition, error) {
	name, rest, open := strings.Cut(strings.TrimSpace(text), "(")
	pattern, closed := strings.CutSuffix(rest, ")")
	joined := slices.ContainsFunc([]string{")|", "),", ")&"}, func(s string) bool { return strings.Contains(strings.ReplaceAll(rest, " ", ""), s) })
	if name == "" || strings.ContainsAny(name, " |,&!)") || open != closed || joined {
		return nil, fmt.Errorf(`%q is not one rule, such as "Bash(git *)"; give each rule a hook of its own`, text)
	}
	return &Condition{strings.ToLower(name), pattern}, nil
}

// Meets reports whether a call of the named tool may meet c, and whether that is
// certain. It is not for a command that is put together at run time, nor for
// arguments that the pattern cannot be compared with.
func (s *Set) Meets(c *Condition, name string, args json.RawMessage) (may, certain bool) {
	names := cmp.Or(map[string]string{"edit": "edit write patch", "write": "write patch", "read": "read grep glob"}[c.tool], c.tool+" "+c.tool+"__*")
	if !(&rule{tools: strings.Fields(names)}).names(name) {
		return false, false
	}
	if c.pattern == "" || c.pattern == "*" {
		return true, true
	}
	e, ok := s.effectOf(name, args)
	if !ok {
		return true, false
	}
	// Deny rules match in the most ways. Claude Code starts a path with one slash at
	// the project's root, and with two at the system's.
	rs := []Rule{{Action: Deny, Tool: name, Pattern: c.pattern}}
	if e.Reads != nil && strings.HasPrefix(c.pattern, "/") && !strings.HasPrefix(c.pattern, "//") {
		rs = append(rs, Rule{Action: Deny, Tool: name, Pattern: "." + c.pattern})
	}
	only, err := New(rs, s.policy)
	if err != nil {
		return true, false
	}
	d := only.Decide(name, e)
	if d.Action == Deny && !d.Hard {
		return true, true
	}
	script, _ := shell.Parse(e.Command, nil) // d has the error
	expands := strings.ContainsAny(e.Command, "$`") && strings.Contains(strings.TrimSuffix(c.pattern, " *"), " ")
	return d.Action == Deny || d.Action == Ask || script.Opaque || expands, false
}

// effectOf returns the command, the host or the files that a call's arguments name.
func (s *Set) effectOf(name string, args json.RawMessage) (e tool.Effect, ok bool) {
	type file struct {
		Path string `json:"file_path"`
	}
	var a struct {
		file
		Command, URL string
		Edits        []file
	}
	_ = json.Unmarshal(args, &a) // other arguments name nothing
	switch name {
	case "Bash":
		e.Command = a.Command
	case "WebFetch":
		if u, err := url.Parse(a.URL); err == nil {
			e.Summary, e.Host = a.URL, u.Host
		}
	case "Read", "Write", "Edit", "Patch":
		for _, f := range append(a.Edits, a.file) {
			if f.Path == "" {
				continue
			}
			path := filepath.Clean(f.Path)
			if rest, home := strings.CutPrefix(f.Path, "~/"); home {
				path = filepath.Join(s.policy.Home(), rest)
			} else if !filepath.IsAbs(path) {
				path = filepath.Join(s.policy.Dir(), path)
			}
			e.Reads = append(e.Reads, path)
			if resolved, err := filepath.EvalSymlinks(path); err == nil {
				e.Reads = append(e.Reads, resolved)
			}
		}
	}
	return e, e.Command != "" || e.Host != "" || e.Reads != nil
}
