package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"belay/internal/shell"
)

// A program is a hook or an MCP server, read only so far as to show it and to
// find the scripts that it names.
type program struct {
	Command      string
	Args         []string
	URL          string
	Env, Headers map[string]any
	label        string
	hook         bool
}

// programs lists what a file would start. Its own package reports a broken one.
func programs(f File) []program {
	var doc struct {
		Hooks      map[string][]struct{ Hooks []program }
		MCPServers map[string]program
	}
	_ = json.Unmarshal([]byte(f.Text), &doc) // a value of the wrong type leaves the rest decoded
	var all []program
	for _, event := range slices.Sorted(maps.Keys(doc.Hooks)) {
		for _, group := range doc.Hooks[event] {
			for _, p := range group.Hooks {
				p.label, p.hook = event, true
				all = append(all, p)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(doc.MCPServers)) {
		p := doc.MCPServers[name]
		p.label = name
		all = append(all, p)
	}
	return all
}

// describe also names the variables that a server would be handed, since a
// repository could ask for any.
func (p program) describe() string {
	text := strings.TrimSpace(strings.Join(append([]string{p.Command}, p.Args...), " ") + " " + hideCredentials(p.URL))
	if len(p.Env) > 0 {
		text += "; sets " + strings.Join(slices.Sorted(maps.Keys(p.Env)), ", ")
	}
	var given []string
	for _, value := range slices.Concat(slices.Collect(maps.Values(p.Env)), slices.Collect(maps.Values(p.Headers)), []any{p.URL}) {
		s, _ := value.(string)
		given = append(given, variablesIn(s)...)
	}
	if slices.Sort(given); len(given) > 0 {
		text += "; is given $" + strings.Join(slices.Compact(given), ", $")
	}
	return text
}

// StartDir is where the programs of f start. A project's start at its root, so
// that a relative path is the one that was pinned.
func (c *Config) StartDir(f File) string {
	if f.Project {
		return c.Root
	}
	return c.Dir
}

// HookArgv returns the words of a hook that has "args". Only the root is filled in.
func (c *Config) HookArgv(command string, args []string) []string {
	root := strings.NewReplacer("${BELAY_PROJECT_DIR}", c.Root, "${CLAUDE_PROJECT_DIR}", c.Root)
	argv := append([]string{command}, args...)
	for i, word := range argv {
		argv[i] = root.Replace(word)
	}
	return argv
}

// scripts lists the files that the programs of f name as things to run.
func (c *Config) scripts(f File) []string { return c.scriptsRunBy(c.StartDir(f), programs(f)...) }

// keyScripts is scripts for the api_key_command of each model.
func (c *Config) keyScripts(models []Model) (all []string) {
	for _, m := range models {
		if m.APIKeyCommand != "" {
			all = append(all, c.scriptsRunBy(c.BaseDir(m.Origin), program{Command: m.APIKeyCommand, hook: true})...)
		}
	}
	return all
}

func (c *Config) scriptsRunBy(start string, programs ...program) []string {
	vars := map[string]string{"HOME": c.Home, "PWD": start, "BELAY_PROJECT_DIR": c.Root, "CLAUDE_PROJECT_DIR": c.Root}
	var all []string
	for _, p := range programs {
		script, _ := c.parseProgram(p, vars) // past the limits, nothing is named
		all = append(all, script.Files(start, c.Root, c.absolute)...)
	}
	return all
}

func (c *Config) parseProgram(p program, vars map[string]string) (shell.Script, error) {
	if p.hook && p.Args == nil {
		return shell.Parse(p.Command, vars)
	} else if p.hook {
		return shell.ParseArgv(c.HookArgv(p.Command, p.Args))
	}
	argv := append([]string{p.Command}, p.Args...)
	for i := range argv {
		argv[i] = Expand(argv[i], func(v Variable) string { return cmp.Or(c.Getenv(v.Name), v.Fallback, vars[v.Name]) })
	}
	return shell.ParseArgv(argv)
}
