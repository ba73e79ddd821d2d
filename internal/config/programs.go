package config

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// A program is a hook or an MCP server, read only so far as to show it and to
// find the scripts that it names.
type program struct {
	Command      string
	Args         []string
	URL          string
	Env, Headers map[string]any
	label        string
	shell        bool // Command is a line for the shell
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
				p.label, p.shell = event, true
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
		expandBraces(s, func(name string) string { given = append(given, "$"+name); return "" })
	}
	if slices.Sort(given); len(given) > 0 {
		text += "; is given " + strings.Join(slices.Compact(given), ", ")
	}
	return text
}

// scripts lists the files that the programs of f name as things to run.
func (c *Config) scripts(f File) []string {
	var all []string
	for _, p := range programs(f) {
		for _, word := range append(strings.Fields(p.Command), p.Args...) {
			if path := c.absolute(c.Root, word); isFile(path) && filepath.Ext(path) != "" {
				all = append(all, path)
			}
		}
	}
	return all
}
