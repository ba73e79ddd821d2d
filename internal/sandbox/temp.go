package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// makeTemp makes a session's temporary directory in parent, or with "" in the usual place.
func makeTemp(parent string) (string, error) {
	dir, err := os.MkdirTemp(parent, "belay-")
	if err != nil {
		return "", err
	}
	for _, name := range []string{"tmp", "shm"} {
		if err := os.Mkdir(filepath.Join(dir, name), 0o700); err != nil {
			return "", errors.Join(err, os.RemoveAll(dir))
		}
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// shelterTemp moves the temporary directory out of the writable grants. Inside
// one, a command could rename a secret's directory into it, and find the secret
// without its mask under /tmp.
func (s *Sandbox) shelterTemp() error {
	if !s.policy.Writable(s.temp) {
		return nil
	}
	s.dropEarly() // it was told to clean up the old place
	if err := os.RemoveAll(s.temp); err != nil {
		return err
	}
	for _, parent := range []string{"/tmp", "/var/tmp"} {
		if parent, err := filepath.EvalSymlinks(parent); err == nil && !s.policy.Writable(parent) {
			if dir, err := makeTemp(parent); err == nil {
				s.temp = dir
				return nil
			}
		}
	}
	return fmt.Errorf("commands can write %s, so the session's temporary files would not be safe there: "+
		"set TMPDIR to a directory outside the writable grants", filepath.Dir(s.temp))
}
