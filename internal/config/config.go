// Package config turns flags, the environment, the user's settings and a
// project's settings into one value. A project is untrusted until its files are
// pinned, and until then it may only tighten.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/git"
	"belay/internal/text"
)

// maxFileBytes bounds a settings, hooks or MCP file.
const maxFileBytes = 256 << 10

// Flags are the command-line flags that override settings.
type Flags struct {
	Model, Profile, Sandbox, Network string
	// MaxCost is dollars, and MaxTime a duration.
	Effort, MaxCost, MaxTime     string
	AddDirs, AllowHosts, Toolbox []string
	Trust, UnsafeCells           bool
}

// Options are everything that Load reads but files.
type Options struct {
	Dir   string   // the working directory; the process's if empty
	Env   []string // as from os.Environ
	Flags Flags
	// Checkout, if set, is the root whose pin and stored approvals apply in place
	// of Dir's own: that of the checkout from which a worktree was made.
	Checkout string
}

// A File is a hooks or MCP file. Text is the very text that a pin was checked
// against, so it must not be read again. A project's commands start in Root.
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

// A Config is the effective configuration. Its paths are absolute.
type Config struct {
	Settings

	// Root is the checkout that holds Dir, or else Dir. Both are free of links.
	Dir, Root, Home, ConfigDir, DataDir string
	Env                                 []string

	// Policy is "read-only", "workspace-write" or "danger-full-access".
	Policy           string
	AddDirs, Toolbox []string
	JudgeBypass      bool
	// Effort is from --effort, for the session's model.
	Effort string

	// Trusted says that the project's files are in force. Untrusted names what
	// they ask for and did not get, and TrustNotice, one of Warnings, says so.
	Trusted     bool
	Untrusted   []string
	TrustNotice string

	// HookFiles and MCPFiles hold the user's file, then a trusted project's.
	HookFiles, MCPFiles []File
	// Protected lists what belay will run or obey outside the sandbox: scripts
	// that hooks and MCP servers name, toolbox directories and the rubric.
	Protected []string
	Warnings  []string

	checkout  string
	project   project
	sources   map[string][]string // by key: where its value came from
	keyVars   []string            // of every model, in force or not
	fileModel string              // default_model before --model
}

// Load reads the configuration. Any error is the user's to mend, and says how.
func Load(o Options) (*Config, error) {
	c := &Config{Settings: Defaults(), Env: o.Env, sources: map[string][]string{}}
	if err := c.locate(o); err != nil {
		return nil, err
	}
	user, _, err := c.readSettings(filepath.Join(c.ConfigDir, "settings.toml"), User)
	if err != nil {
		return nil, err
	}
	if c.HookFiles, err = readFile(filepath.Join(c.ConfigDir, "hooks.json"), false); err != nil {
		return nil, err
	}
	c.MCPFiles = c.readOptional(filepath.Join(c.ConfigDir, "mcp.json"), false)
	if err := c.readProject(); err != nil {
		return nil, err
	}
	if err := c.layer(user, o.Flags); err != nil {
		return nil, err
	}
	if err := c.override(o.Flags); err != nil {
		return nil, err
	}
	if len(c.Models) > 0 {
		if _, err := c.Model(""); err != nil {
			return nil, fmt.Errorf("%s: %w", c.Source("default_model"), err)
		}
	}
	c.protect()
	return c, nil
}

// Getenv returns a variable of the environment that Load was given.
func (c *Config) Getenv(name string) string {
	for _, pair := range slices.Backward(c.Env) {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value
		}
	}
	return ""
}

// Locate returns a Config with only its directories and environment filled in,
// for commands that must work while the settings are broken.
func Locate(o Options) (*Config, error) {
	c := &Config{Env: o.Env}
	return c, c.locate(o)
}

func (c *Config) locate(o Options) error {
	dir, err := filepath.Abs(o.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return fmt.Errorf("cannot use the working directory: %w", err)
	}
	if home := c.Getenv("HOME"); filepath.IsAbs(home) {
		c.Home = filepath.Clean(home)
	}
	c.Dir, c.Root = dir, git.FindRoot(dir, c.Home)
	c.checkout = cmp.Or(o.Checkout, c.Root)
	if c.ConfigDir, err = c.ownDir("BELAY_CONFIG_DIR", "XDG_CONFIG_HOME", ".config"); err != nil {
		return err
	}
	c.DataDir, err = c.ownDir("BELAY_DATA_DIR", "XDG_DATA_HOME", ".local/share")
	return err
}

func (c *Config) ownDir(own, xdg, underHome string) (string, error) {
	if dir := c.Getenv(own); dir != "" {
		return c.absolute(c.Dir, dir), nil
	}
	if dir := c.Getenv(xdg); filepath.IsAbs(dir) {
		return filepath.Join(dir, "belay"), nil
	}
	if c.Home == "" {
		return "", fmt.Errorf("HOME is not set to an absolute path; set it, or %s", own)
	}
	return filepath.Join(c.Home, underHome, "belay"), nil
}

func (c *Config) expandHome(path string) string {
	if c.Home != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
		return c.Home + path[1:]
	}
	return path
}

func (c *Config) absolute(base, path string) string {
	if path = c.expandHome(path); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

// readFile returns the file at path, or nothing if it is missing or blank.
func readFile(path string, project bool) ([]File, error) {
	text, err := text.Read(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) || err == nil && strings.TrimSpace(text) == "" {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return []File{{path, text, project}}, nil
}

// readOptional is readFile for a file whose loss takes no protection away.
func (c *Config) readOptional(path string, project bool) []File {
	files, err := readFile(path, project)
	if err != nil {
		c.warnf("%v; it is skipped", err)
	}
	return files
}

func (c *Config) readSettings(path string, origin Origin) (*document, []File, error) {
	files, err := readFile(path, origin == Project)
	if len(files) == 0 {
		return &document{path: path, origin: origin}, nil, err
	}
	d, err := parseDocument(path, files[0].Text, origin)
	if err != nil {
		return nil, nil, err
	}
	c.Warnings = append(c.Warnings, d.warnings...)
	return d, files, nil
}

func (c *Config) warnf(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

func (c *Config) protect() {
	for _, f := range slices.Concat(c.HookFiles, c.MCPFiles) {
		c.Protected = append(c.Protected, c.scripts(f)...)
	}
	c.Protected = append(c.Protected, c.keyScripts(c.Models)...)
	if rubric := c.Tools.Bash.Judge.RubricFile; rubric != "" {
		c.Protected = append(c.Protected, rubric)
	}
	for _, dir := range c.Toolbox {
		if filepath.Dir(dir) != c.ConfigDir {
			c.Protected = append(c.Protected, dir)
		}
		entries, _ := os.ReadDir(dir) // the toolbox reports a directory that it cannot read
		for _, entry := range entries {
			if entry.Type()&fs.ModeSymlink == 0 {
				continue
			}
			if target, err := filepath.EvalSymlinks(filepath.Join(dir, entry.Name())); err == nil && isFile(target) {
				c.Protected = append(c.Protected, target)
			}
		}
	}
	slices.Sort(c.Protected)
	c.Protected = slices.Compact(c.Protected)
}
