package policy

import (
	"cmp"
	"fmt"
	"slices"

	"belay/internal/git"
	"belay/internal/network"
	"belay/internal/safefile"
	"belay/internal/secret"
)

// Mode names a policy as --sandbox does.
type Mode string

// The policies. FullAccess frees commands only: the file tools treat it as WorkspaceWrite.
const (
	ReadOnly       Mode = "read-only"
	WorkspaceWrite Mode = "workspace-write"
	FullAccess     Mode = "danger-full-access"
)

// Options are the settings that a Policy is made from. Relative paths start at Dir, and ~ at Home.
type Options struct {
	Mode                          Mode // default WorkspaceWrite
	Dir, Home, DataDir, ConfigDir string
	Root                          string // the top of the checkout around Dir; found if empty
	Env                           []string

	AddDirs, ReadOnly     []string // read
	Directories, Writable []string // read and write
	Skills                []string // directories of the user's skills, which need not exist

	Integrations            []string
	PassEnv                 []string // names, or globs of names
	KeyVars                 []string // variables known to hold a key
	SecretAllow, SecretDeny []string // globs; one without a slash matches a name at any depth
	Protected               []string // further control files

	Network        network.Rules // its mode is Open by default
	DefaultNetwork bool          // the user chose no mode, so one that cannot be enforced gives way to Open
	Bindings       []Binding

	Stored    []Access // what "belay allow" has stored
	StoredErr error    // why Stored may lack some
}

// A Policy is immutable and safe for concurrent use.
type Policy struct {
	opts            Options // Dir, Home, DataDir and ConfigDir are resolved
	root            string
	git             git.Dirs
	all             []Grant // every grant that was asked for, as under WorkspaceWrite
	grants          []Grant // those in force
	links           []Link
	searched        []string
	hidden          []string
	scrubbed        []string
	controls        []string
	gitExcludes     string
	gitConfigs      []string
	integrated      []string // the names of the integrations in force
	lent, lentVars  []string // their files and variables
	allow, deny     []string // the globs of [secrets]
	correctKind     func(string, secret.Kind) secret.Kind
	temp            string
	privateTemp     bool
	caches          caches
	cachesInForce   []Cache
	warnings        []string
	base            *Policy // before Allowing
	allowed         []Access
	homeAsSpecified string // with its links
}

// New resolves the options against the file system. It runs no program and creates nothing.
func New(o Options) (*Policy, error) {
	o.Mode, o.Network.Mode = cmp.Or(o.Mode, WorkspaceWrite), cmp.Or(o.Network.Mode, network.Open)
	if o.Mode != ReadOnly && o.Mode != WorkspaceWrite && o.Mode != FullAccess {
		return nil, fmt.Errorf("unknown sandbox policy %q: use %s, %s or %s", o.Mode, ReadOnly, WorkspaceWrite, FullAccess)
	}
	b := &builder{Policy: &Policy{opts: o}, fs: make(resolver, 512)}
	for _, step := range []func() error{b.places, b.secretGlobs, b.userGrants} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	b.checkout()
	b.builtIn()
	b.skills()
	b.gitSettings()
	b.controlFiles()
	if err := b.integrations(o.Integrations); err != nil {
		return nil, err
	}
	b.hide()
	if o.StoredErr != nil {
		b.warn("%v", o.StoredErr)
	}
	return b.Allowing(o.Stored), nil
}

// Mode returns the policy's name.
func (p *Policy) Mode() Mode { return p.opts.Mode }

// Dir returns the working directory, free of links.
func (p *Policy) Dir() string { return p.opts.Dir }

// Home returns the home directory, free of links, or "" if there is none.
func (p *Policy) Home() string { return p.opts.Home }

// DataDir returns belay's data directory, free of links.
func (p *Policy) DataDir() string { return p.opts.DataDir }

// GitExcludes returns the file of ignore patterns that git's configuration names, or git's default one.
func (p *Policy) GitExcludes() string { return p.gitExcludes }

// Root returns the top of the checkout, or Dir outside one.
func (p *Policy) Root() string { return p.root }

// Git returns the checkout's git directories, which are empty without git.
func (p *Policy) Git() git.Dirs { return p.git }

// Warnings names the settings that were left out and why, and what git lacks.
func (p *Policy) Warnings() []string { return slices.Concat(p.warnings, p.borrowedObjects()) }

// Grants returns what commands may reach, parents first. One lies inside another only if it gives more.
// /proc, /dev and a private /tmp and /dev/shm are the sandbox's to provide, and are not listed.
func (p *Policy) Grants() []Grant { return slices.Clone(p.grants) }

// Links returns the links to recreate beside the grants.
func (p *Policy) Links() []Link {
	return slices.DeleteFunc(slices.Clone(p.links), func(l Link) bool { return p.granted(l.Path, false) })
}

// Hidden returns the fixed secret paths and belay's own directories that lie inside a grant.
func (p *Policy) Hidden() []string {
	return slices.DeleteFunc(slices.Clone(p.hidden), p.Lent)
}

// Scrubbed returns the granted settings files outside the workspace, which commands see without their credentials.
func (p *Policy) Scrubbed() []string { return slices.Clone(p.scrubbed) }

// Searched returns the grants that are searched for secrets at any depth: the checkout and the user's own.
func (p *Policy) Searched() []string { return outermost(p.searched) }

// Lent reports whether an integration opens path to commands, so that no mask may cover it.
func (p *Policy) Lent(path string) bool { return safefile.WithinAny(path, p.lent) }

// Writable reports whether path lies in a cache or in a grant that is writable in any mode, so that the model may have
// written it. Secrets and control files are not told apart.
func (p *Policy) Writable(path string) bool {
	return slices.ContainsFunc(p.all, func(g Grant) bool { return g.Write && safefile.Within(path, g.Path) }) ||
		slices.ContainsFunc(p.caches.all, func(c Cache) bool { return c.Warm && safefile.Within(path, c.Path) }) ||
		p.temp != "" && safefile.Within(path, p.temp) || p.caches.dir != "" && safefile.Within(path, p.caches.dir)
}

// ReadOnly returns the same policy with nothing writable but temporary files.
func (p *Policy) ReadOnly() *Policy { return p.with(func(q *Policy) { q.opts.Mode = ReadOnly }) }

// Confined returns the policy itself, or WorkspaceWrite in place of FullAccess.
func (p *Policy) Confined() *Policy {
	if p.opts.Mode != FullAccess {
		return p
	}
	return p.with(func(q *Policy) { q.opts.Mode = WorkspaceWrite })
}

// Lend returns the policy with further integrations let in. An unknown name is an error.
func (p *Policy) Lend(integrations []string) (*Policy, error) {
	if len(integrations) == 0 {
		return p, nil
	}
	b := p.rebuild()
	if err := b.integrations(integrations); err != nil {
		return nil, err
	}
	b.mergeGrants()
	return b.Policy, nil
}

// rebuild returns a builder for a copy of p whose lists can grow without changing p's.
func (p *Policy) rebuild() *builder {
	q := *p
	q.all, q.links = slices.Clip(q.all), slices.Clip(q.links)
	for _, list := range []*[]string{&q.searched, &q.hidden, &q.scrubbed, &q.controls, &q.integrated, &q.lent, &q.lentVars, &q.warnings} {
		*list = slices.Clip(*list)
	}
	return &builder{Policy: &q, fs: resolver{}}
}

// GrantsWrite reports whether path lies in a grant that is writable in this mode.
func (p *Policy) GrantsWrite(path string) bool { return p.granted(path, true) }

func (p *Policy) granted(path string, write bool) bool {
	return slices.ContainsFunc(p.grants, func(g Grant) bool { return (g.Write || !write) && safefile.Within(path, g.Path) })
}

func (p *Policy) with(change func(*Policy)) *Policy {
	q := *p
	change(&q)
	q.mergeGrants()
	return &q
}

func (p *Policy) ownDirs() []string {
	return slices.DeleteFunc([]string{p.opts.DataDir, p.opts.ConfigDir}, func(dir string) bool { return dir == "" })
}
