package guard

import (
	"fmt"
	"os"
	"path/filepath"

	"belay/internal/safefile"
)

func (g *Guard) writableGrant(path string) (string, error) {
	for _, grant := range g.p.Confined().Grants() {
		if grant.Write && grant.Path != path && safefile.Within(path, grant.Path) {
			return grant.Path, nil
		}
	}
	return "", fmt.Errorf("%s is not inside a writable directory", path)
}

// confine opens the writable grant around path. A link can still lead elsewhere inside it, so this is for
// making directories and giving their owner rights.
func (g *Guard) confine(path string) (root *os.Root, name string, err error) {
	grant, err := g.writableGrant(path)
	if err == nil {
		root, err = os.OpenRoot(grant)
	}
	return root, filepath.Join(".", path[len(grant):]), err
}

// beside opens the directory that holds path, which must lie in a writable grant with no link on the way.
func (g *Guard) beside(path string) (dir safefile.Dir, name string, err error) {
	grant, name, err := g.confine(path)
	if err != nil {
		return -1, "", err
	}
	defer grant.Close()
	parent := filepath.Dir(name)
	// A command that has made the directory read-only must not get to keep its file.
	if info, err := grant.Lstat(parent); err == nil && info.IsDir() && info.Mode().Perm()&0o700 != 0o700 {
		_ = grant.Chmod(parent, info.Mode().Perm()|0o700) // the next step reports a failure
	}
	dir, err = safefile.OpenDir(filepath.Dir(path))
	return dir, filepath.Base(path), err
}

// replaceOwn replaces a file of belay's in a directory that commands can fill but cannot move.
func replaceOwn(path, content string) error {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.RemoveAll(path) // the next step reports a failure
	}
	return safefile.WriteFile(path, []byte(content), 0o600)
}
