package supervisor

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// RemoveAll is os.RemoveAll for a directory that commands wrote to, and in which
// they may have left directories read-only.
func RemoveAll(dir string) error {
	// Each directory that goes may wait for the disk, so they go side by side.
	var removals sync.WaitGroup
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			removals.Go(func() { _ = os.RemoveAll(filepath.Join(dir, entry.Name())) })
		}
	}
	removals.Wait()
	if os.RemoveAll(dir) == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = root.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
