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

// A Denial is a refusal of one path. Message says what stopped it and names the one setting that would grant it.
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
	hidden := safefile.WithinAny(path, p.hidden)
	kind := p.SecretKind(path)
	switch {
	case !filepath.IsAbs(path):
		return deny(path, KindOutside, "is not an absolute path")
	case safefile.WithinAny(path, p.ownDirs()) && (hidden || !granted):
		return deny(path, KindOwn, "belongs to belay itself and is hidden from the model; no setting grants it")
	case hidden || kind == secret.Always && !dir:
		return p.SecretDenial(path)
	case temp:
		return nil
	case safefile.Within(path, "/proc") || safefile.Within(path, "/dev") && !granted:
		return deny(path, KindOutside, "is a device or belongs to a process, which the sandbox keeps out of reach")
	case !granted || p.Lent(path) && kind != secret.Settings && !safefile.WithinAny(path, p.searched):
		return p.outside(path, write, granted)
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
	return deny(path, KindReadOnly, "is read-only in the sandbox; the user can grant it with `writable = [%q]` under [sandbox]", p.grantFor(path))
}

// grantFor returns what to advise granting for path: its directory, unless that would open the whole home.
func (p *Policy) grantFor(path string) string {
	if dir := filepath.Dir(path); dir != "/" && !safefile.Within(p.opts.Home, dir) {
		return dir
	}
	return path
}

func (p *Policy) outside(path string, write, lent bool) error {
	if lent {
		return deny(path, KindSecret, "holds credentials that are let in for commands only; the file tools never open it")
	}
	if name := p.integrationFor(path); name != "" {
		return deny(path, KindOutside, "is outside the sandbox's grants; the user can let commands use it with `integrations = [%q]` under [sandbox]", name)
	}
	target := p.grantFor(path)
	switch {
	case safefile.Within(p.opts.Home, path):
		return deny(path, KindOutside, "is outside the sandbox's grants; the user can grant a directory in it with --add-dir")
	case p.temp != "" && !p.privateTemp && safefile.Within(path, "/tmp") && write && !safefile.Within(path, p.opts.Home):
		return deny(path, KindOutside, "is outside the sandbox's grants; temporary files go in $TMPDIR (%s)", p.TempDir())
	case write:
		return deny(path, KindOutside, "is outside the sandbox's grants; the user can grant it with `writable = [%q]` under [sandbox]", target)
	}
	return deny(path, KindOutside, "is outside the sandbox's grants; the user can grant it with --add-dir, or `read_only = [%q]` under [sandbox]", target)
}

// SecretDenial returns the *Denial for a file that is secret, also for one known by its content or its inode.
func (p *Policy) SecretDenial(path string) error {
	const what = "is a secret file, hidden from the model"
	if name := p.integrationFor(path); name != "" {
		return deny(path, KindSecret, what+"; the user can let commands use it with `integrations = [%q]` under [sandbox]", name)
	}
	return deny(path, KindSecret, what+"; if it holds no secret, the user can add `allow = [%q]` under [secrets]", strings.TrimPrefix(path, p.root+"/"))
}
