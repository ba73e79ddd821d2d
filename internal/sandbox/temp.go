package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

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

// ReachesTemp reports whether commands reach path in the host's /tmp or /dev/shm. In the
// basic tier they reach the entries that the session made, and can make new ones.
func (s *Sandbox) ReachesTemp(path string) bool {
	top := s.sharedTempEntry(path)
	return top != "" && s.broker.ReachesTemp(top)
}

// AdoptTemp lets commands reach what belay has just written at path, for which ReachesTemp held.
func (s *Sandbox) AdoptTemp(path string) {
	if top := s.sharedTempEntry(path); top != "" {
		s.broker.AdoptTemp(top)
	}
}

// sharedTempEntry returns the entry of the host's temporary directories that path is in, or "".
func (s *Sandbox) sharedTempEntry(path string) string {
	for _, dir := range []string{"/tmp/", "/dev/shm/"} {
		if rest, ok := strings.CutPrefix(path, dir); ok && rest != "" && s.HasBroker() && !s.backend.abilities().privateTemp {
			name, _, _ := strings.Cut(rest, "/")
			return dir + name
		}
	}
	return ""
}
