package rootfs

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
)

// Protect mounts each protection that is not in place, for every process in the root. It
// never unmounts: a running command could move a secret under the protection that is
// about to go. A path that the root does not show is passed over. With allReadOnly, the
// targets of redirects are read-only too.
func (r *Root) Protect(protections []Protection, allReadOnly bool) error {
	protections = slices.SortedStableFunc(slices.Values(protections), func(a, b Protection) int {
		return cmp.Or(cmp.Compare(len(a.Path), len(b.Path)), cmp.Compare(a.Kind, b.Kind))
	})
	// Each needs a descriptor meanwhile, and a process may have only a thousand.
	for some := range slices.Chunk(protections, 256) {
		if err := r.protectSome(some, allReadOnly); err != nil {
			return err
		}
	}
	return nil
}

func (r *Root) protectSome(protections []Protection, allReadOnly bool) error {
	return confine.OnThread(func() error {
		var open descriptors
		defer open.close()
		// Sources can be copied only from the namespace that shows them.
		sources := make([]int, len(protections))
		for i, c := range protections {
			var err error
			switch {
			case c.Kind == Mask, c.Kind == Redirect && allReadOnly:
				sources[i], err = open.keep(clone(unix.AT_FDCWD, c.Source, readOnly))
			case c.Kind == Redirect:
				sources[i], err = open.keep(clone(unix.AT_FDCWD, filepath.Dir(c.Source), writable))
			}
			if err != nil {
				return fmt.Errorf("open the stand-in for %s: %w", c.Path, err)
			}
		}
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return err
		}
		if err := unix.Setns(r.namespace, unix.CLONE_NEWNS); err != nil {
			return fmt.Errorf("enter the mount namespace: %w", err)
		}
		for i, c := range protections {
			if c.Kind == Redirect && allReadOnly {
				c.Kind = Mask
			}
			if err := r.protect(c, sources[i]); err != nil {
				return fmt.Errorf("protect %s: %w", c.Path, err)
			}
		}
		return nil
	})
}

func (r *Root) protect(c Protection, source int) error {
	var open descriptors
	defer open.close()
	at, err := open.keep(openNoLinks(unix.AT_FDCWD, c.Path))
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		if outer, _ := r.layout.holder(c.Path); outer.role == granted {
			return ErrMoved
		}
		return nil
	} else if err != nil {
		return err
	}
	var st unix.Statx_t
	if err := unix.Statx(at, "", unix.AT_EMPTY_PATH, unix.STATX_TYPE|unix.STATX_INO, &st); err != nil {
		return err
	}
	mounted := st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
	// An overlay gives a file a new inode when it copies it.
	if outer, _ := r.layout.holder(c.Path); !mounted && !outer.warm && c.Inode != 0 && c.Inode != st.Ino {
		return ErrMoved
	}

	switch c.Kind {
	case Fixed:
		if mounted {
			return nil
		}
		source, err = open.keep(cloneFD(at, writable))
	case ReadOnly:
		var fs unix.Statfs_t
		if mounted && unix.Fstatfs(at, &fs) == nil && fs.Flags&unix.ST_RDONLY != 0 {
			return nil
		}
		source, err = open.keep(cloneFD(at, readOnly))
	case Mask:
		if mounted && sameFile(at, source) {
			return nil
		}
	case Redirect:
		if source, err = open.keep(r.link(c.Source, source)); err == nil && mounted && sameFile(at, source) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	if err = move(source, at); errors.Is(err, unix.ENOENT) {
		return ErrMoved
	} else if err == nil && c.Kind == Mask && st.Mode&unix.S_IFMT == unix.S_IFDIR {
		r.layout = append(r.layout, entry{role: hidden, path: c.Path})
	}
	return err
}

// link returns a mount of a symlink to the host file target, whose directory's
// mount is dir. Git locks and renames beside the file that a symlink leads to,
// which it could not do to a file that is itself a mount.
func (r *Root) link(target string, dir int) (int, error) {
	inside, known := r.redirects[filepath.Dir(target)]
	if !known {
		inside = RedirectDir + "/" + strconv.Itoa(len(r.redirects))
		r.redirects[filepath.Dir(target)] = inside
	}
	point, err := ensure(r.editable, inside, true)
	if err != nil {
		return -1, err
	}
	unix.Close(point)
	at, err := openNoLinks(unix.AT_FDCWD, inside)
	if err != nil {
		return -1, err
	}
	defer unix.Close(at)
	if !sameFile(at, dir) {
		if err := move(dir, at); err != nil {
			return -1, err
		}
	}
	name := filepath.Base(target)
	if err := symlink(inside+"/"+name, r.editable, inside+"-"+name); err != nil {
		return -1, err
	}
	return clone(unix.AT_FDCWD, inside+"-"+name, readOnly)
}

func sameFile(a, b int) bool {
	var sa, sb unix.Stat_t
	return unix.Fstat(a, &sa) == nil && unix.Fstat(b, &sb) == nil && sa.Dev == sb.Dev && sa.Ino == sb.Ino
}
