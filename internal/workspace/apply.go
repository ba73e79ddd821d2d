package workspace

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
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
}

// Load returns what stands at p, which came from ForWrite or ForDelete.
func (w *Workspace) Load(p Path) (Image, error) {
	if err := w.policy.CheckWrite(p.real); err != nil {
		return Image{}, err
	}
	return load(w.policy.HostPath(p.real), p.real, func(f *File) error { return w.vet(f, p.names...) })
}

func load(host, name string, vet func(*File) error) (Image, error) {
	dir, err := openDir(filepath.Dir(host))
	if errors.Is(err, fs.ErrNotExist) {
		return Image{}, nil
	}
	if err != nil {
		return Image{}, pathError(name, err)
	}
	defer dir.close()
	base := filepath.Base(host)
	target := make([]byte, maxPathBytes)
	if n, err := unix.Readlinkat(int(dir), base, target); err == nil {
		return Image{Exists: true, Link: true, Data: target[:n]}, nil
	}
	f, err := dir.openChecked(base, name)
	if errors.Is(err, fs.ErrNotExist) {
		return Image{}, nil
	}
	if err != nil {
		return Image{}, err
	}
	defer f.Close()
	if vet != nil {
		if err := vet(f); err != nil {
			return Image{}, err
		}
	}
	img := Image{Exists: true, Mode: f.Info.Mode().Perm()}
	if st, ok := f.Info.Sys().(*syscall.Stat_t); ok {
		img.UID, img.GID = int(st.Uid), int(st.Gid)
	}
	img.Data, err = f.ReadAll(MaxFileBytes)
	return img, err
}

// Apply makes all of the changes or none, each to a different path. A file
// keeps its mode and owner, and missing parents are made. If belay is killed
// meanwhile, every file is whole, and Recover takes back the rest.
//
// The order is: record the intent, write every new content beside its file,
// rename them all, drop the intent. So a full disk stops it before any rename.
func (w *Workspace) Apply(changes []Change) (err error) {
	w.applying.Lock()
	defer w.applying.Unlock()
	in, err := w.intend(changes)
	if err != nil {
		return err
	}
	record, err := w.record(in)
	if err != nil {
		return fmt.Errorf("nothing was changed, because the intent could not be recorded: %w", err)
	}
	defer record.release()
	if err = w.carryOut(in, changes); err == nil {
		return record.drop(len(changes) > 1)
	}
	if _, undoErr := in.rollBack(w.reached); undoErr != nil {
		return fmt.Errorf("%w; and taking back the files written so far failed (%w), so belay tries again at its next start", err, undoErr)
	}
	return errors.Join(fmt.Errorf("nothing was changed: %w", err), record.drop(true))
}

func (w *Workspace) intend(changes []Change) (*intent, error) {
	in := &intent{Version: intentVersion}
	for _, c := range changes {
		if err := w.policy.CheckWrite(c.Path.real); err != nil {
			return nil, err
		}
		if c.Before.Link && !c.Delete {
			return nil, pathError(c.Path.real, unix.ELOOP)
		}
		s := step{Name: c.Path.real, Host: w.policy.HostPath(c.Path.real), Temp: ".belay-" + rand.Text() + ".tmp", Before: c.Before}
		if !c.Delete {
			s.After = digest(c.Data)
			for dir := filepath.Dir(s.Name); !w.exists(dir, ""); dir = filepath.Dir(dir) {
				if host := w.policy.HostPath(dir); !slices.Contains(in.Dirs, host) {
					in.Dirs = append(in.Dirs, host)
				}
			}
		}
		in.Steps = append(in.Steps, s)
	}
	slices.Sort(in.Dirs)
	return in, nil
}

func (w *Workspace) carryOut(in *intent, changes []Change) error {
	if err := w.reached("recorded"); err != nil {
		return err
	}
	for _, host := range in.Dirs {
		err := inParent(host, func(dir handle, base string) error {
			if err := unix.Mkdirat(int(dir), base, 0o777); err != nil && !errors.Is(err, unix.EEXIST) {
				return err
			}
			return dir.sync()
		})
		if err != nil {
			return pathError("making the directory "+filepath.Base(host), err)
		}
	}
	for i, s := range in.Steps {
		if changes[i].Delete {
			continue
		}
		err := inParent(s.Host, func(dir handle, base string) error {
			// A rename would not ask, as a write does.
			if s.Before.Exists && errors.Is(unix.Faccessat(int(dir), base, unix.W_OK, 0), unix.EACCES) {
				return fmt.Errorf("the file is read-only (mode %o); chmod it first if it is meant to change", s.Before.Mode)
			}
			return dir.stage(s.Temp, changes[i].Data, s.Before)
		})
		if err == nil {
			err = w.reached("staged")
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
		err = inParent(s.Host, func(dir handle, base string) error { return dir.commit(s.Temp, base, changes[i].Delete) })
		if err == nil {
			err = w.reached("renamed")
		}
		if err != nil {
			return pathError(s.Name, err)
		}
	}
	return nil
}

func inParent(host string, do func(dir handle, base string) error) error {
	dir, err := openDir(filepath.Dir(host))
	if err != nil {
		return err
	}
	defer dir.close()
	return do(dir, filepath.Base(host))
}

// stage writes data durably to the new file temp, with the mode and owner of
// like if that exists.
func (h handle) stage(temp string, data []byte, like Image) error {
	if like.Link {
		return unix.Symlinkat(string(data), int(h), temp)
	}
	perm := uint32(0o666)
	if like.Exists {
		perm = 0o600
	}
	fd, err := h.openat(temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, perm)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), temp)
	defer f.Close()
	if like.Exists {
		// Only root may give a file away, but the group can often be kept.
		if f.Chown(like.UID, like.GID) != nil {
			_ = f.Chown(-1, like.GID)
		}
		// Some file systems, such as FAT, have no modes to keep.
		if err := f.Chmod(like.Mode); err != nil && !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.ENOTSUP) {
			return err
		}
	}
	if _, err := f.Write(data); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return f.Close()
}

// commit durably puts temp in the place of base, or removes base.
func (h handle) commit(temp, base string, remove bool) (err error) {
	if remove {
		err = unix.Unlinkat(int(h), base, 0)
	} else {
		err = unix.Renameat(int(h), temp, int(h), base)
	}
	if err != nil {
		return err
	}
	return h.sync()
}
