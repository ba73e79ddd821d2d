package policy

import (
	"slices"
	"strings"

	"belay/internal/safefile"
)

// WithTemp returns the policy with the session's temporary directory. If private, commands see hostDir/tmp as
// /tmp and hostDir/shm as /dev/shm. Otherwise hostDir/tmp is granted as it is and named by TMPDIR.
func (p *Policy) WithTemp(hostDir string, private bool) *Policy {
	return p.with(func(q *Policy) { q.temp, q.privateTemp = resolver{}.resolve(hostDir).path, private })
}

// Temp returns what WithTemp was given.
func (p *Policy) Temp() (hostDir string, private bool) { return p.temp, p.privateTemp }

// TempDir returns the temporary directory as a command sees it, or "" before WithTemp.
func (p *Policy) TempDir() string {
	switch {
	case p.temp == "":
		return ""
	case p.privateTemp && p.coversTemp("/tmp"):
		return "/dev/shm" // the host's /tmp covers the session's
	case p.privateTemp:
		return "/tmp"
	}
	return p.temp + "/tmp"
}

// HostPath turns a path as a command sees it into the path at which belay finds the same file.
func (p *Policy) HostPath(path string) string {
	if !p.inPrivateTemp(path) {
		return p.cachedPath(path)
	}
	return p.temp + strings.TrimPrefix(path, "/dev")
}

// inPrivateTemp reports whether commands find path in the session's own /tmp or /dev/shm. That is not so for
// /tmp/X when a grant or the home directory lies below it: commands see /tmp/X as read-only, so that a write
// to ../file or ~/file fails rather than vanishes.
func (p *Policy) inPrivateTemp(path string) bool {
	if !p.privateTemp || p.coversTemp(path) {
		return false
	}
	for _, temp := range []string{"/tmp", "/dev/shm"} {
		if rest, ok := strings.CutPrefix(path, temp+"/"); ok {
			first, _, _ := strings.Cut(rest, "/")
			top := temp + "/" + first
			return !safefile.Within(p.opts.Home, top) &&
				!slices.ContainsFunc(p.cachesInForce, func(c Cache) bool { return safefile.Within(c.Path, top) }) &&
				!slices.ContainsFunc(p.grants, func(g Grant) bool { return safefile.Within(g.Path, top) }) &&
				!slices.ContainsFunc(p.links, func(l Link) bool { return safefile.Within(l.Path, top) })
		}
	}
	return path == "/tmp" || path == "/dev/shm"
}

// coversTemp reports whether a grant puts the host's files at path in place of the session's. The root, /dev
// and /dev/shm are the sandbox's own even when they are granted.
func (p *Policy) coversTemp(path string) bool {
	return slices.ContainsFunc(p.grants, func(g Grant) bool { return safefile.Within(path, g.Path) && !safefile.Within("/dev/shm", g.Path) })
}
