package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"belay/internal/gate/shell"
)

// A program is a hook, an MCP server or a key command, read only so far as to
// show it and to find the scripts that it names.
type program struct {
	Command      string
	Args         []string
	URL          string
	Env, Headers map[string]any
	Sandbox      *bool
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
	if p.Command != "" && p.Sandbox != nil && !*p.Sandbox {
		text = `("sandbox": false, so it runs outside the sandbox, with your authority) ` + text
	}
	return text
}

// StartDir is where the programs of f start. A project's start at its root, so
// that a relative path is the one that was trusted.
func (p *Paths) StartDir(f File) string {
	if f.Project {
		return p.Root
	}
	return p.Dir
}

// HookArgv returns the words of a hook that has "args". Only the root is filled in.
func (p *Paths) HookArgv(command string, args []string) []string {
	root := strings.NewReplacer("${BELAY_PROJECT_DIR}", p.Root, "${CLAUDE_PROJECT_DIR}", p.Root)
	argv := append([]string{command}, args...)
	for i, word := range argv {
		argv[i] = root.Replace(word)
	}
	return argv
}

// scripts lists the files that the programs of f name as things to run.
func (p *Paths) scripts(f File) []string { return p.scriptsRunBy(p.StartDir(f), programs(f)...) }

// keyScripts is scripts for the api_key_command of each model.
func (p *Paths) keyScripts(models []Model) (all []string) {
	for _, m := range models {
		if m.APIKeyCommand != "" {
			all = append(all, p.scriptsRunBy(p.BaseDir(m.Origin), program{Command: m.APIKeyCommand, hook: true})...)
		}
	}
	return all
}

func (p *Paths) scriptsRunBy(start string, programs ...program) []string {
	vars := map[string]string{"HOME": p.Home, "PWD": start, "BELAY_PROJECT_DIR": p.Root, "CLAUDE_PROJECT_DIR": p.Root}
	var all []string
	for _, prog := range programs {
		script, _ := p.parseProgram(prog, vars) // past the limits, nothing is named
		all = append(all, script.Files(start, p.Root, p.absolute)...)
	}
	return all
}

func (p *Paths) parseProgram(prog program, vars map[string]string) (shell.Script, error) {
	if prog.hook && prog.Args == nil {
		return shell.Parse(prog.Command, vars)
	} else if prog.hook {
		return shell.ParseArgv(p.HookArgv(prog.Command, prog.Args))
	}
	argv := append([]string{prog.Command}, prog.Args...)
	for i := range argv {
		argv[i] = Expand(argv[i], func(v Variable) string {
			if v.Name == "CLAUDE_PROJECT_DIR" || v.Name == "BELAY_PROJECT_DIR" {
				return p.Root
			}
			return cmp.Or(p.Getenv(v.Name), v.Fallback, vars[v.Name])
		})
	}
	return shell.ParseArgv(argv)
}
