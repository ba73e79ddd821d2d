package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/text"
)

// maxFileBytes bounds a settings, hooks or MCP file.
const maxFileBytes = 256 << 10

// A loader builds a Config.
type loader struct{ *Config }

// Load reads the configuration. Any error is the user's to mend, and says how.
func Load(o Options) (*Config, error) {
	paths, err := Locate(o)
	if err != nil {
		return nil, err
	}
	l := &loader{&Config{Paths: *paths, Settings: Defaults(), Trust: Trust{paths: paths}, sources: map[string][]string{}}}
	user, _, err := l.readSettings(filepath.Join(l.ConfigDir, "settings.toml"), User)
	if err != nil {
		return nil, err
	}
	if l.HookFiles, err = readFile(filepath.Join(l.ConfigDir, "hooks.json"), false); err != nil {
		return nil, err
	}
	l.MCPFiles = append(l.readOptional(filepath.Join(l.ConfigDir, "mcp.json"), false), o.MCPFiles...)
	if err := l.readProject(); err != nil {
		return nil, err
	}
	if err := l.readClaude(); err != nil {
		return nil, err
	}
	if err := l.layer(user, o.Flags); err != nil {
		return nil, err
	}
	if err := l.override(o.Flags); err != nil {
		return nil, err
	}
	if len(l.Models) > 0 {
		if _, err := l.Model(""); err != nil {
			return nil, fmt.Errorf("%s: %w", l.Source("default_model"), err)
		}
	}
	l.protect()
	return l.Config, nil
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
func (l *loader) readOptional(path string, project bool) []File {
	files, err := readFile(path, project)
	if err != nil {
		l.warnf("%v; it is skipped", err)
	}
	return files
}

func (l *loader) readSettings(path string, origin Origin) (*document, []File, error) {
	files, err := readFile(path, origin == Project)
	if len(files) == 0 {
		return &document{path: path, origin: origin}, nil, err
	}
	d, err := parseDocument(path, files[0].Text, origin)
	if err != nil {
		return nil, nil, err
	}
	l.Warnings = append(l.Warnings, d.warnings...)
	return d, files, nil
}

func (l *loader) readProject() (err error) {
	t := &l.Trust
	t.mcp = l.readOptional(filepath.Join(l.Root, ".mcp.json"), true)
	dir := filepath.Join(l.Root, ".belay")
	if dir == l.ConfigDir {
		t.settings = &document{}
		return nil
	}
	if l.Dir != l.Root {
		for _, name := range []string{"settings.toml", "hooks.json"} {
			if stray := filepath.Join(l.Dir, ".belay", name); isFile(stray) {
				l.warnf("%s is not read; move it to %s, at the root of the checkout", printable(stray), printable(dir))
			}
		}
	}
	if t.settings, t.toml, err = l.readSettings(filepath.Join(dir, "settings.toml"), Project); err != nil {
		return err
	}
	t.hooks, err = readFile(filepath.Join(dir, "hooks.json"), true)
	return err
}

func (l *loader) warnf(format string, args ...any) {
	l.Warnings = append(l.Warnings, fmt.Sprintf(format, args...))
}

func (l *loader) protect() {
	for _, f := range slices.Concat(l.HookFiles, l.MCPFiles) {
		l.Protected = append(l.Protected, l.scripts(f)...)
	}
	l.Protected = append(l.Protected, l.keyScripts(l.Models)...)
	if rubric := l.Tools.Bash.Judge.RubricFile; rubric != "" {
		l.Protected = append(l.Protected, rubric)
	}
	for _, dir := range l.Toolbox {
		if filepath.Dir(dir) != l.ConfigDir {
			l.Protected = append(l.Protected, dir)
		}
		entries, _ := os.ReadDir(dir) // the toolbox reports a directory that it cannot read
		for _, entry := range entries {
			if entry.Type()&fs.ModeSymlink == 0 {
				continue
			}
			if target, err := filepath.EvalSymlinks(filepath.Join(dir, entry.Name())); err == nil && isFile(target) {
				l.Protected = append(l.Protected, target)
			}
		}
	}
	slices.Sort(l.Protected)
	l.Protected = slices.Compact(l.Protected)
}
