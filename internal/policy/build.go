package policy

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/safefile"
	"belay/internal/secret"
)

// A builder fills a Policy from the file system.
type builder struct {
	*Policy
	fs       resolver
	private  []string // what no automatic grant may contain
	keys     []string // what no automatic grant may lie inside
	goEnv    []string // what `go env -w` has set
	noOffers bool     // belay adds no grant of its own

	searchPath []string // PATH, resolved on first use
}

func (b *builder) warn(format string, args ...any) {
	b.warnings = append(b.warnings, fmt.Sprintf(format, args...))
}

// Writable also counts the stored grants, which are added last: no other grant may follow a link that a command left in one.
func (b *builder) Writable(path string) bool {
	return b.Policy.Writable(path) ||
		slices.ContainsFunc(b.opts.Stored, func(a Access) bool { return a.Write && safefile.Within(path, a.Path) })
}

// userPath makes a path from the settings absolute.
func (p *Policy) userPath(base, path string) string {
	if rest, ok := strings.CutPrefix(path, "~"); ok && p.opts.Home != "" && (rest == "" || rest[0] == '/') {
		return filepath.Join(p.homeAsSpecified, rest)
	}
	return absolute(base, path)
}

// places resolves the working directory and the other directories of the options, and grants the first.
func (b *builder) places() error {
	o := &b.opts
	o.Home = cmp.Or(o.Home, lookup(o.Env, "HOME"))
	b.homeAsSpecified = o.Home
	given, err := filepath.Abs(o.Dir)
	if err != nil {
		return fmt.Errorf("find the working directory: %w", err)
	}
	dir := b.fs.resolve(given)
	if !dir.mode.IsDir() {
		return fmt.Errorf("the workspace %s is not a directory", given)
	}
	for _, path := range []*string{&o.Home, &o.DataDir, &o.ConfigDir} {
		if *path != "" {
			*path = b.fs.resolve(absolute(given, *path)).path
		}
	}
	o.Dir, b.root = dir.path, dir.path
	const advice = "change to a project's directory, or make one"
	switch {
	case o.Dir == "/":
		return fmt.Errorf("the workspace cannot be /, which would grant everything: %s", advice)
	case o.Dir == o.Home:
		return fmt.Errorf("the workspace cannot be the home directory %s, which would grant all your files: %s", o.Dir, advice)
	case safefile.Within(o.Home, o.Dir):
		return fmt.Errorf("the workspace %s holds the home directory, which would grant all your files: %s", o.Dir, advice)
	case safefile.WithinAny(o.Dir, b.ownDirs()) && !safefile.Within(filepath.Dir(o.Dir), filepath.Join(o.DataDir, "worktrees")):
		return fmt.Errorf("the workspace %s is inside belay's own data or settings: %s", o.Dir, advice)
	}
	b.add(dir, Grant{Write: true, Origin: FromCheckout, Why: "working directory"})
	b.searched = append(b.searched, o.Dir)
	// A shell's PWD keeps the name by which the user came here.
	if pwd := b.fs.resolve(lookup(o.Env, "PWD")); pwd.path == o.Dir {
		b.addLinks(pwd)
	}
	return nil
}

func (b *builder) add(at place, g Grant) {
	g.Path = at.path
	b.all = append(b.all, g)
	b.addLinks(at)
}

func (b *builder) addLinks(at place) {
	for _, l := range at.via {
		if !slices.Contains(b.links, l) {
			b.links = append(b.links, l)
		}
	}
}

// viaWritableLink reports whether a link on the way is writable, so that the model could have chosen where
// the path leads.
func (b *builder) viaWritableLink(at place) bool {
	return slices.ContainsFunc(at.via, func(l Link) bool { return b.Writable(l.Path) })
}

func (b *builder) userGrants() error {
	o := b.opts
	for _, set := range []struct {
		setting string
		paths   []string
		write   bool
	}{
		{"directories", o.Directories, true}, {"sandbox.writable", o.Writable, true},
		{"sandbox.read_only", o.ReadOnly, false}, {"--add-dir", o.AddDirs, false},
	} {
		for _, path := range set.paths {
			at := b.fs.resolve(b.userPath(o.Dir, path))
			typed := set.setting == "--add-dir"
			switch {
			case b.isOwn(at.path, set.write):
				return fmt.Errorf("%s names %s, which is belay's own and cannot be granted: remove the entry", set.setting, path)
			case !at.exists && typed:
				return fmt.Errorf("--add-dir %s: no such file or directory", path)
			case !at.exists:
				b.warn("%s names %s, which does not exist, so it is not granted: create it first", set.setting, path)
			case !typed && b.viaWritableLink(at) && !b.Writable(at.path):
				b.warn("%s names %s through a link that commands can change, so it is not granted: name %s itself", set.setting, path, at.path)
			default:
				b.addUserGrant(at, set.write, set.setting)
			}
		}
	}
	return nil
}

func (b *builder) addUserGrant(at place, write bool, why string) {
	b.add(at, Grant{Write: write, Socket: write && at.mode&fs.ModeSocket != 0, Origin: FromUser, Why: why})
	b.searched = append(b.searched, at.path)
}

// hide lists belay's own directories and the well-known places of credentials that lie inside a grant.
func (b *builder) hide() {
	b.hidden = append(b.hidden, slices.DeleteFunc(b.ownDirs(), func(dir string) bool { return !b.covered(dir) })...)
	fixed := b.locate(secret.FixedPaths + " " + secret.KeyDirs)
	hostKeys, _ := filepath.Glob("/etc/ssh/ssh_host_*_key") // the pattern is well formed
	for _, path := range hostKeys {
		fixed = append(fixed, b.fs.resolve(path))
	}
	for _, at := range fixed {
		// A user who grants a key directory, or something in it, means it. The search still finds the keys there.
		asked := at.mode.IsDir() && holdsAny(at.path, b.searched)
		if at.exists && !asked && b.covered(at.path) && !b.SecretNames().Allows(at.path) {
			b.hidden = append(b.hidden, at.path)
		}
	}
	b.hidden = outermost(b.hidden)
}
