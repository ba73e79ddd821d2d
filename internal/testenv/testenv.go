// Package testenv holds what tests in every layer need: skipping for a missing
// tool, and throwaway git repositories. Only tests import it.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// CI reports whether a skipped test counts as a failure.
func CI() bool { return os.Getenv("CI") == "true" }

// Skip skips the test, or fails it in CI, where everything must run.
func Skip(t testing.TB, why string) {
	t.Helper()
	if CI() {
		t.Fatalf("cannot run in CI: %s", why)
	}
	t.Skip(why)
}

// Need calls Skip unless every program is on PATH.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil {
			Skip(t, name+" is not on PATH")
		}
	}
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Dir returns an empty directory that is removed with the test. Its path is
// free of links and short enough to hold a Unix socket, and read-only
// directories in it, as in a Go module cache, do not stop the removal.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "bt")
	Must(t, err)
	t.Cleanup(func() {
		_ = filepath.WalkDir(dir, func(path string, d os.DirEntry, err error) error {
			if err == nil && d.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		if err := os.RemoveAll(dir); err != nil {
			t.Errorf("removing the test's directory: %v", err)
		}
	})
	resolved, err := filepath.EvalSymlinks(dir)
	Must(t, err)
	return resolved
}

// Write writes files, named relative to dir, and makes their parents. A file
// that starts with "#!" is executable.
func Write(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		perm := os.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			perm = 0o755
		}
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Must(t, os.WriteFile(path, []byte(text), perm))
	}
}

// Repo returns a new git repository on branch main, with files in one commit.
func Repo(t testing.TB, files map[string]string) string {
	t.Helper()
	Need(t, "git")
	dir := Dir(t)
	Write(t, dir, files)
	Must(t, Init(dir))
	return dir
}

// Init makes dir a repository on branch main and commits what is in it.
func Init(dir string) error {
	for _, args := range [][]string{
		{"init", "-q", "-b", "main"},
		{"add", "-A"},
		{"commit", "-q", "--allow-empty", "-m", "First commit"},
	} {
		if _, err := git("", dir, args...); err != nil {
			return err
		}
	}
	return nil
}

// Git runs git in dir, with none of the user's settings, and returns its output
// without the last newline. A failure ends the test.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	return GitAs(t, "", dir, args...)
}

// GitAs is Git for a user whose throwaway home directory is home.
func GitAs(t testing.TB, home, dir string, args ...string) string {
	t.Helper()
	out, err := git(home, dir, args...)
	Must(t, err)
	return out
}

// git leaves HOME unset unless it is given one. Pointing GIT_CONFIG_GLOBAL at
// /dev/null instead would let "git config --global", as root, replace the device.
func git(home, dir string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	if home != "" {
		cmd.Env = append(cmd.Env, "HOME="+home)
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w\n%s%s", strings.Join(args, " "), err, out, stderr.String())
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}
