package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Options are everything that Load reads but files.
type Options struct {
	Dir   string   // the working directory; the process's if empty
	Env   []string // as from os.Environ
	Flags Flags
	// Checkout, if set, is the root whose trust and approvals apply in place
	// of Dir's own: that of the checkout from which a worktree was made.
	Checkout string
	// MCPFiles are further servers of the user's, such as those of their editor.
	MCPFiles []File
}

// A Config is the configuration in force.
type Config struct {
	Paths
	Settings
	Overrides
	Trust Trust

	// HookFiles and MCPFiles hold the user's file, then a trusted project's.
	HookFiles, MCPFiles []File
	// Protected lists what belay will run or obey outside the sandbox: the scripts
	// of programs, toolbox directories and the rubric.
	Protected []string
	Warnings  []string
	// ClaudeRules are the deny and ask rules in Claude Code's settings. Found lists those files.
	ClaudeRules []Rule
	Found       []Found

	sources   map[string][]string // by key: where its value came from
	keyVars   []string            // of every model, in force or not
	fileModel string              // default_model before --model
}

// Source says where the value of a dotted key came from.
func (c *Config) Source(key string) string {
	return cmp.Or(strings.Join(c.sources[key], ", "), "default")
}

func keyVarsOf(models []Model) []string {
	var names []string
	for _, m := range models {
		names = append(names, m.APIKeyEnv)
		for _, value := range m.Headers {
			names = append(names, variablesIn(value)...)
		}
	}
	return names
}

func (c *Config) providerKeyVars() []string {
	return slices.Concat(c.keyVars, keyVarsOf(c.Models), keyVarsOf(Providers()))
}

// KeyVars lists every variable that is known to hold a key or a token.
func (c *Config) KeyVars() []string {
	names := append(c.providerKeyVars(), c.GitHub.TokenEnv, "GH_TOKEN", "GITHUB_TOKEN")
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// HostEnv is the environment for a program that runs outside the sandbox on the
// user's behalf: Env without the model providers' keys.
func (c *Config) HostEnv() []string {
	keys := c.providerKeyVars()
	env := make([]string, 0, len(c.Env)) // never nil, which os/exec reads as "inherit"
	for _, pair := range c.Env {
		if name, _, _ := strings.Cut(pair, "="); !slices.Contains(keys, name) {
			env = append(env, pair)
		}
	}
	return env
}

// A File is a hooks or MCP file. Text is the very text that was hashed for
// trust, so it must not be read again. A project's commands start in Root.
type File struct {
	Path, Text string
	Project    bool
}

// At gives the path, and the line where the JSON key first stands.
func (f File) At(key string) string {
	for rest, found := f.Text, true; found; {
		// The same word may come earlier as a value, as "docker" does.
		if _, rest, found = strings.Cut(rest, `"`+key+`"`); found && strings.HasPrefix(strings.TrimLeft(rest, " \t\n"), ":") {
			return fmt.Sprintf("%s:%d", f.Path, 1+strings.Count(f.Text[:len(f.Text)-len(rest)], "\n"))
		}
	}
	return f.Path
}

// NetworkIsDefault reports whether no file or flag chose the network's mode.
func (c *Config) NetworkIsDefault() bool { return len(c.sources["sandbox.network"]) == 0 }
