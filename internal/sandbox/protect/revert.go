package protect

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"belay/internal/safefile"
)

// quarantine saves a version that the audit is about to discard: a person may have written it.
func (a *auditor) quarantine(path string, n fileState) (where string, err error) {
	if !n.regular() || n.stamp.Size == 0 {
		return "", nil
	}
	if !n.whole {
		return "", errors.New("it cannot be copied")
	}
	dir := a.p.DataDir()
	if dir == "" {
		dir = a.o.StateDir
	}
	dir = filepath.Join(dir, "quarantine")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	name := filepath.Base(path)
	where = filepath.Join(dir, time.Now().UTC().Format("20060102-150405-")+rand.Text()[:6]+"-"+name[:min(len(name), 100)])
	return where, os.WriteFile(where, []byte(n.content), 0o600)
}

// revert makes path what it was, and adds a note. The caller must keep was as the expected state, and not read
// the file again: a command may have changed it once more.
func (a *auditor) revert(path string, was, now fileState) {
	where, err := a.putBack(path, was, now)
	text := "is a control file that the host would run or obey, so it was taken out"
	if was.exists() {
		text = "is a control file that the host would run or obey, so it was put back as it was"
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		a.note(fmt.Sprintf("WARNING: the control file %s was changed and could not be put back (%v); check it before you run git or an editor here", a.short(path), err))
	case was.stamp.Mode.IsDir() && !now.exists(), now.stamp.Mode.IsDir() && !was.exists():
	case where != "":
		a.note(fmt.Sprintf("%s %s; only the user can change it (the new version is in %s)", a.short(path), text, printable(where)))
	default:
		a.note(fmt.Sprintf("%s %s; only the user can change it", a.short(path), text))
	}
}

func (a *auditor) putBack(path string, was, now fileState) (kept string, err error) {
	dir, name, err := a.openParent(path)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	kept, err = a.quarantine(path, now)
	if err != nil || now.stamp.Mode.IsDir() && was.exists() {
		// Under another name it is harmless, and nothing is lost.
		kept = path + ".quarantined-" + rand.Text()[:6]
		if err := dir.Rename(name, filepath.Base(kept)); err != nil {
			return "", err
		}
	} else if now.exists() && (!was.regular() || !was.whole) {
		remove := dir.Unlink
		if now.stamp.Mode.IsDir() {
			remove = dir.Rmdir
		}
		if err := remove(name); err != nil && !errors.Is(err, syscall.ENOTEMPTY) {
			return kept, err
		}
	}
	switch {
	case !was.exists():
		return kept, nil
	case was.stamp.Mode.IsDir():
		if err := dir.Mkdir(name, uint32(was.stamp.Mode.Perm())); !errors.Is(err, fs.ErrExist) {
			return kept, err
		}
		return kept, nil
	case !was.whole:
		return kept, errors.New("no copy of it was kept")
	case was.link():
		return kept, dir.Symlink(was.content, name)
	}
	return kept, dir.Replace(name, was.stamp.Mode.Perm(), safefile.Bytes([]byte(was.content)))
}

// regainAccess gives back the rights that a command took from a directory on the way to path,
// without which the audit could not see it.
func (a *auditor) regainAccess(path string) {
	if _, err := os.Lstat(path); !a.enforcing() || !errors.Is(err, fs.ErrPermission) {
		return
	}
	root, name, err := a.openGrant(path)
	if err != nil {
		return
	}
	defer root.Close()
	for i := range name {
		if name[i] != '/' {
			continue
		}
		if info, err := root.Lstat(name[:i]); err == nil && info.IsDir() && info.Mode().Perm()&0o500 != 0o500 {
			_ = root.Chmod(name[:i], info.Mode().Perm()|0o700) // it fails on another user's directory, which no command can have closed
		}
	}
}

// names lists a directory of control files.
func (a *auditor) names(dir string) []string {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) && a.enforcing() {
		if root, name, err := a.openGrant(dir); err == nil {
			_ = root.Chmod(name, 0o700) // it fails on another user's directory, which no command can have closed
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

func (a *auditor) writableGrant(path string) (string, error) {
	for _, grant := range a.p.Confined().Grants() {
		if grant.Write && grant.Path != path && safefile.Within(path, grant.Path) {
			return grant.Path, nil
		}
	}
	return "", fmt.Errorf("%s is not inside a writable directory", path)
}

// openGrant opens the writable grant around path. A link can still lead elsewhere inside it, so this is for
// making directories and giving their owner rights.
func (a *auditor) openGrant(path string) (root *os.Root, name string, err error) {
	grant, err := a.writableGrant(path)
	if err == nil {
		root, err = os.OpenRoot(grant)
	}
	return root, filepath.Join(".", path[len(grant):]), err
}

// openParent opens the directory that holds path, which must lie in a writable grant with no link on the way.
func (a *auditor) openParent(path string) (dir safefile.Dir, name string, err error) {
	grant, name, err := a.openGrant(path)
	if err != nil {
		return -1, "", err
	}
	defer grant.Close()
	parent := filepath.Dir(name)
	// A command that has made the directory read-only must not get to keep its file.
	if info, err := grant.Lstat(parent); err == nil && info.IsDir() && info.Mode().Perm()&0o700 != 0o700 {
		_ = grant.Chmod(parent, info.Mode().Perm()|0o700) // the next step reports a failure
	}
	dir, err = safefile.OpenDir(filepath.Dir(path))
	return dir, filepath.Base(path), err
}

// replaceOwn replaces a file of belay's in a directory that commands can fill but cannot move.
func replaceOwn(path, content string) error {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.RemoveAll(path) // the next step reports a failure
	}
	return safefile.WriteFile(path, []byte(content), 0o600)
}
