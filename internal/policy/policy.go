// Package policy says, as plain data, what the model may read and write. One Policy feeds both the file tools
// and the kernel sandbox, so the two cannot differ.
//
// Grants add up: a path is writable if any grant around it is. Secrets, control files and belay's own
// directories are then taken away again, and no grant gives them back.
package policy

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/network"
	"belay/internal/safefile"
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
	Env                           []string

	AddDirs, ReadOnly     []string // read
	Directories, Writable []string // read and write

	Integrations            []string
	PassEnv                 []string // names, or globs of names
	KeyVars                 []string // variables known to hold a key
	SecretAllow, SecretDeny []string // globs; one without a slash matches a name at any depth
	Protected               []string // further control files

	Network network.Rules // its mode is Open by default
}

// A Grant opens a file, or a directory with all below it. Path is absolute and free of links.
type Grant struct {
	Path   string
	Write  bool
	Socket bool // Path is a Unix socket that commands may connect to
	Create bool // Path is a missing cache directory, to be made before it is granted
	List   bool // only the names in Path may be read; see Policy.Carved
	Why    string
}

// A Link is a symbolic link outside every grant that leads to one, such as /bin, or that marks another
// worktree as present. A root that is built from the grants alone needs it too.
type Link struct{ Path, Target string }

// A Policy is immutable and safe for concurrent use.
type Policy struct {
	opts            Options // Dir, Home, DataDir and ConfigDir are resolved
	root            string
	git             Git
	all             []Grant // as under WorkspaceWrite, nested ones included
	grants          []Grant
	links           []Link
	searched        []string
	hidden          []string
	scrubbed        []string
	controls        []string
	gitExcludes     string
	gitConfigs      []string
	lent, lentVars  []string
	allow, deny     []string
	temp            string
	privateTemp     bool
	warnings        []string
	homeAsSpecified string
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
	b.gitSettings()
	b.controlFiles()
	if err := b.integrations(o.Integrations); err != nil {
		return nil, err
	}
	b.hide()
	b.settle()
	return b.Policy, nil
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
func (p *Policy) Git() Git { return p.git }

// Network returns what commands and tools may reach.
func (p *Policy) Network() network.Rules { return p.opts.Network }

// Warnings names the settings that were left out, and why.
func (p *Policy) Warnings() []string { return slices.Clone(p.warnings) }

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

// Scrubbed returns the granted settings files outside the workspace that may hold credentials.
func (p *Policy) Scrubbed() []string { return slices.Clone(p.scrubbed) }

// Searched returns the grants that are searched for secrets at any depth: the checkout and the user's own.
func (p *Policy) Searched() []string { return outermost(p.searched) }

// Lent reports whether an integration opens path to commands, so that no mask may cover it.
func (p *Policy) Lent(path string) bool { return safefile.WithinAny(path, p.lent) }

// Writable reports whether path lies in a grant that is writable in any mode, so that the model may have
// written it. Secrets and control files are not told apart.
func (p *Policy) Writable(path string) bool {
	return slices.ContainsFunc(p.all, func(g Grant) bool { return g.Write && safefile.Within(path, g.Path) }) ||
		p.temp != "" && safefile.Within(path, p.temp)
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
	var err error
	q := p.with(func(q *Policy) {
		q.all, q.links, q.warnings = slices.Clip(q.all), slices.Clip(q.links), slices.Clip(q.warnings)
		q.lent, q.lentVars = slices.Clip(q.lent), slices.Clip(q.lentVars)
		err = (&builder{Policy: q, fs: resolver{}}).integrations(integrations)
	})
	if err != nil {
		return nil, err
	}
	return q, nil
}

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
		return path
	}
	return p.temp + strings.TrimPrefix(path, "/dev")
}

// inPrivateTemp leaves out /tmp/X when a grant or the home directory lies below it: commands see /tmp/X as a
// read-only skeleton, so that a write to ../file or ~/file fails rather than vanishes.
func (p *Policy) inPrivateTemp(path string) bool {
	if !p.privateTemp || p.coversTemp(path) {
		return false
	}
	for _, temp := range []string{"/tmp", "/dev/shm"} {
		if rest, ok := strings.CutPrefix(path, temp+"/"); ok {
			first, _, _ := strings.Cut(rest, "/")
			top := temp + "/" + first
			return !safefile.Within(p.opts.Home, top) &&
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

func (p *Policy) granted(path string, write bool) bool {
	return slices.ContainsFunc(p.grants, func(g Grant) bool { return (g.Write || !write) && safefile.Within(path, g.Path) })
}

func (p *Policy) with(change func(*Policy)) *Policy {
	q := *p
	change(&q)
	q.settle()
	return &q
}

// settle derives the grants in force from all that were asked for.
func (p *Policy) settle() {
	asked := make([]Grant, 0, len(p.all)+2)
	for _, g := range p.all {
		if p.opts.Mode == ReadOnly && !g.Socket {
			if g.Create {
				continue
			}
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

func (p *Policy) ownDirs() []string {
	return slices.DeleteFunc([]string{p.opts.DataDir, p.opts.ConfigDir}, func(dir string) bool { return dir == "" })
}
