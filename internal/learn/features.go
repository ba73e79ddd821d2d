package learn

import (
	"fmt"
	"slices"
	"strings"
)

// A feature is something that the course keeps locked until it is earned.
type feature struct {
	name, about string
	// tools are the model's, by name or by prefix*. commands are the interface's,
	// named as tui.Options.Locked names them.
	tools, commands string
}

// features never holds a protection: the sandbox, the judge, rules and hooks are always on.
func features() []feature {
	return []feature{
		{"files", "the file tools", "Read Grep Glob Write Edit Patch", ""},
		{"shell", "the shell", "Bash Job", "shell jobs"},
		{"git", "the Git tool", "Git", ""},
		{"rewind", "/rewind", "", "rewind"},
		{"plan", "plan mode", "", "mode"},
		{"compact", "/compact", "", "compact"},
		{"commands", "custom commands", "", "commands"},
		{"skills", "skills", "Skill", ""},
		{"mcp", "MCP tools", "mcp__*", ""},
		{"subagents", "subagents", "Task", ""},
		{"toolbox", "toolbox tools", "tb__*", ""},
		{"python", "Python cells", "Python", ""},
		{"web", "WebFetch", "WebFetch", ""},
		{"github", "the GitHub tool", "GitHub", ""},
	}
}

func findFeature(is func(feature) bool) *feature {
	all := features()
	if i := slices.IndexFunc(all, is); i >= 0 {
		return &all[i]
	}
	return nil
}

func featureNamed(name string) *feature {
	return findFeature(func(f feature) bool { return f.name == name })
}

func featureOfTool(tool string) *feature {
	return findFeature(func(f feature) bool {
		return slices.ContainsFunc(strings.Fields(f.tools), func(pattern string) bool {
			prefix, wild := strings.CutSuffix(pattern, "*")
			return tool == pattern || wild && strings.HasPrefix(tool, prefix)
		})
	})
}

func featureOfCommand(command string) *feature {
	return findFeature(func(f feature) bool { return slices.Contains(strings.Fields(f.commands), command) })
}

// A Lock is a feature that has not been earned yet.
type Lock struct {
	Feature string `json:"feature"`
	// Quest is the id of the quest that opens it.
	Quest string `json:"quest"`

	about, opener string
}

func (l *Lock) Error() string {
	return fmt.Sprintf("the course keeps %s locked until %s; `belay learn unlock` skips ahead", l.about, l.opener)
}

// Locks lists what is still locked. While the whole course is paused nothing is,
// since nothing could be earned.
func (c *Course) Locks() []*Lock {
	locks := []*Lock{}
	for _, f := range features() {
		if c.Broken != nil || slices.Contains(c.State.Unlocked, f.name) {
			continue
		}
		if l := c.lock(f); l != nil {
			locks = append(locks, l)
		}
	}
	return locks
}

func (c *Course) lock(f feature) *Lock {
	for _, p := range c.Packs {
		for i, l := range p.Levels {
			for _, q := range slices.Backward(l.Quests) {
				if slices.Contains(q.Unlocks, f.name) || q.Required && !c.Done(q) && slices.Contains(l.Unlocks, f.name) {
					return &Lock{f.name, q.ID, f.about, fmt.Sprintf("the quest %q (level %d, %s)", q.Title, i+1, l.Title)}
				}
			}
		}
	}
	return nil
}

// describe names features for a person.
func describe(names []string) string {
	var words []string
	for _, name := range names {
		if f := featureNamed(name); f != nil {
			name = f.about
		}
		words = append(words, name)
	}
	return strings.Join(words, ", ")
}
