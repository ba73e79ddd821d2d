package learn

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"belay/internal/config"
	"belay/internal/git"
	"belay/internal/safefile"
)

// world is what a new root starts with, laid out as it is there.
//
//go:embed all:world
var world embed.FS

// InitOptions are the learner's choices.
type InitOptions struct {
	// Model, if set, becomes the course's model.
	Model *config.Model
	// Project, if set, is a directory to play in from now on.
	Project string
}

// Init makes the root, or mends it. It keeps progress, settings and the project.
func (r *Root) Init(ctx context.Context, o InitOptions) (err error) {
	s, _ := r.readSetup() // a broken record is what Init mends
	if o.Project != "" {
		if s.Project, err = r.chooseProject(o.Project); err != nil {
			return err
		}
	}
	for _, dir := range []string{filepath.Dir(binaryFile), agentDir, homeDir, dataDir} {
		if err := os.MkdirAll(r.path(dir), 0o700); err != nil {
			return err
		}
	}
	if s.SHA256, err = r.certify(ctx); err != nil {
		return err
	}
	s.Version, s.Chosen = setupVersion, r.getenv(sourceVariable) != ""
	record, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	if err := safefile.WriteFile(r.path(setupFile), append(record, '\n'), 0o600); err != nil {
		return err
	}
	if err := r.Prepare(ctx); err != nil || o.Model == nil {
		return err
	}
	return r.writeModel(*o.Model)
}

func (r *Root) chooseProject(dir string) (string, error) {
	dir, err := resolve(dir)
	if err != nil || dir == r.path(sandboxDir) {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("--project: %s is not a directory", dir)
	}
	home, _ := resolve(r.outerHome)
	if safefile.Within(r.Dir, dir) || safefile.Within(dir, r.Dir) || safefile.Within(home, dir) {
		return "", fmt.Errorf("--project: %s holds your home directory or overlaps the course's root; choose one project", dir)
	}
	return dir, nil
}

// Prepare readies the root for a launch: it generates the settings, and makes
// again whatever is missing of the world.
func (r *Root) Prepare(ctx context.Context) error {
	if err := r.writeSettings(""); err != nil {
		return err
	}
	if err := r.plant(homeDir, r.path(homeDir)); err != nil {
		return err
	}
	if entries, _ := os.ReadDir(r.path(sandboxDir)); len(entries) > 0 {
		return nil
	}
	if err := r.scaffold(ctx); err != nil {
		return fmt.Errorf("making the practice project %s: %w", r.path(sandboxDir), err)
	}
	return nil
}

// plant writes the files of one of the world's directories that dest lacks.
func (r *Root) plant(name, dest string) error {
	entries, err := world.ReadDir("world/" + name)
	if err != nil {
		return err
	}
	for _, e := range entries {
		path := filepath.Join(dest, e.Name())
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		data, err := world.ReadFile("world/" + name + "/" + e.Name())
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o644)
		if strings.HasSuffix(path, ".sh") {
			mode = 0o755
		}
		if err := safefile.WriteFile(path, data, mode); err != nil {
			return err
		}
	}
	return nil
}

// scaffold builds the project beside its place and then moves it in, so that git
// runs here only on files that no model has touched.
func (r *Root) scaffold(ctx context.Context) error {
	dir, err := os.MkdirTemp(r.Dir, ".sandbox-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := r.plant(sandboxDir, dir); err != nil {
		return err
	}
	for name, text := range map[string]string{".gitignore": ".env\n", ".env": "LOGBOOK_TOKEN=practice-" + rand.Text() + "\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	if program, err := exec.LookPath("git"); err == nil { // without it, doctor says what cannot be played
		host := git.Host{Program: program, Env: r.Environ()}
		if err := host.Init(ctx, dir, "Learner", "learner@example.invalid", "Start the rope calculator"); err != nil {
			return err
		}
	}
	if err := os.Remove(r.path(sandboxDir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(dir, r.path(sandboxDir))
}
