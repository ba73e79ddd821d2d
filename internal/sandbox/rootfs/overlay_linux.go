package rootfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Overlay puts the host's files beneath each warm cache, in the namespace from which roots
// are built. So every root shows the same overlay, as the kernel requires of one upper layer.
// A cache for which the kernel refuses stays cold.
func Overlay(caches []Cache) {
	for _, c := range caches {
		var st unix.Statx_t
		if !c.Warm || unix.Statx(unix.AT_FDCWD, c.Source, 0, unix.STATX_TYPE, &st) != nil || st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
			continue
		}
		if c.Borrowed {
			_ = overlayReadOnly(c.Source, c.Path)
			continue
		}
		work := filepath.Dir(c.Source) + "/work"
		lower := c.Path
		if _, err := os.Lstat(lower); err != nil {
			if _, err := os.Lstat(work); err != nil {
				continue
			}
			// Only an overlay can read a layer that one has written.
			lower = filepath.Dir(c.Source) + "/empty"
			_ = os.Mkdir(lower, 0o700)
		}
		// An overlay cannot write to NFS or to another overlay. The layer is then the session's alone.
		if overlay(lower, c.Source, work, c.Source) != nil && unix.Mount("tmpfs", work, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "") == nil {
			_ = overlay(lower, work+"/files", work+"/work", c.Source)
		}
	}
}

func overlay(lower, upper, work, at string) error {
	_ = os.RemoveAll(work + "/work") // a volatile overlay leaves a mark there
	if err := errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o700)); err != nil {
		return err
	}
	var open descriptors
	defer open.close()
	// Unless it is volatile, an overlay ends by writing out its whole disk.
	options := []string{"userxattr", "index=off", "xino=off", "volatile"}
	for name, path := range map[string]string{"lowerdir": lower, "upperdir": upper, "workdir": work} {
		fd, err := open.keep(openNoLinks(unix.AT_FDCWD, path))
		if err != nil {
			return err
		}
		options = append(options, fmt.Sprintf("%s=/proc/self/fd/%d", name, fd))
	}
	return unix.Mount("overlay", at, "overlay", unix.MS_NOSUID|unix.MS_NODEV, strings.Join(options, ","))
}

// overlayReadOnly shows layer, in its own place, on top of host. A later change to
// either may not show.
func overlayReadOnly(layer, host string) error {
	var open descriptors
	defer open.close()
	top, err := open.keep(openNoLinks(unix.AT_FDCWD, layer))
	if err != nil {
		return err
	}
	bottom, err := open.keep(openNoLinks(unix.AT_FDCWD, host))
	if err != nil {
		return err
	}
	options := fmt.Sprintf("userxattr,xino=off,lowerdir=/proc/self/fd/%d:/proc/self/fd/%d", top, bottom)
	return unix.Mount("overlay", layer, "overlay", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV, options)
}

// Detach takes away the mounts below dir, so that it can be removed.
func Detach(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) // most are no mounts
		}
		return nil
	})
}

// clearWay removes what a command has left in a cache where path is to be mounted.
func clearWay(root int, cache, path string, dir bool) {
	for at := cache; at != path; {
		name, _, deeper := strings.Cut(path[len(at)+1:], "/")
		parent, err := openNoLinks(root, "."+at)
		if err != nil {
			return
		}
		var st unix.Stat_t
		want := uint32(unix.S_IFREG)
		if dir || deeper {
			want = unix.S_IFDIR
		}
		if unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IFMT != want {
			_ = unix.Unlinkat(parent, name, 0)
			_ = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
		}
		unix.Close(parent)
		at += "/" + name
	}
}
