package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// MaxFileBytes is the size of the largest file that can be changed.
const MaxFileBytes = 64 << 20

// An Image is what stands at a path.
type Image struct {
	Exists bool `json:"exists"`
	// Data is the file's content or, if Link is set, the link's target.
	Data []byte      `json:"data,omitempty"`
	Link bool        `json:"link,omitempty"`
	Mode fs.FileMode `json:"mode,omitempty"`
	UID  int         `json:"uid,omitempty"`
	GID  int         `json:"gid,omitempty"`
	// Attributes are the extended ones.
	Attributes map[string][]byte `json:"attributes,omitempty"`
	// Names counts the file's hard links.
	Names int `json:"-"`
}

func (i Image) same(j Image) bool {
	return i.Exists == j.Exists && i.Link == j.Link && i.Mode == j.Mode && bytes.Equal(i.Data, j.Data)
}

// A Change replaces what Load found at Path with Data, or deletes it.
type Change struct {
	Path   Path
	Before Image
	Data   []byte
	Delete bool

	sameAsLast bool // it is another name of the file in the change before it
}

// Load returns what stands at p, which came from ForWrite or ForDelete.
func (w *Workspace) Load(p Path) (Image, error) {
	if err := w.mayWrite(p.real); err != nil {
		return Image{}, err
	}
	return load(w.policy().HostPath(p.real), p.real, func(f *safefile.File) error { return w.refuseSecret(f, p.names...) })
}

func load(host, name string, refuseSecret func(*safefile.File) error) (Image, error) {
	dir, err := safefile.OpenDir(filepath.Dir(host))
	if errors.Is(err, fs.ErrNotExist) {
		return Image{}, nil
	}
	if err != nil {
		return Image{}, pathError(name, err)
	}
	defer dir.Close()
	base := filepath.Base(host)
	if target, err := dir.Readlink(base); err == nil {
		return Image{Exists: true, Link: true, Data: []byte(target)}, nil
	}
	f, err := dir.OpenFile(base, name)
	if errors.Is(err, fs.ErrNotExist) {
		return Image{}, nil
	}
	if err != nil {
		return Image{}, pathError(name, err)
	}
	defer f.Close()
	if refuseSecret != nil {
		if err := refuseSecret(f); err != nil {
			return Image{}, err
		}
	}
	img := Image{Exists: true, Mode: f.Info.Mode().Perm(), Attributes: safefile.Attributes(f.File), Names: linkCount(f.Info)}
	if st, ok := f.Info.Sys().(*syscall.Stat_t); ok {
		img.UID, img.GID = int(st.Uid), int(st.Gid)
	}
	img.Data, err = f.ReadAll(MaxFileBytes)
	return img, err
}

// Apply makes all of the changes or none, each to a different path. A file
// keeps its mode, owner and attributes, and missing parents are made. If belay is killed
// meanwhile, every file is whole, and Recover takes back the rest.
//
// The order is: record the intent, write every new content beside its file,
// rename them all, drop the intent. So a full disk stops it before any rename.
func (w *Workspace) Apply(changes []Change) (err error) {
	w.applying.Lock()
	defer w.applying.Unlock()
	changes = withHardLinks(changes)
	in, err := w.intend(changes)
	if err != nil {
		return err
	}
	lock, err := w.record(in)
	if err != nil {
		return fmt.Errorf("nothing was changed, because the intent could not be recorded: %w", err)
	}
	defer lock.Unlock()
	if err = w.write(in, changes); err == nil {
		return drop(lock, len(changes) > 1)
	}
	if _, undoErr := in.rollBack(w.afterStep); undoErr != nil {
		return fmt.Errorf("%w; and taking back the files written so far failed (%w), so belay tries again at its next start", err, undoErr)
	}
	return errors.Join(fmt.Errorf("nothing was changed: %w", err), drop(lock, true))
}

func (w *Workspace) intend(changes []Change) (*intent, error) {
	in := &intent{Version: intentVersion}
	for _, c := range changes {
		if err := w.mayWrite(c.Path.real); err != nil {
			return nil, err
		}
		if c.Before.Link && !c.Delete {
			return nil, pathError(c.Path.real, unix.ELOOP)
		}
		s := step{Name: c.Path.real, Host: w.policy().HostPath(c.Path.real), Temp: safefile.TempName(), Before: c.Before}
		if !c.Delete {
			if w.opts.Authored != nil {
				w.opts.Authored(c.Data)
			}
			s.After = digest(c.Data)
			for dir := filepath.Dir(s.Name); !w.exists(dir, ""); dir = filepath.Dir(dir) {
				if host := w.policy().HostPath(dir); !slices.Contains(in.Dirs, host) {
					in.Dirs = append(in.Dirs, host)
				}
			}
		}
		in.Steps = append(in.Steps, s)
	}
	slices.Sort(in.Dirs)
	return in, nil
}

func (w *Workspace) write(in *intent, changes []Change) error {
	if err := w.afterStep("recorded"); err != nil {
		return err
	}
	for _, host := range in.Dirs {
		err := safefile.InParent(host, func(dir safefile.Dir, base string) error {
			if err := dir.Mkdir(base, 0o777); err == nil {
				w.made(host)
			} else if !errors.Is(err, unix.EEXIST) {
				return err
			}
			return dir.Sync()
		})
		if err != nil {
			return pathError("making the directory "+filepath.Base(host), err)
		}
	}
	for i, s := range in.Steps {
		if changes[i].Delete {
			continue
		}
		err := safefile.InParent(s.Host, func(dir safefile.Dir, base string) error {
			// A rename ignores the file's own mode, so check it as a write would.
			if s.Before.Exists && errors.Is(unix.Faccessat(int(dir), base, unix.W_OK, 0), unix.EACCES) {
				return fmt.Errorf("the file is read-only (mode %o); chmod it first if it is meant to change", s.Before.Mode)
			}
			if changes[i].sameAsLast {
				return safefile.InParent(in.Steps[i-1].Host, func(from safefile.Dir, _ string) error {
					return unix.Linkat(int(from), in.Steps[i-1].Temp, int(dir), s.Temp, 0)
				})
			}
			return stage(dir, s.Temp, changes[i].Data, s.Before)
		})
		if err == nil {
			err = w.afterStep("staged")
		}
		if err != nil {
			return pathError(s.Name, err)
		}
	}
	for i, s := range in.Steps {
		now, err := w.Load(changes[i].Path)
		if err != nil {
			return err
		}
		if !now.same(s.Before) {
			return fmt.Errorf("%s %w; read it again", s.Name, ErrChanged)
		}
		in.begun = i + 1
		err = safefile.InParent(s.Host, func(dir safefile.Dir, base string) error { return commit(dir, s.Temp, base, changes[i].Delete) })
		if err == nil {
			w.made(s.Name)
			err = w.afterStep("renamed")
		}
		if err != nil {
			return pathError(s.Name, err)
		}
	}
	return nil
}

// stage writes data durably to the new file temp, with the mode and owner of
// like if that exists.
func stage(dir safefile.Dir, temp string, data []byte, like Image) error {
	write := safefile.Bytes(data)
	switch {
	case like.Link:
		return dir.Symlink(string(data), temp)
	case !like.Exists:
		return dir.Stage(temp, 0o666, safefile.Durably(write))
	}
	return dir.Stage(temp, 0o600, safefile.Durably(safefile.WithMode(like.Mode, func(f *os.File) error {
		// Only root may give a file away, but the group can often be kept.
		if f.Chown(like.UID, like.GID) != nil {
			_ = f.Chown(-1, like.GID)
		}
		safefile.SetAttributes(f, like.Attributes)
		return write(f)
	})))
}

// commit durably puts temp in the place of base, or removes base.
func commit(dir safefile.Dir, temp, base string, remove bool) (err error) {
	if remove {
		err = dir.Unlink(base)
	} else {
		err = dir.Rename(temp, base)
	}
	if err != nil {
		return err
	}
	return dir.Sync()
}
