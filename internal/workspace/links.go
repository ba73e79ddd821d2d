package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"belay/internal/policy"
)

// maxLinkSearch bounds the files that are looked at to find a file's other names.
const maxLinkSearch = 200_000

// HardLinks lists the other names of the file, if the model may write every one.
// A change then reaches them all, and they stay one file.
func (p Path) HardLinks() []string { return slices.Clone(p.hardLinks) }

func linkCount(info fs.FileInfo) int {
	if st, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(st.Nlink)
	}
	return 1
}

// otherNames returns the hard links of the file at path, or none unless it finds all.
// It does not look in package caches, whose files other projects share.
func (w *Workspace) otherNames(path string) (names []string) {
	file, err := os.Lstat(w.policy().HostPath(path))
	if err != nil || !file.Mode().IsRegular() || linkCount(file) < 2 {
		return nil
	}
	roots := []string{filepath.Dir(path), w.policy().Root()}
	for _, g := range w.policy().Grants() {
		if g.Write && g.Origin != policy.FromBelay {
			roots = append(roots, g.Path)
		}
	}
	left := maxLinkSearch
	for _, root := range roots {
		host := w.policy().HostPath(root)
		_ = filepath.WalkDir(host, func(at string, entry fs.DirEntry, err error) error {
			name := root + at[len(host):]
			switch left--; {
			case left < 0 || len(names)+1 == linkCount(file):
				return fs.SkipAll
			case err != nil || entry.IsDir() && entry.Name() == ".git":
				return fs.SkipDir
			case !entry.Type().IsRegular() || name == path || slices.Contains(names, name):
				return nil
			}
			if info, err := entry.Info(); err == nil && os.SameFile(info, file) && w.checkWrite(Path{real: name, names: []string{name}}, name) == nil {
				names = append(names, name)
			}
			return nil
		})
	}
	if len(names)+1 != linkCount(file) {
		return nil
	}
	return names
}

// withHardLinks adds, behind each change, the same change for the file's other names.
func withHardLinks(changes []Change) (all []Change) {
	for _, c := range changes {
		all = append(all, c)
		for _, name := range c.Path.hardLinks {
			if !c.Delete {
				all = append(all, Change{Path: Path{real: name, names: []string{name}}, Before: c.Before, Data: c.Data, sameAsLast: true})
			}
		}
	}
	return all
}
