package policy

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"belay/internal/safefile"
)

// A Cache is a place outside the checkout that tools write to. Commands get one of their own for it, and the
// host's never changes.
type Cache struct {
	Path   string // where tools look for it; absolute and free of links
	Warm   bool   // what the host has there shows through
	File   bool   // it is a lock file, not a directory
	Shared bool   // it is for any tool, as ~/.cache is
	Own    string // where the commands' own is kept
}

// caches is what a Policy knows of them.
type caches struct {
	all       []Cache
	variables [][2]string // a variable that can move caches, and the directory that it names
	dir       string      // holds the commands' own
	mounted   bool

	maven, pnpm string // the repository and the store
	pnpmBelow   bool   // pnpm is used below the working directory only
	yarnPnP     bool
}

// WithCaches returns the policy with the directory of the commands' own caches. If mounted, commands see each
// at its usual path. Otherwise they lie below CacheMirror, and variables lead tools there.
func (p *Policy) WithCaches(dir string, mounted bool) *Policy {
	return p.with(func(q *Policy) { q.caches.dir, q.caches.mounted = resolver{}.resolve(dir).path, mounted })
}

// WithoutCaches returns the policy with no cache in force.
func (p *Policy) WithoutCaches() *Policy { return p.with(func(q *Policy) { q.caches.dir = "" }) }

// CacheMirror returns the directory below which each cache has its host path, or "" if they are mounted.
func (p *Policy) CacheMirror() string {
	if p.caches.dir == "" || p.caches.mounted {
		return ""
	}
	return p.caches.dir + "/mirror"
}

// Caches returns those in force, parents first. One that the user has granted for writing is the host's own.
func (p *Policy) Caches() []Cache { return slices.Clone(p.cachesInForce) }

// mergeCaches derives the caches in force, and returns the grants that they need.
func (p *Policy) mergeCaches() (grants []Grant) {
	p.cachesInForce = nil
	if p.caches.dir == "" {
		return nil
	}
	mirror := p.CacheMirror()
	for _, c := range p.caches.all {
		written := slices.ContainsFunc(p.all, func(g Grant) bool { return g.Write && safefile.Within(c.Path, g.Path) })
		if written || p.caches.mounted && !c.Warm && safefile.WithinAny(c.Path, p.searched) {
			continue
		}
		if mirror == "" {
			sum := sha256.Sum256([]byte(c.Path))
			c.Own = fmt.Sprintf("%s/layers/%s-%x/files", p.caches.dir, filepath.Base(c.Path), sum[:6])
		} else {
			c.Own = mirror + c.Path
			grants = append(grants, Grant{Path: c.Own, Write: p.opts.Mode != ReadOnly, Why: "the commands' own cache"})
		}
		p.cachesInForce = append(p.cachesInForce, c)
	}
	if mirror != "" {
		grants = append(grants, Grant{Path: mirror, Why: "the commands' own caches"})
	}
	return grants
}

// CacheAt returns the cache in which commands find path.
func (p *Policy) CacheAt(path string) (Cache, bool) {
	for _, c := range slices.Backward(p.cachesInForce) {
		if !safefile.Within(path, c.Path) {
			continue
		}
		shown := slices.ContainsFunc(p.grants, func(g Grant) bool {
			return g.Path != c.Path && safefile.Within(g.Path, c.Path) && safefile.Within(path, g.Path)
		})
		return c, !shown && !safefile.WithinAny(path, p.ownDirs()) && (c.Warm || !safefile.WithinAny(path, p.searched))
	}
	return Cache{}, false
}

// InCache reports whether a command that changes path changes only its own caches.
func (p *Policy) InCache(path string) bool {
	_, ok := p.CacheAt(path)
	return ok || p.caches.dir != "" && safefile.Within(path, p.caches.dir)
}

// cachedPath returns where belay finds what commands see at path. Of a directory that both they and the host
// have, it is the host's.
func (p *Policy) cachedPath(path string) string {
	c, ok := p.CacheAt(path)
	if !ok {
		return path
	}
	own := c.Own + path[len(c.Path):]
	if !c.Warm {
		return own
	}
	var mode uint32
	err := safefile.InParent(own, func(dir safefile.Dir, name string) error {
		if target, _ := dir.Readlink(name); target == path {
			return os.ErrNotExist
		}
		st, err := dir.Lstat(name)
		mode = uint32(st.Mode) //nolint:unconvert // it is narrower on macOS
		return err
	})
	const kind, directory = 0o170000, 0o040000
	if err != nil {
		return path
	} else if _, err := os.Lstat(path); err == nil && mode&kind == directory {
		return path
	}
	return own
}

// MirrorLinks returns the granted paths that tools look for beside a cache that a variable has moved.
func (p *Policy) MirrorLinks() (paths []string) {
	for _, g := range p.all {
		_, cached := p.CacheAt(g.Path)
		holds := slices.ContainsFunc(p.cachesInForce, func(c Cache) bool { return safefile.Within(c.Path, g.Path) })
		if !cached && !holds && slices.ContainsFunc(p.moved(), func(v [2]string) bool { return safefile.Within(g.Path, v[1]) }) {
			paths = append(paths, g.Path)
		}
	}
	return outermost(paths)
}

func (p *Policy) moved() [][2]string {
	return slices.DeleteFunc(slices.Clone(p.caches.variables), func(v [2]string) bool {
		return !slices.ContainsFunc(p.cachesInForce, func(c Cache) bool { return safefile.Within(c.Path, v[1]) })
	})
}

// UsesPnpm reports whether the checkout installs from pnpm's store. pnpm records the store's path in the
// project, so that path has to be the same inside the sandbox as outside.
func (p *Policy) UsesPnpm() bool {
	_, ok := p.CacheAt(p.caches.pnpm)
	return ok
}

// CacheEnv returns the variables that lead tools to the commands' own caches, and keep what they install in
// the project from depending on those. With anyPath, commands reach a cache by its usual path too.
func (p *Policy) CacheEnv(anyPath bool) (env []string) {
	if len(p.cachesInForce) == 0 {
		return nil
	}
	env = append(env, "UV_LINK_MODE=copy")
	if p.caches.yarnPnP {
		env = append(env, "YARN_ENABLE_GLOBAL_CACHE=false")
	}
	mirror := p.CacheMirror()
	if store := p.caches.pnpm; p.UsesPnpm() && (p.caches.pnpmBelow || mirror != "") {
		// pnpm would start a store at the top of the workspace, since it cannot link to its own.
		if !anyPath {
			store = mirror + store
		}
		env = append(env, "npm_config_store_dir="+store, "pnpm_config_store_dir="+store)
	}
	if mirror == "" {
		return env
	}
	for _, v := range p.moved() {
		env = append(env, v[0]+"="+mirror+v[1])
	}
	const property = "-Dmaven.repo.local="
	options := lookup(p.opts.Env, "MAVEN_OPTS")
	if c, ok := p.CacheAt(p.caches.maven); ok && !strings.Contains(options, property) && !strings.Contains(c.Own, " ") {
		env = append(env, "MAVEN_OPTS="+strings.TrimSpace(options+" "+property+c.Own))
	}
	return env
}

// findCaches reads the table's caches.
func (b *builder) findCaches() {
	for _, at := range b.locate(toolDirs) {
		if !safefile.Within(b.opts.Home, at.path) && at.path != "/tmp" && at.path != "/dev/shm" {
			b.addCache(at, Cache{Shared: true}, "")
		}
	}
	for _, t := range toolchains {
		used := t.programs != "" && b.onPath(t.programs)
		for _, set := range []struct {
			patterns string
			wanted   bool // even if the host has none
			Cache
		}{{t.caches, used, Cache{Warm: true}}, {t.optional, false, Cache{Warm: true}}, {t.state, used, Cache{}}, {t.locks, used, Cache{File: true}}} {
			for _, at := range b.locate(set.patterns) {
				if (at.exists || set.wanted) && !holdsAny(at.path, b.private) {
					b.addCache(at, set.Cache, t.name+" cache")
				}
			}
		}
	}
	slices.SortFunc(b.caches.all, func(a, b Cache) int { return strings.Compare(a.Path, b.Path) })
	shared := b.fs.resolve(b.expand("$XDG_CACHE_HOME")).path
	for name := range strings.FieldsSeq(cacheVariables) {
		for _, at := range b.locate("$" + name) {
			follows := lookup(b.opts.Env, name)+lookup(b.goEnv, name) == "" && safefile.Within(filepath.Dir(at.path), shared)
			if !follows && !safefile.Within(b.opts.Home, at.path) {
				b.caches.variables = append(b.caches.variables, [2]string{name, at.path})
			}
		}
	}
	for _, at := range b.locate(`~/.m2/repository $ACCOUNT_HOME/.m2/repository`) {
		if b.caches.maven == "" || at.exists && !strings.Contains(lookup(b.opts.Env, "MAVEN_OPTS"), "-Duser.home=") {
			b.caches.maven = at.path
		}
	}
	b.findNodeStores()
}

func (b *builder) addCache(at place, c Cache, why string) {
	if at.exists && at.mode.IsDir() == c.File || b.viaWritableLink(at) || safefile.WithinAny(at.path, b.keys) ||
		slices.ContainsFunc(b.caches.all, func(c Cache) bool { return c.Path == at.path }) {
		return
	}
	c.Path = at.path
	b.caches.all = append(b.caches.all, c)
	if b.addLinks(at); c.Warm {
		b.add(at, Grant{Why: why})
	}
}

// findNodeStores looks for the two installers that tie a project to a cache.
func (b *builder) findNodeStores() {
	has := func(name string) bool {
		return b.fs.resolve(b.opts.Dir+"/"+name).exists || b.fs.resolve(b.root+"/"+name).exists
	}
	for _, store := range b.locate("$PNPM_HOME/store") {
		if has("pnpm-lock.yaml") || !has("package-lock.json") && !has("yarn.lock") && has("package.json") && b.onPath("pnpm") {
			b.caches.pnpm = store.path
		} else if (store.exists || b.onPath("pnpm")) && holdsName(b.opts.Dir, "pnpm-lock.yaml", 2) {
			b.caches.pnpm, b.caches.pnpmBelow = store.path, true
		}
	}
	settings, _, _ := safefile.ReadHead(b.opts.Dir+"/.yarnrc.yml", 1<<16) // without it, Yarn uses Plug'n'Play
	b.caches.yarnPnP = has("package.json") && !regexp.MustCompile(`nodeLinker:\W*(node-modules|pnpm)`).Match(settings)
}

// holdsName reports whether a folder up to depth levels below dir has an entry of this name.
func holdsName(dir, name string, depth int) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		if !e.IsDir() || e.Name() == "node_modules" || e.Name()[0] == '.' {
			return false
		}
		_, err := os.Lstat(filepath.Join(dir, e.Name(), name))
		return err == nil || depth > 1 && holdsName(filepath.Join(dir, e.Name()), name, depth-1)
	})
}
