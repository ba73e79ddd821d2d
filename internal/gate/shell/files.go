package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Files lists the files that s names as things to run, if it starts in the directory start of the
// checkout at root. resolve makes a path absolute. What those files run in turn is not followed.
func (s Script) Files(start, root string, resolve func(base, path string) string) (all []string) {
	for _, cmd := range s.Commands {
		dir := cmd.Dir
		if strings.Contains(dir, Hole) {
			dir = root
		}
		for _, c := range scriptsOf(&cmd) {
			// "$(git rev-parse --show-toplevel)/x" is the usual spelling of the root.
			if rest, ok := strings.CutPrefix(c.path, Hole+"/"); ok {
				c.path, c.sure = filepath.Join(root, rest), false
			}
			path := resolve(resolve(start, dir), c.path)
			if info, err := os.Stat(path); !strings.Contains(path, Hole) && (err == nil && info.Mode().IsRegular() || err != nil && c.sure) {
				all = append(all, path)
			}
		}
	}
	return all
}

// A candidate is a path that a command may run. If that is sure, it counts even
// while it is missing.
type candidate struct {
	path string
	sure bool
}

// scriptsOf leaves out mere arguments: a log that a hook appends to would end
// a project's trust, and a source file that it formats would become read-only.
func scriptsOf(c *Command) (all []candidate) {
	if len(c.Args) == 0 {
		return nil
	}
	program := c.Args[0].Text
	switch {
	case c.Module:
		module := strings.ReplaceAll(program, ".", "/")
		all = append(all, candidate{path: module + ".py"}, candidate{path: module + "/__main__.py"}, candidate{path: module + "/__init__.py"})
	case strings.Contains(program, "/"):
		all = append(all, candidate{program, true})
	case c.Parent >= 0 && filepath.Ext(program) != "": // uv run server.py
		all = append(all, candidate{path: program})
	}
	if c.File != "" {
		all = append(all, candidate{c.File, true})
	}
	options, operands := Options(c.Args[1:], "-f --file -jar -r --require --import")
	runner := slices.Contains([]string{"deno", "bun", "go", "java", "pwsh", "just", "make", "awk", "gawk", "sed", "jq", "node"}, c.Name())
	for _, o := range options {
		if runner && o.Value.Text != "" {
			all = append(all, candidate{path: o.Value.Text})
		}
	}
	runsOperands := slices.Contains([]string{"deno", "bun", "go", "java", "pwsh"}, c.Name())
	for _, operand := range operands {
		if ext := filepath.Ext(operand.Text); runsOperands || ext == ".sh" || ext == ".bash" {
			all = append(all, candidate{path: operand.Text})
		}
	}
	return all
}
