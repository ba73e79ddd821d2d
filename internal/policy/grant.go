package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/safefile"
)

// A Grant opens a file, or a directory with all below it. Path is absolute and free of links.
type Grant struct {
	Path   string
	Write  bool
	Socket bool // Path is a Unix socket that commands may connect to
	List   bool // only the names in Path may be read; see Policy.Carved
	Origin Origin
	Why    string // for a person to read; nothing decides by it
}

// An Origin says who asked for a grant.
type Origin uint8

// The origins of a grant.
const (
	FromBelay       Origin = iota // the system, toolchains, caches and temporary files
	FromCheckout                  // the working directory, the checkout around it and its git directories
	FromUser                      // a setting, a flag or an Access
	FromIntegration               // a tool's credentials
)

// A Link is a symbolic link outside every grant that leads to one, such as /bin, or that marks another
// worktree as present. A root that is built from the grants alone needs it too.
type Link struct{ Path, Target string }

// isOwn reports whether path is belay's own, and so closed to a grant. Its settings may be read.
func (p *Policy) isOwn(path string, write bool) bool {
	return safefile.Within(path, p.opts.DataDir) || write && safefile.Within(path, p.opts.ConfigDir)
}

// mergeGrants derives the grants in force from all that were asked for.
func (p *Policy) mergeGrants() {
	asked := p.mergeCaches()
	for _, g := range p.all {
		if p.opts.Mode == ReadOnly && !g.Socket {
			g.Write = false
		}
		asked = append(asked, g)
	}
	if p.temp != "" && !p.privateTemp {
		asked = append(asked, Grant{Path: p.TempDir(), Write: true, Why: "temporary files"})
	}
	slices.SortStableFunc(asked, func(a, b Grant) int { return strings.Compare(a.Path, b.Path) })
	p.grants = nil
	for _, g := range asked {
		if !g.Socket && p.granted(g.Path, g.Write) {
			continue
		}
		if last := len(p.grants) - 1; last >= 0 && p.grants[last].Path == g.Path {
			p.grants = p.grants[:last]
		}
		p.grants = append(p.grants, g)
	}
}

// Carved returns Grants for a kernel that cannot hide anything inside a granted directory: a read grant around
// a hidden path is replaced by the entries beside that path. A writable grant cannot be split, so it is an
// error if one holds belay's own directories.
func (p *Policy) Carved() ([]Grant, error) {
	var out []Grant
	hidden := p.Hidden()
	for _, g := range p.grants {
		if !g.Write {
			out = append(out, carve(g, hidden, p.ownDirs())...)
			continue
		}
		for _, own := range p.ownDirs() {
			if safefile.Within(own, g.Path) {
				return nil, fmt.Errorf("%s is inside the writable %s, and only the full sandbox tier can hide it there: "+
					"point BELAY_DATA_DIR and BELAY_CONFIG_DIR elsewhere", own, g.Path)
			}
		}
		out = append(out, g)
	}
	return out, nil
}

// carve splits g around the paths in without. Directories stay listable unless one of unlisted lies below.
func carve(g Grant, without, unlisted []string) []Grant {
	if slices.Contains(without, g.Path) {
		return nil
	}
	if !holdsAny(g.Path, without) {
		return []Grant{g}
	}
	var out []Grant
	if !holdsAny(g.Path, unlisted) {
		out = append(out, Grant{Path: g.Path, List: true, Why: g.Why})
	}
	entries, _ := os.ReadDir(g.Path) // what cannot be listed is not granted
	for _, e := range entries {
		if e.IsDir() || e.Type().IsRegular() {
			child := g
			child.Path = filepath.Join(g.Path, e.Name())
			out = append(out, carve(child, without, unlisted)...)
		}
	}
	return out
}
