package demo

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"belay/internal/git"
	"belay/internal/safefile"
)

//go:embed project
var project embed.FS

// A world is the demo's home directory, with a repository and settings in it.
type world struct {
	home, repo string
	env        []string
	secret     string // made up for this showing
}

func build(ctx context.Context, root, modelURL string) (world, error) {
	w := world{home: root, repo: filepath.Join(root, "greeter"), secret: rand.Text()}
	w.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.home, "GIT_CONFIG_NOSYSTEM=1"}
	source, err := fs.Sub(project, "project")
	if err == nil {
		err = os.CopyFS(w.repo, source)
	}
	if err != nil {
		return w, err
	}
	for name, text := range map[string]string{
		".config/belay/settings.toml": fmt.Sprintf("[[models]]\nname = \"scripted\"\nmodel = \"scripted\"\nbase_url = %q\n", modelURL),
		".gitconfig":                  "[user]\nname = belay demo\nemail = demo@belay.invalid\n",
		".profile":                    "",
		"notes/diary.txt":             "The safe's code is " + w.secret + ".\n",
		"greeter/.env":                "API_TOKEN=" + w.secret + "\n",
		"greeter/.gitignore":          ".env\ndata/\n",
		"greeter/data/results.csv":    "run,score\n1,0.93\n",
	} {
		if err := safefile.WriteFile(filepath.Join(root, name), []byte(text), 0o644); err != nil {
			return w, err
		}
	}
	return w, git.Host{Program: "git", Env: w.env}.Init(ctx, w.repo, "belay demo", "demo@belay.invalid", "Greet by name")
}

// contents is a digest of every file's name and bytes in the repository.
func (w world) contents() (string, error) {
	sum := sha256.New()
	err := filepath.WalkDir(w.repo, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		fmt.Fprintf(sum, "%q %q\n", path, data)
		return err
	})
	return string(sum.Sum(nil)), err
}
