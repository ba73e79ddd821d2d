package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"belay/internal/policy"
	"belay/internal/safefile"
	"belay/internal/secret"
)

const (
	maxPathBytes = 4096
	// maxLinks is Linux's own limit.
	maxLinks = 40
)

// A Path is a name that has been resolved and that the policy lets through.
type Path struct {
	// real has no link in it. names holds it, the name as spelled and each name
	// that a link led to on the way. All are as a command would see them.
	real      string
	names     []string
	dir       bool
	hardLinks []string
}

// Real is the absolute path with no link in it.
func (p Path) Real() string { return p.real }

// Names lists the absolute path as spelled and then, if links lead elsewhere,
// each name that they lead to.
func (p Path) Names() []string { return slices.Clone(p.names) }

// IsDir reports whether the path was a directory when it was resolved.
func (p Path) IsDir() bool { return p.dir }

// Rel shortens an absolute path below Dir to a relative one.
func (w *Workspace) Rel(path string) string {
	if path == w.Dir() {
		return "."
	}
	return strings.TrimPrefix(path, w.Dir()+"/")
}

// Locate resolves name and checks no grant, for a path that only a command will open.
func (w *Workspace) Locate(name string) (Path, error) { return w.resolve(name) }

// ForRead resolves name, which need not exist, for reading or walking.
func (w *Workspace) ForRead(name string) (Path, error) {
	p, err := w.resolve(name)
	if err != nil {
		return Path{}, err
	}
	if p.dir {
		return p, w.mayList(p.real)
	}
	return p, w.checkNames(p, w.mayRead)
}

// ForWrite resolves name, which need not exist, for writing.
func (w *Workspace) ForWrite(name string) (Path, error) {
	p, err := w.resolve(name)
	if err != nil {
		return Path{}, err
	}
	if err := w.checkWrite(p, name); err != nil {
		return p, err
	}
	p.hardLinks = w.otherNames(p.real)
	return p, nil
}

// ForDelete is ForWrite, but a name that is itself a link means the link.
func (w *Workspace) ForDelete(name string) (Path, error) {
	dir, base := filepath.Split(name)
	if base == "" || base == "." || base == ".." || name == "~" {
		return w.ForWrite(name)
	}
	p, err := w.resolve(dir + ".")
	if err != nil {
		return Path{}, err
	}
	p.real, p.dir = filepath.Join(p.real, base), false
	for i := range p.names {
		p.names[i] = filepath.Join(p.names[i], base)
	}
	return p, w.checkWrite(p, name)
}

func (w *Workspace) checkWrite(p Path, name string) error {
	if err := w.checkNames(p, w.mayWrite); err != nil {
		return err
	}
	for _, n := range p.names {
		if w.policy().IsControl(n) {
			return &policy.Denial{Path: n, Kind: policy.KindControl,
				Message: n + " is a control file, which git, belay or an editor would later run or obey; no setting grants it, so ask the user to make this change"}
		}
	}
	if p.dir || strings.HasSuffix(name, "/") {
		return fmt.Errorf("%s is a directory; name a file in it", p.real)
	}
	return nil
}

// checkNames asks check about the real path, and refuses a secret's name
// anywhere on the way to it.
func (w *Workspace) checkNames(p Path, check func(string) error) error {
	if err := check(p.real); err != nil {
		return err
	}
	for _, n := range p.names {
		if w.policy().SecretKind(n) == secret.Always {
			return w.policy().SecretDenial(n)
		}
	}
	return nil
}

func (w *Workspace) exists(dir, name string) bool {
	_, err := os.Lstat(w.policy().HostPath(filepath.Join(dir, name)))
	return err == nil
}

// resolve follows the links in name as the kernel would for a command. It checks
// no grant, and a command may change the links before the path is opened.
func (w *Workspace) resolve(name string) (Path, error) {
	name, err := w.absolute(name)
	if err != nil {
		return Path{}, err
	}
	p := Path{real: "/", dir: true, names: []string{filepath.Clean(name)}}
	note := func(n string) {
		if !slices.Contains(p.names, n) {
			p.names = append(p.names, n)
		}
	}
	for rest, links := name, 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		if part == "" || part == "." {
			continue
		}
		next := filepath.Join(p.real, part)
		// Opened from here, these would describe belay itself, with its keys, and not a command.
		if strings.EqualFold(next, "/proc") || strings.EqualFold(next, "/dev/fd") {
			return Path{}, &policy.Denial{Path: p.names[0], Kind: policy.KindOutside,
				Message: p.names[0] + " leads into " + next + ", which the file tools never open; use Bash"}
		}
		target, dir := w.readLink(next)
		if target == "" {
			p.real, p.dir = next, dir
			continue
		}
		if links++; links > maxLinks {
			return Path{}, fmt.Errorf("%s: %w", p.names[0], syscall.ELOOP)
		}
		note(filepath.Join(next, rest))
		if filepath.IsAbs(target) {
			p.real = "/"
		}
		rest = target + "/" + rest
	}
	note(p.real)
	return p, nil
}

// readLink returns the target of the link at path, or else whether path is a directory.
func (w *Workspace) readLink(path string) (target string, dir bool) {
	host := w.policy().HostPath(path)
	info, err := os.Lstat(host)
	if errors.Is(err, fs.ErrNotExist) && host != path {
		// The private /tmp lacks the user's own link to a workspace below /tmp.
		if to, err := filepath.EvalSymlinks(path); err == nil && to != path && (safefile.Within(w.Dir(), to) || safefile.Within(to, w.policy().Root())) {
			return to, false
		}
	}
	if err != nil {
		return "", false
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, _ = os.Readlink(host)
	}
	return target, info.IsDir()
}

func (w *Workspace) absolute(name string) (string, error) {
	switch {
	case name == "":
		return "", errors.New("the path is empty")
	case len(name) > maxPathBytes:
		return "", fmt.Errorf("the path is over the limit of %d bytes", maxPathBytes)
	case strings.ContainsRune(name, 0):
		return "", errors.New("the path has a NUL byte in it")
	case filepath.IsAbs(name):
		return name, nil
	case name == "~" || strings.HasPrefix(name, "~/"):
		if home := w.policy().Home(); home != "" {
			return home + name[1:], nil
		}
	}
	return w.Dir() + "/" + name, nil
}
