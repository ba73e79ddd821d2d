package pack

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/text"
)

const (
	maxFileBytes = 256 << 10
	maxFiles     = 1000
	maxEntries   = 20000
)

// Files holds decoded text by slash-separated name.
type Files map[string]string

// Hash changes when any name or text does.
func (f Files) Hash() string {
	h := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(h, "%q %d\n%s", name, len(f[name]), f[name])
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}

// Load reads and validates the pack in dir. No link may lead out of dir.
func Load(dir string) (*Pack, error) {
	if filepath.Base(dir) == Manifest {
		dir = filepath.Dir(dir)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("%w; give the directory that holds %s", err, Manifest)
	}
	defer root.Close()
	return LoadFS(dir, root.FS())
}

// LoadFS is Load for any file system. name stands for the pack until its id is known.
func LoadFS(name string, fsys fs.FS) (*Pack, error) {
	files := Files{}
	add := func(file, as string) (err error) {
		if files[as], err = read(fsys, file); err != nil {
			return fmt.Errorf("pack %s: %s: %w", name, file, err)
		}
		return nil
	}
	manifest := Manifest
	if _, err := fs.Stat(fsys, "pack.yaml"); err == nil {
		manifest = "pack.yaml"
	}
	if _, err := fs.Stat(fsys, Manifest); err == nil {
		manifest = Manifest
	}
	if err := add(manifest, Manifest); err != nil {
		return nil, err
	}
	entries := 0
	err := fs.WalkDir(fsys, ".", func(file string, d fs.DirEntry, err error) error {
		switch entries++; {
		case err != nil:
			return fmt.Errorf("pack %s: %w", name, err)
		case entries > maxEntries || len(files) > maxFiles:
			return fmt.Errorf("pack %s: it has more than %d Markdown files or %d entries; give it a directory of its own", name, maxFiles, maxEntries)
		case file != "." && strings.HasPrefix(d.Name(), "."):
			if d.IsDir() {
				return fs.SkipDir
			}
		case !d.IsDir() && strings.EqualFold(path.Ext(file), ".md"):
			return add(file, file)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return Parse(name, files)
}

func read(fsys fs.FS, name string) (string, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		if link, _ := fs.Lstat(fsys, name); link != nil && link.Mode()&fs.ModeSymlink != 0 {
			return "", errors.New("it is a symlink that does not lead to a file inside the pack; put a copy in its place")
		}
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return "", fmt.Errorf("it must be a regular file of at most %d KiB", maxFileBytes>>10)
	}
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return "", err
	}
	return text.Decode(data)
}
