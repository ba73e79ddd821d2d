package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"belay/internal/policy"
)

// makeTemp makes a session's temporary directory outside the writable grants. Inside
// one, a command could rename a secret's directory into it, and find the secret
// without its mask under /tmp.
func makeTemp(p *policy.Policy) (string, error) {
	for i, parent := range []string{os.TempDir(), "/tmp", "/var/tmp"} {
		parent, err := filepath.Abs(parent)
		if err == nil {
			parent, err = filepath.EvalSymlinks(parent)
		}
		if err == nil && p.Writable(parent) {
			continue
		}
		if err == nil {
			parent, err = makeTempIn(parent)
		}
		if err == nil {
			return parent, nil
		} else if i == 0 {
			return "", fmt.Errorf("make the session's temporary directory (set TMPDIR to a writable one): %w", err)
		}
	}
	return "", fmt.Errorf("commands can write %s, so the session's temporary files would not be safe there: "+
		"set TMPDIR to a directory outside the writable grants", os.TempDir())
}

func makeTempIn(parent string) (string, error) {
	dir, err := os.MkdirTemp(parent, "belay-")
	if err != nil {
		return "", err
	}
	for _, name := range []string{"tmp", "shm"} {
		if err := os.Mkdir(filepath.Join(dir, name), 0o700); err != nil {
			return "", errors.Join(err, os.RemoveAll(dir))
		}
	}
	return dir, nil
}
