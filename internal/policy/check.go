package policy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/safefile"
	"belay/internal/secret"
)

// Kind says why a path is denied.
type Kind string

// The kinds of denial.
const (
	KindOutside  Kind = "outside"   // in no grant
	KindReadOnly Kind = "read-only" // granted, but not for writing
	KindSecret   Kind = "secret"
	KindControl  Kind = "control"
	KindOwn      Kind = "own" // belay's data or settings
)

// A Denial is a refusal of one path. Message says what stopped it and names the narrowest grant that would allow it.
type Denial struct {
	Path    string
	Kind    Kind
	Message string
}

func (d *Denial) Error() string { return d.Message }

func deny(path string, kind Kind, format string, args ...any) error {
	return &Denial{Path: path, Kind: kind, Message: path + " " + fmt.Sprintf(format, args...)}
}

// CheckRead returns a *Denial unless the model may read the file at path, which is absolute, free of links and
// as a command sees it. It reads no file, so it knows secrets by name only.
func (p *Policy) CheckRead(path string) error { return p.check(filepath.Clean(path), false, false) }

// CheckDir is CheckRead for a directory, which may be named like a secret file: a virtual environment in .env,
// a package called credentials.
func (p *Policy) CheckDir(path string) error { return p.check(filepath.Clean(path), false, true) }

// CheckWrite is CheckRead for creating, changing or removing the file.
func (p *Policy) CheckWrite(path string) error { return p.check(filepath.Clean(path), true, false) }

func (p *Policy) check(path string, write, dir bool) error {
	temp := p.inPrivateTemp(path)
	granted := p.granted(path, false)
	_, cached := p.CacheAt(path)
	hidden := safefile.WithinAny(path, p.hidden) && !safefile.Within(path, p.CacheMirror())
	kind := p.SecretKind(path)
	switch {
	case !filepath.IsAbs(path):
		return deny(path, KindOutside, "is not an absolute path")
	case safefile.WithinAny(path, p.ownDirs()) && (hidden || !granted):
		return deny(path, KindOwn, "belongs to belay itself and is hidden from the model; no setting grants it")
	case hidden || kind == secret.Always && !dir:
		return p.SecretDenial(path)
	case temp, cached && !write:
		return nil
	case cached && p.opts.Mode != ReadOnly:
		return deny(path, KindReadOnly, "is in a cache, which only commands can change")
	case safefile.Within(path, "/proc") || safefile.Within(path, "/dev") && !granted:
		return deny(path, KindOutside, "is a device or belongs to a process, which the sandbox keeps out of reach")
	case !granted || p.Lent(path) && kind != secret.Settings && !safefile.WithinAny(path, p.searched):
		return p.outside(path, write, dir, granted)
	case !write:
		return nil
	case p.IsControl(path) || strings.EqualFold(filepath.Base(path), ".git"):
		return deny(path, KindControl, "is a control file, which git, belay or an editor would later run or obey outside the sandbox; "+
			"no setting grants it, so ask the user to make this change")
	case p.granted(path, true):
		return nil
	case p.opts.Mode == ReadOnly:
		return deny(path, KindReadOnly, "cannot be written under the read-only policy (plan mode uses it too); --sandbox workspace-write allows writes")
	case slices.Contains(p.gitConfigs, path):
		return deny(path, KindReadOnly, "holds settings that git obeys outside the sandbox, so it is read-only; use `git -c` for one command, or ask the user to make this change")
	}
	return deny(path, KindReadOnly, "is read-only in the sandbox; %s", p.writeAdvice(path, dir))
}

// SharedDirs returns the directories in the home in which each program keeps a directory of its own.
func (p *Policy) SharedDirs() (dirs []string) {
	b := &builder{Policy: p, fs: resolver{}}
	for _, at := range b.locate(`$XDG_CONFIG_HOME $XDG_DATA_HOME ~/.config ~/.local/share ~/.local/state`) {
		if at.mode.IsDir() && safefile.Within(at.path, p.opts.Home) {
			dirs = append(dirs, at.path)
		}
	}
	return dirs
}

// tooWide reports whether dir holds the files of many programs, or keys.
func (p *Policy) tooWide(dir string) bool {
	b := &builder{Policy: p, fs: resolver{}}
	wide := append(p.ownDirs(), p.opts.Home, "/etc", "/opt", "/usr/local", "/var/lib")
	for _, at := range b.locate(sharedDirs + " ~/.local/state " + secret.KeyDirs) {
		wide = append(wide, at.path)
	}
	return holdsAny(dir, wide) || safefile.Within(p.root, dir) && dir != p.root
}

// writeAdvice names the narrowest grant with which path can be written, whether or not it exists.
func (p *Policy) writeAdvice(path string, dir bool) string {
	switch parent := filepath.Dir(path); {
	case p.tooWide(path):
		return "the user can grant one directory inside it (Access, or `belay allow --write`)"
	case dir && !p.granted(path, false), !p.granted(parent, false) && p.granted(path, false):
		return Access{Path: path, Write: true}.Advice()
	case p.tooWide(parent):
		return "if it exists, " + Access{Path: path, Write: true}.Advice() + "; a new file needs a directory of its own"
	default:
		return Access{Path: parent, Write: true}.Advice()
	}
}

func (p *Policy) outside(path string, write, dir, lent bool) error {
	const what = "is outside the sandbox's grants; "
	name := p.integrationFor(path)
	switch {
	case lent:
		return deny(path, KindSecret, "holds credentials that are let in for commands only; the file tools never open it")
	case name != "" && !write && name != "ssh" && name != "ssh-agent" || name == "ssh-agent" && !safefile.Within(path, p.opts.Home+"/.ssh"):
		return deny(path, KindOutside, what+"%s", Access{Integration: name}.Advice())
	case p.temp != "" && !p.privateTemp && filepath.Dir(path) == "/tmp" && write:
		return deny(path, KindOutside, what+"temporary files go in $TMPDIR (%s)", p.TempDir())
	case write:
		return deny(path, KindOutside, what+"%s", p.writeAdvice(path, dir))
	case p.tooWide(path):
		return deny(path, KindOutside, what+"the user can grant one file or directory inside it (Access, or `belay allow`)")
	}
	return deny(path, KindOutside, what+"%s", Access{Path: path}.Advice())
}

// SecretDenial returns the *Denial for a file that is secret, also for one known by its content or its inode.
func (p *Policy) SecretDenial(path string) error {
	const what = "is a secret file, hidden from the model"
	if name := p.integrationFor(path); name != "" {
		return deny(path, KindSecret, what+"; for commands, %s", Access{Integration: name}.Advice())
	}
	return deny(path, KindSecret, what+"; if it holds no secret, the user can add `allow = [%q]` under [secrets]", strings.TrimPrefix(path, p.root+"/"))
}
