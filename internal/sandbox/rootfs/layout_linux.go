package rootfs

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"belay/internal/safefile"
)

// A role is why something is mounted in the root. At one path, the later covers
// the earlier.
type role int

const (
	private  role = iota // the session's own /tmp or /dev/shm
	cached               // one of the commands' own caches
	skeleton             // an empty, read-only directory that holds grants
	granted
	hidden
)

type entry struct {
	role         role
	path, source string
	write, warm  bool
}

// A layout is the mounts of a root, each after those that hold it.
type layout []entry

// holder returns the innermost mount that holds path.
func (l layout) holder(path string) (entry, bool) {
	for _, e := range slices.Backward(l) {
		if safefile.Within(path, e.path) {
			return e, true
		}
	}
	return entry{}, false
}

// layOut picks the fewest mounts that give spec's rights, since a rename across two
// mounts fails.
func layOut(spec Spec) layout {
	wanted := []entry{
		{role: private, path: "/tmp", source: spec.Temp + "/tmp", write: true},
		{role: private, path: "/dev/shm", source: spec.Temp + "/shm", write: true},
	}
	// A warm cache is left out: the host's directories in it cannot be renamed.
	own := []string{"/tmp/", "/dev/shm/"}
	for _, c := range spec.Caches {
		wanted = append(wanted, entry{role: cached, path: c.Path, source: c.Source, write: c.Write, warm: c.Warm})
		wanted = append(wanted, skeletonFor(c.Path, own[:2])...)
		if !c.Warm {
			own = append(own, c.Path+"/")
		}
	}
	for _, g := range spec.Grants {
		if slices.ContainsFunc(spec.Caches, func(c Cache) bool { return c.Path == g.Path }) {
			continue
		}
		for _, path := range hostPaths(g.Path) {
			wanted = append(wanted, entry{role: granted, path: path, source: path, write: g.Write})
			wanted = append(wanted, skeletonFor(path, own)...)
		}
	}
	wanted = append(wanted, skeletonFor(spec.Home+"/", own)...)
	for _, link := range spec.Links {
		wanted = append(wanted, skeletonFor(link.Path, own)...)
	}
	for _, path := range spec.Hidden {
		if _, err := os.Lstat(path); err == nil {
			wanted = append(wanted, entry{role: hidden, path: path, source: path})
		}
	}
	slices.SortStableFunc(wanted, func(a, b entry) int {
		return cmp.Or(cmp.Compare(len(a.path), len(b.path)), cmp.Compare(a.role, b.role))
	})

	var l layout
	for _, e := range wanted {
		outer, held := l.holder(e.path)
		shown := held && outer.role == granted
		switch {
		case e.role == granted && shown && (outer.write || !e.write):
		case e.role == hidden && !shown && !outer.warm:
		case e.role == skeleton && outer.role != private && (outer.role != cached || outer.warm):
		default:
			l = append(l, e)
		}
	}
	return l
}

// hostPaths returns what to mount for a grant. The root, /proc and /dev are the
// sandbox's own.
func hostPaths(path string) []string {
	if path == "/" {
		var paths []string
		top, _ := os.ReadDir("/")
		for _, e := range top {
			if e.IsDir() && e.Name() != "tmp" {
				paths = append(paths, hostPaths("/"+e.Name())...)
			}
		}
		return paths
	}
	own := append(Devices(), "/dev", "/dev/shm", "/dev/ptmx")
	if safefile.Within(path, "/proc") || safefile.Within(path, "/dev/pts") || slices.Contains(own, path) {
		return nil
	}
	if _, err := os.Lstat(path); err != nil {
		return nil
	}
	return []string{path}
}

// skeletonFor returns the skeleton for a path deep in one of the commands' own directories. Without it a
// command could rename the path's parents, and a write beside the path would seem
// to work while it went to that directory.
func skeletonFor(path string, own []string) (skeletons []entry) {
	for _, dir := range own {
		if rest, ok := strings.CutPrefix(path, dir); ok {
			if top, _, deep := strings.Cut(rest, "/"); deep {
				skeletons = append(skeletons, entry{role: skeleton, path: dir + top})
			}
		}
	}
	return skeletons
}
