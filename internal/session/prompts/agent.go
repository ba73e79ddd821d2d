package prompts

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/config"
	"belay/internal/text"
)

// An Agent is a custom subagent: a prompt, and at most the tools that any subagent has.
type Agent struct {
	Name, Description, Prompt string
	// ReadOnly is set if it has no tool that changes anything, or asks for plan mode.
	ReadOnly bool

	// only and never are patterns in lower case. only is nil if the file names no tools.
	only, never []string
}

// Has reports whether the subagent may use a tool that its caller has.
func (a Agent) Has(tool string) bool {
	matches := func(pattern string) bool {
		ok, _ := path.Match(pattern, strings.ToLower(tool)) // a broken pattern names no tool
		return ok
	}
	return (a.only == nil || slices.ContainsFunc(a.only, matches)) && !slices.ContainsFunc(a.never, matches)
}

func (l *loader) agents(src source, dir string) {
	l.walk("subagent", dir, func(path, _ string) {
		a, note, err := l.agent(src, path)
		if l.record("subagent", path, note, err); err == nil {
			l.Agents = append(l.Agents, a)
		}
	})
}

func (l *loader) agent(src source, file string) (a Agent, note string, err error) {
	h, body, err := src.open(file)
	a = Agent{
		Name:        cmp.Or(h.get("name"), strings.TrimSuffix(filepath.Base(file), ".md")),
		Description: text.Shorten(h.get("description"), maxSkillDescription), Prompt: body,
	}
	a.Name = strings.ToLower(strings.ReplaceAll(a.Name, " ", "-"))
	switch {
	case err != nil:
		return a, "", err
	case len(h) == 0 && (src.foreign || a.Name == "readme"):
		return a, "", unused("it has no front matter")
	case a.Description == "":
		return a, "", errors.New("it must start with front matter between --- lines, with a description that says when to use it")
	case len(a.Name) > maxSkillName || !isName(a.Name):
		return a, "", fmt.Errorf("its name must be one word of at most %d bytes", maxSkillName)
	case a.Name == "explore" || a.Name == "general" || slices.ContainsFunc(l.Agents, func(b Agent) bool { return a.Name == b.Name }):
		return a, "", taken(src, "a subagent named "+a.Name)
	}
	a.never = toolPatterns(slices.Concat(h.list("disallowedTools", ", "), h.list("disallowed-tools", ", ")))
	if h.get("tools") != "" {
		a.only = toolPatterns(h.list("tools", ", "))
	}
	changes := func(tool string) bool {
		return !slices.Contains([]string{"read", "grep", "glob", "webfetch", "websearch", "skill", "todo", "notebookread"}, tool)
	}
	a.ReadOnly = h.get("permissionMode") == "plan" || a.only != nil && !slices.ContainsFunc(a.only, changes)
	return a, h.ignored("model", "hooks", "mcpServers", "skills", "memory", "maxTurns"), nil
}

// toolPatterns adds to names the tools of belay's that do a part of the same job. It never returns nil.
func toolPatterns(names []string) []string {
	patterns := []string{}
	for _, name := range names {
		name, _, _ = strings.Cut(name, "(")
		name = strings.ToLower(config.ToolName(name))
		patterns = append(patterns, name)
		patterns = append(patterns, map[string][]string{"bash": {"job", "git"}, "edit": {"patch"}, "write": {"patch"}}[name]...)
	}
	return patterns
}
