// Package learn is a course that is played inside the real agent, in a world of
// its own. Quests are checked against recorded events and files, never by a model.
//
// A Root is that world on disk. A Course is its packs and progress at one
// moment, and a Watch keeps a Course up to date beside a running session.
package learn

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"belay/internal/safefile"
)

// The places under the root. What the course must be able to trust lies in
// belay's data directory, which no grant opens to the model.
const (
	agentDir     = "agent"
	homeDir      = "home"
	sandboxDir   = "sandbox"
	dataDir      = "data"
	binaryFile   = "runtime/belay"
	settingsFile = agentDir + "/settings.toml"
	gitFile      = homeDir + "/.gitconfig"
	setupFile    = dataDir + "/course/setup.json"
	progressFile = dataDir + "/course/progress.jsonl"
	packsDir     = dataDir + "/course/packs"
)

// ErrNotSetUp says that there is no course yet.
var ErrNotSetUp = errors.New("the course is not set up; run `belay learn init`")

// A Root is the directory that holds a course. It need not exist yet.
type Root struct {
	// Dir is absolute and free of links.
	Dir string

	env       []string
	outerHome string
}

// Locate finds the root that env names, and checks that no link leads out of it.
func Locate(env []string) (*Root, error) {
	r := &Root{env: env}
	r.outerHome = cmp.Or(r.getenv("BELAY_OUTER_HOME"), r.getenv("HOME"))
	dir := cmp.Or(r.getenv("BELAY_LEARN_ROOT"), "~/.belay-learn")
	if rest, ok := strings.CutPrefix(dir, "~/"); ok {
		if !filepath.IsAbs(r.outerHome) {
			return nil, errors.New("HOME is not set, so the course has no place; set it, or BELAY_LEARN_ROOT")
		}
		dir = filepath.Join(r.outerHome, rest)
	}
	var err error
	if r.Dir, err = resolve(dir); err != nil {
		return nil, fmt.Errorf("the course's root: %w", err)
	}
	if home, err := resolve(r.outerHome); r.Dir == "/" || r.outerHome != "" && err == nil && safefile.Within(home, r.Dir) {
		return nil, fmt.Errorf("the course's root %s holds your home directory; point BELAY_LEARN_ROOT at a directory of its own", r.Dir)
	}
	for _, name := range []string{agentDir, homeDir, sandboxDir, dataDir, binaryFile, settingsFile, gitFile, setupFile, progressFile, packsDir} {
		if err := r.confine(name); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Root) getenv(name string) (value string) {
	for _, pair := range r.env {
		if v, ok := strings.CutPrefix(pair, name+"="); ok {
			value = v
		}
	}
	return value
}

func (r *Root) path(name string) string { return filepath.Join(r.Dir, name) }

// Settings is the path of the course's settings.toml.
func (r *Root) Settings() string { return r.path(settingsFile) }

// Exists reports whether Init has made this root.
func (r *Root) Exists() bool {
	_, data := os.Lstat(r.path(filepath.Dir(setupFile)))
	_, binary := os.Lstat(r.path(binaryFile))
	return data == nil || binary == nil
}

func (r *Root) confine(name string) error {
	target, err := resolve(r.path(name))
	if err != nil {
		return fmt.Errorf("%w; move it away and run `belay learn init`", err)
	}
	if !safefile.Within(target, r.Dir) {
		return fmt.Errorf("%s leads outside the course's root, to %s; remove the symlink and run `belay learn init`", r.path(name), target)
	}
	return nil
}

// resolve follows the links in as much of path as exists. A dangling link is an
// error, since writing to it would create its target.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	target, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		if err != nil {
			err = fmt.Errorf("%s cannot be used: %w", path, err)
		}
		return target, err
	}
	if _, err := os.Lstat(path); err == nil {
		return "", fmt.Errorf("%s is a symlink to nothing", path)
	}
	parent, err := resolve(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}
