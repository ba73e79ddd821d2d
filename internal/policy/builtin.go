package policy

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"belay/internal/safefile"
	"belay/internal/secret"
)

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

// offer adds a grant that belay thought of by itself, unless it would open more than a tool needs.
func (b *builder) offer(at place, g Grant) bool {
	if b.noOffers || !at.exists || !at.mode.IsDir() && !at.mode.IsRegular() ||
		b.viaWritableLink(at) || holdsAny(at.path, b.private) || safefile.WithinAny(at.path, b.keys) {
		return false
	}
	if b.SecretKind(at.path) == secret.Always && !at.mode.IsDir() {
		return false
	}
	b.add(at, g)
	return true
}

func (b *builder) builtIn() {
	b.private, b.keys = append(b.ownDirs(), b.opts.Home), append(b.ownDirs(), "/proc", "/dev")
	for _, at := range b.locate(sharedDirs) {
		b.private = append(b.private, at.path)
	}
	for _, at := range b.locate(secret.KeyDirs) {
		b.private, b.keys = append(b.private, at.path), append(b.keys, at.path)
	}
	if data, err := safefile.ReadHeadFollow(b.expand("$GOENV"), 1<<16); err == nil && !b.Writable(b.fs.resolve(b.expand("$GOENV")).path) {
		b.goEnv = slices.DeleteFunc(strings.Split(string(data), "\n"), func(s string) bool { return !strings.HasPrefix(s, "GO") })
	}
	for _, at := range b.locate(systemDirs) {
		if at.exists && !b.viaWritableLink(at) {
			b.addLinks(at)
			// Some systems keep home directories under /usr or /opt.
			home := slices.DeleteFunc([]string{b.opts.Home}, func(dir string) bool { return dir == "/" || dir == at.path })
			b.all = append(b.all, carve(Grant{Path: at.path, Why: "system"}, home, home)...)
		}
	}
	// Caches come first: once they count as writable, no later grant follows a link that a command planted in one.
	b.findCaches()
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

// covered reports whether path lies in any grant so far.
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
