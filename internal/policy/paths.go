package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/safefile"
)

func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return safefile.Within(path, dir) })
}

// outermost returns the paths that lie inside no other, sorted.
func outermost(paths []string) []string {
	var out []string
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if !safefile.WithinAny(path, out) {
			out = append(out, path)
		}
	}
	return out
}

// A place is where a path leads.
type place struct {
	path   string // free of links, as far as it exists
	exists bool
	mode   fs.FileMode
	via    []Link
}

// A resolver follows links and remembers each answer, since most grants share their first components.
type resolver map[string]place

func (r resolver) resolve(path string) place { return r.follow(filepath.Clean(path), 0) }

func (r resolver) follow(path string, depth int) place {
	const maxLinks = 40
	if !filepath.IsAbs(path) || depth > maxLinks {
		return place{path: path}
	}
	if path == "/" {
		return place{path: "/", exists: true, mode: fs.ModeDir}
	}
	if known, ok := r[path]; ok {
		return known
	}
	dir, name := filepath.Split(path)
	parent := r.follow(dir[:max(1, len(dir)-1)], depth)
	at := place{path: strings.TrimSuffix(parent.path, "/") + "/" + name, via: parent.via}
	if parent.exists {
		if info, err := os.Lstat(at.path); err == nil {
			at.exists, at.mode = true, info.Mode()
		}
	}
	if at.mode&fs.ModeSymlink != 0 {
		link := Link{Path: at.path}
		link.Target, _ = os.Readlink(at.path) // empty if it has just gone
		if link.Target == "" {
			at = place{path: at.path}
		} else {
			r[path] = place{path: at.path} // a link that leads back here leads nowhere
			at = r.follow(absolute(parent.path, link.Target), depth+1)
			at.via = slices.Concat(parent.via, []Link{link}, at.via)
		}
	}
	r[path] = at
	return at
}

func absolute(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}
