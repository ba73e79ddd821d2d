package guard

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"belay/internal/git"
	"belay/internal/safefile"
)

// maxControl is the largest control file that can be put back. A larger one is known by its stamp alone.
const maxControl = git.MaxConfigSize

// A node is a control file as it was at some moment. The zero value is an absent one.
type node struct {
	stamp   stamp
	content string // or a link's target
	whole   bool
	recent  bool // read so soon after a change that a further one could have left the same stamp
}

func (n node) exists() bool  { return n.stamp.id != fileID{} }
func (n node) regular() bool { return n.exists() && n.stamp.mode.IsRegular() }
func (n node) link() bool    { return n.stamp.mode&fs.ModeSymlink != 0 }

// unwritten reports whether the node runs nothing yet. To take it out now would lose what is about to be put in it.
func (n node) unwritten() bool { return n.stamp.mode.IsDir() || n.regular() && n.stamp.size == 0 }

func (n node) same(m node) bool {
	if n.stamp.mode.IsDir() && m.stamp.mode.IsDir() {
		return true
	}
	if n.whole && m.whole {
		return n.stamp.mode == m.stamp.mode && n.content == m.content
	}
	return n.stamp == m.stamp
}

// look returns what is at path now. It reads the file only if it may differ from old.
func look(path string, old node) node {
	info, err := os.Lstat(path)
	if err != nil {
		return node{}
	}
	n := node{stamp: stampOf(info)}
	if n.stamp == old.stamp && !old.recent {
		return old
	}
	began := time.Now()
	if n.link() {
		n.content, err = os.Readlink(path)
		n.whole = err == nil
	} else if n.regular() && info.Size() <= maxControl {
		data, opened, err := safefile.ReadHead(path, maxControl)
		if errors.Is(err, fs.ErrNotExist) {
			return node{}
		} else if err == nil {
			n.stamp, n.content, n.whole = stampOf(opened), string(data), opened.Size() <= maxControl
		}
	}
	n.recent = began.UnixNano()-n.stamp.changed < int64(2*time.Second)
	return n
}

// short names a path for a note. A command chose it, so it is quoted if it could pass for something else.
func (g *Guard) short(path string) string {
	return printable(strings.TrimPrefix(path, g.p.Dir()+"/"))
}

func printable(s string) string {
	const maxLength = 200
	if len(s) > maxLength {
		s = s[:maxLength] + "..."
	}
	if quoted := strconv.Quote(s); quoted[1:len(quoted)-1] != s {
		return quoted
	}
	return s
}

// keep saves a version that the audit is about to discard: a person may have written it.
func (g *Guard) keep(path string, n node) (where string, err error) {
	if !n.regular() || n.stamp.size == 0 {
		return "", nil
	}
	if !n.whole {
		return "", errors.New("it cannot be copied")
	}
	dir := g.p.DataDir()
	if dir == "" {
		dir = g.o.StateDir
	}
	dir = filepath.Join(dir, "quarantine")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	name := filepath.Base(path)
	where = filepath.Join(dir, time.Now().UTC().Format("20060102-150405-")+rand.Text()[:6]+"-"+name[:min(len(name), 100)])
	return where, os.WriteFile(where, []byte(n.content), 0o600)
}

// revert makes path what it was, and says so. The caller goes on expecting was: whatever is at path
// afterwards may be a command's newer work.
func (g *Guard) revert(path string, was, now node) {
	where, err := g.put(path, was, now)
	text := "is a control file that the host would run or obey, so it was taken out"
	if was.exists() {
		text = "is a control file that the host would run or obey, so it was put back as it was"
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		g.note(fmt.Sprintf("WARNING: the control file %s was changed and could not be put back (%v); check it before you run git or an editor here", g.short(path), err))
	case was.stamp.mode.IsDir() && !now.exists(), now.stamp.mode.IsDir() && !was.exists():
	case where != "":
		g.note(fmt.Sprintf("%s %s; only the user can change it (the new version is in %s)", g.short(path), text, printable(where)))
	default:
		g.note(fmt.Sprintf("%s %s; only the user can change it", g.short(path), text))
	}
}

func (g *Guard) put(path string, was, now node) (kept string, err error) {
	dir, name, err := g.beside(path)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	kept, err = g.keep(path, now)
	if err != nil || now.stamp.mode.IsDir() && was.exists() {
		// Under another name it is harmless, and nothing is lost.
		kept = path + ".quarantined-" + rand.Text()[:6]
		if err := dir.Rename(name, filepath.Base(kept)); err != nil {
			return "", err
		}
	} else if now.exists() && (!was.regular() || !was.whole) {
		remove := dir.Unlink
		if now.stamp.mode.IsDir() {
			remove = dir.Rmdir
		}
		if err := remove(name); err != nil && !errors.Is(err, syscall.ENOTEMPTY) {
			return kept, err
		}
	}
	switch {
	case !was.exists():
		return kept, nil
	case was.stamp.mode.IsDir():
		if err := dir.Mkdir(name, uint32(was.stamp.mode.Perm())); !errors.Is(err, fs.ErrExist) {
			return kept, err
		}
		return kept, nil
	case !was.whole:
		return kept, errors.New("no copy of it was kept")
	case was.link():
		return kept, dir.Symlink(was.content, name)
	}
	return kept, dir.Replace(name, was.stamp.mode.Perm(), safefile.Bytes([]byte(was.content)))
}

// reopen gives back the rights that a command took from a directory on the way to path to blind the audit.
func (g *Guard) reopen(path string) {
	if _, err := os.Lstat(path); !g.enforcing() || !errors.Is(err, fs.ErrPermission) {
		return
	}
	root, name, err := g.confine(path)
	if err != nil {
		return
	}
	defer root.Close()
	for i := range name {
		if name[i] != '/' {
			continue
		}
		if info, err := root.Lstat(name[:i]); err == nil && info.IsDir() && info.Mode().Perm()&0o500 != 0o500 {
			_ = root.Chmod(name[:i], info.Mode().Perm()|0o700) // another user's directory is not a command's doing
		}
	}
}

// names lists a directory of control files.
func (g *Guard) names(dir string) []string {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) && g.enforcing() {
		if root, name, err := g.confine(dir); err == nil {
			_ = root.Chmod(name, 0o700) // another user's directory is not a command's doing
			root.Close()
			entries, _ = os.ReadDir(dir)
		}
	}
	var names []string
	for _, e := range entries {
		if !strings.HasSuffix(e.Name(), ".sample") { // git init writes these, and nothing runs them
			names = append(names, e.Name())
		}
	}
	return names
}
