package prompts

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"belay/internal/text"
)

// maxUses bounds how often a prompt repeats its arguments.
const maxUses = 256

//go:embed init.md
var initPrompt string

//go:embed review.md
var reviewPrompt string

// A Command is a prompt stored in commands/NAME.md, or a skill. One in a folder is
// named FOLDER:NAME.
type Command struct {
	Name, Description string
	// Hint shows the arguments that the command expects.
	Hint string
	// Model and Mode ("build" or "plan") apply to the command's turn. Only a
	// command in the user's own belay directory has them.
	Model, Mode string
	Project     bool
	// Builtin is set for a prompt that comes with belay.
	Builtin bool

	body           string
	names          []string // of its arguments
	foreign, skill bool
}

// Builtins returns the prompts that come with belay. A custom command of the same name replaces one.
func Builtins() []Command {
	return []Command{
		{Name: "init", Description: "study the project, and write its AGENTS.md", Builtin: true, body: strings.TrimSpace(initPrompt)},
		{Name: "review", Description: "review the current changes", Hint: "[WHAT]", Builtin: true, body: strings.TrimSpace(reviewPrompt)},
	}
}

func (l *loader) commands(src source, dir, prefix string) {
	l.walk("command", dir, func(path, name string) {
		note, err := l.command(src, path, prefix+name)
		l.record("command", path, note, err)
	})
}

func isName(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) || r == '/' })
}

func (l *loader) command(src source, path, name string) (note string, err error) {
	switch {
	case !isName(name):
		return "", errors.New("a command's name cannot hold spaces or control characters; rename the file")
	case l.commandIndex(name) >= 0:
		return "", taken(src, "a /"+name)
	case src.project && slices.ContainsFunc(l.Skills, func(s Skill) bool { return s.Name == name && !s.src.project && s.command != nil }):
		return "", taken(src, "a skill of yours named "+name)
	}
	h, body, err := src.open(path)
	if err != nil {
		return "", err
	}
	c, err := l.newCommand(src, name, path, h, body)
	if err != nil {
		return "", err
	}
	switch model, mode := h.get("model"), h.get("mode"); {
	case src.foreign:
		note = h.ignored("model", "allowed-tools", "hooks")
	case src.project && model+mode != "":
		l.warn("%s: model and mode are ignored in a project's command", path)
	case mode != "" && mode != "build" && mode != "plan":
		return "", fmt.Errorf("mode is %q; use build or plan", mode)
	default:
		c.Model, c.Mode = model, mode
	}
	l.Commands = append(l.Commands, c)
	return note, nil
}

func (l *loader) newCommand(src source, name, path string, h header, body string) (Command, error) {
	c := Command{
		Name: name, Description: cmp.Or(h.get("description"), firstLine(body)), Hint: h.get("argument-hint"), Project: src.project,
		body: l.withDirs(body, filepath.Dir(path)), names: h.list("arguments", ", "), foreign: src.foreign,
	}
	c.names = c.names[:min(len(c.names), 10)]
	switch {
	case body == "":
		return c, errors.New("it holds no prompt")
	case strings.Count(body, "$") > maxUses && uses(body, c.names) > maxUses:
		return c, fmt.Errorf("it names its arguments more than %d times; name them once, and refer to that", maxUses)
	}
	return c, nil
}

// withDirs fills in the variables by which a prompt finds its own files and the project's.
func (l *Library) withDirs(body, dir string) string {
	return strings.ReplaceAll(strings.ReplaceAll(body, "${CLAUDE_SKILL_DIR}", dir), "${CLAUDE_PROJECT_DIR}", l.paths.Root)
}

func firstLine(body string) string {
	first, _, _ := strings.Cut(body, "\n")
	return text.Shorten(strings.TrimLeft(first, "# "), maxSkillDescription)
}

func (l *Library) commandIndex(name string) int {
	return slices.IndexFunc(l.Commands, func(c Command) bool { return c.Name == name })
}

// Command finds a custom or built-in prompt by its name, which has no slash.
func (l *Library) Command(name string) (Command, bool) {
	all := l.AllCommands()
	if i := slices.IndexFunc(all, func(c Command) bool { return c.Name == name }); i >= 0 {
		return all[i], true
	}
	return Command{}, false
}

// AllCommands lists the built-in prompts that have not been replaced, and then the custom ones.
func (l *Library) AllCommands() []Command {
	return append(slices.DeleteFunc(Builtins(), func(c Command) bool { return l.commandIndex(c.Name) >= 0 }), l.Commands...)
}
