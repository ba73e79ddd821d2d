package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/git"
)

// Paths are where belay runs and keeps its files, all absolute, with the
// environment that they came from.
type Paths struct {
	// Root is the checkout that holds Dir, or else Dir. Both are free of links.
	Dir, Root, Home, ConfigDir, DataDir string
	Env                                 []string

	checkout string // whose trust and approvals apply; see Options.Checkout
}

// Locate finds the paths. It reads no settings.
func Locate(o Options) (*Paths, error) {
	p := &Paths{Env: o.Env}
	return p, p.locate(o)
}

func (p *Paths) locate(o Options) error {
	dir, err := filepath.Abs(o.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return fmt.Errorf("cannot use the working directory: %w", err)
	}
	if home := p.Getenv("HOME"); filepath.IsAbs(home) {
		p.Home = filepath.Clean(home)
	}
	p.Dir, p.Root = dir, git.FindRoot(dir, p.Home)
	p.checkout = cmp.Or(o.Checkout, p.Root)
	if p.ConfigDir, err = p.ownDir("BELAY_CONFIG_DIR", "XDG_CONFIG_HOME", ".config"); err != nil {
		return err
	}
	p.DataDir, err = p.ownDir("BELAY_DATA_DIR", "XDG_DATA_HOME", ".local/share")
	return err
}

func (p *Paths) ownDir(own, xdg, underHome string) (string, error) {
	if dir := p.Getenv(own); dir != "" {
		return p.absolute(p.Dir, dir), nil
	}
	if dir := p.Getenv(xdg); filepath.IsAbs(dir) {
		return filepath.Join(dir, "belay"), nil
	}
	if p.Home == "" {
		return "", fmt.Errorf("HOME is not set to an absolute path; set it, or %s", own)
	}
	return filepath.Join(p.Home, underHome, "belay"), nil
}

// Getenv returns a variable of the environment that Load was given.
func (p *Paths) Getenv(name string) string {
	for _, pair := range slices.Backward(p.Env) {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value
		}
	}
	return ""
}

// BaseDir is where a rubric's relative path and an api_key_command start. The
// user's must not name a file of the repository.
func (p *Paths) BaseDir(origin Origin) string {
	if origin == Project {
		return p.Root
	}
	return p.ConfigDir
}

func (p *Paths) expandHome(path string) string {
	if p.Home != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
		return p.Home + path[1:]
	}
	return path
}

func (p *Paths) absolute(base, path string) string {
	if path = p.expandHome(path); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
