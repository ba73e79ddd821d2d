package policy

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"belay/internal/safefile"
	"belay/internal/secret"
)

// A builder fills a Policy from the file system.
type builder struct {
	*Policy
	fs      resolver
	private []string // what no automatic grant may contain
	keys    []string // what no automatic grant may lie inside
	goEnv   []string

	searchPath []string // PATH, resolved on first use
}

func (b *builder) warn(format string, args ...any) {
	b.warnings = append(b.warnings, fmt.Sprintf(format, args...))
}

// userPath makes a path from the settings absolute.
func (p *Policy) userPath(base, path string) string {
	if rest, ok := strings.CutPrefix(path, "~"); ok && p.opts.Home != "" && (rest == "" || rest[0] == '/') {
		return filepath.Join(p.homeAsSpecified, rest)
	}
	return absolute(base, path)
}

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
	b.add(dir, Grant{Write: true, Why: "working directory"})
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

// steered reports whether the model could have chosen where the path leads, by planting a link in an earlier
// session.
func (b *builder) steered(at place) bool {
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
			case safefile.Within(at.path, o.DataDir), set.write && safefile.Within(at.path, o.ConfigDir):
				return fmt.Errorf("%s names %s, which is belay's own and cannot be granted: remove the entry", set.setting, path)
			case !at.exists && typed:
				return fmt.Errorf("--add-dir %s: no such file or directory", path)
			case !at.exists:
				b.warn("%s names %s, which does not exist, so it is not granted: create it first", set.setting, path)
			case !typed && b.steered(at) && !b.Writable(at.path):
				b.warn("%s names %s through a link that commands can change, so it is not granted: name %s itself", set.setting, path, at.path)
			default:
				b.add(at, Grant{Write: set.write, Socket: set.write && at.mode&fs.ModeSocket != 0, Why: set.setting})
				b.searched = append(b.searched, at.path)
			}
		}
	}
	return nil
}

// expand turns a pattern of the tables into a path, or "" if its variable is not set.
func (b *builder) expand(pattern string) string {
	if strings.HasPrefix(pattern, "$") {
		name, rest, _ := strings.Cut(pattern[1:], "/")
		value := cmp.Or(lookup(b.opts.Env, name), lookup(b.goEnv, name))
		if name == "GOPATH" || name == "KUBECONFIG" {
			value, _, _ = strings.Cut(value, ":")
		}
		if value = strings.TrimPrefix(value, "unix://"); value == "" {
			value = b.expand(defaultDir(name))
		}
		if !filepath.IsAbs(value) {
			return ""
		}
		return filepath.Join(value, rest)
	}
	if strings.HasPrefix(pattern, "~/") {
		if b.opts.Home == "" {
			return ""
		}
		return filepath.Join(b.homeAsSpecified, pattern[1:])
	}
	return pattern
}

func (b *builder) locate(patterns string) []place {
	var out []place
	for pattern := range strings.FieldsSeq(patterns) {
		if path := b.expand(pattern); path != "" {
			out = append(out, b.fs.resolve(path))
		}
	}
	return out
}

// offer grants what belay found by itself, unless that would open more than a tool needs.
func (b *builder) offer(at place, g Grant) bool {
	if !at.exists && !g.Create || at.exists && !at.mode.IsDir() && !at.mode.IsRegular() ||
		b.steered(at) || holdsAny(at.path, b.private) || safefile.WithinAny(at.path, b.keys) {
		return false
	}
	if b.SecretKind(at.path) == secret.Always && !at.mode.IsDir() {
		return false
	}
	g.Create = !at.exists
	b.add(at, g)
	return true
}

func (b *builder) builtIn() {
	b.private, b.keys = append(b.ownDirs(), b.opts.Home), append(b.ownDirs(), "/proc", "/dev")
	for _, at := range b.locate(sharedDirs) {
		b.private = append(b.private, at.path)
	}
	for _, at := range b.locate(keyDirs) {
		b.private, b.keys = append(b.private, at.path), append(b.keys, at.path)
	}
	if data, err := safefile.ReadHeadFollow(b.expand("$GOENV"), 1<<16); err == nil && !b.Writable(b.fs.resolve(b.expand("$GOENV")).path) {
		b.goEnv = slices.DeleteFunc(strings.Split(string(data), "\n"), func(s string) bool { return !strings.HasPrefix(s, "GO") })
	}
	for _, at := range b.locate(systemDirs) {
		if at.exists && !b.steered(at) {
			b.addLinks(at)
			// Some systems keep home directories under /usr or /opt.
			home := slices.DeleteFunc([]string{b.opts.Home}, func(dir string) bool { return dir == "/" || dir == at.path })
			b.all = append(b.all, carve(Grant{Path: at.path, Why: "system"}, home, home)...)
		}
	}
	// Caches come first, so that a link planted in one is known for what it is.
	for _, t := range toolchains {
		caches := b.locate(t.caches)
		create := slices.ContainsFunc(caches, func(at place) bool { return !at.exists }) && b.onPath(t.programs)
		for _, at := range caches {
			b.offer(at, Grant{Write: true, Create: create, Why: t.name + " cache"})
		}
		for _, at := range b.locate(t.state) {
			b.offer(at, Grant{Write: true, Why: t.name + " cache"})
		}
	}
	for _, t := range toolchains {
		for _, at := range b.locate(t.read) {
			b.offer(at, Grant{Why: t.name})
		}
		for _, at := range b.locate(t.settings) {
			if b.offer(at, Grant{Why: t.name + " settings"}) && !slices.Contains(b.scrubbed, at.path) {
				b.scrubbed = append(b.scrubbed, at.path)
			}
		}
	}
	b.pathGrants()
}

func (b *builder) pathDirs() []string {
	return slices.DeleteFunc(filepath.SplitList(lookup(b.opts.Env, "PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
}

func (b *builder) onPath(programs string) bool {
	if b.searchPath == nil {
		for _, dir := range b.pathDirs() {
			if at := b.fs.resolve(dir); at.mode.IsDir() && !strings.HasSuffix(dir, "/sbin") && !slices.Contains(b.searchPath, at.path) {
				b.searchPath = append(b.searchPath, at.path)
			}
		}
	}
	for program := range strings.FieldsSeq(programs) {
		for _, dir := range b.searchPath {
			if syscall.Access(dir+"/"+program, 0) == nil {
				return true
			}
		}
	}
	return false
}

func (b *builder) covered(path string) bool {
	return slices.ContainsFunc(b.all, func(g Grant) bool { return safefile.Within(path, g.Path) })
}

// pathGrants opens each directory on PATH, the programs that its links lead to, and their installations.
func (b *builder) pathGrants() {
	const maxLinks = 256 // followed per directory
	seen := map[string]bool{}
	for _, dir := range b.pathDirs() {
		at := b.fs.resolve(dir)
		known := b.covered(at.path)
		if !at.mode.IsDir() || !b.offer(at, Grant{Why: "on PATH"}) || seen[at.path] || b.Writable(at.path) {
			continue
		}
		seen[at.path] = true
		if !known {
			b.installation(at.path)
		} else if at.path != "/usr/local/bin" {
			continue
		}
		entries, _ := os.ReadDir(at.path) // a directory that cannot be listed has no links to follow
		entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Type()&fs.ModeSymlink == 0 })
		for _, e := range entries[:min(len(entries), maxLinks)] {
			program := b.fs.resolve(filepath.Join(at.path, e.Name()))
			known := b.covered(program.path)
			if program.mode.IsRegular() && program.mode&0o111 != 0 && b.offer(program, Grant{Why: "on PATH"}) && !known {
				b.installation(filepath.Dir(program.path))
			}
		}
	}
}

// installation opens what the programs in a bin directory need from beside it.
func (b *builder) installation(bin string) {
	prefix := filepath.Dir(bin)
	if name := filepath.Base(bin); name != "bin" && name != "sbin" && name != "shims" && name != "condabin" || prefix == b.opts.Home {
		return
	}
	g := Grant{Why: "toolchain on PATH"}
	for marker := range strings.FieldsSeq(installationMarkers) {
		if b.fs.resolve(prefix+"/"+marker).exists && b.offer(b.fs.resolve(prefix), g) {
			return
		}
	}
	for part := range strings.FieldsSeq(installationParts) {
		b.offer(b.fs.resolve(prefix+"/"+part), g)
	}
}

func (b *builder) hide() {
	b.hidden = slices.DeleteFunc(b.ownDirs(), func(dir string) bool { return !b.covered(dir) })
	fixed := b.locate(fixedSecrets + " " + keyDirs)
	hostKeys, _ := filepath.Glob("/etc/ssh/ssh_host_*_key") // the pattern is well formed
	for _, path := range hostKeys {
		fixed = append(fixed, b.fs.resolve(path))
	}
	for _, at := range fixed {
		// To name a key directory, or something in it, is to ask for it; keys in it are still found by the search.
		asked := at.mode.IsDir() && holdsAny(at.path, b.searched)
		if at.exists && !asked && b.covered(at.path) && !b.secretNames().Allows(at.path) {
			b.hidden = append(b.hidden, at.path)
		}
	}
	b.hidden = outermost(b.hidden)
}
