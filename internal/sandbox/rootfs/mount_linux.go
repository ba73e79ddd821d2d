package rootfs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Attributes of a mount.
const (
	writable = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = writable | unix.MOUNT_ATTR_RDONLY
	// A device on a read-only mount can be written, but its mode and owner cannot.
	device = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_RDONLY
)

// descriptors closes a batch of descriptors at once.
type descriptors []int

func (d *descriptors) keep(fd int, err error) (int, error) {
	if err == nil {
		*d = append(*d, fd)
	}
	return fd, err
}

func (d *descriptors) close() {
	for _, fd := range *d {
		unix.Close(fd)
	}
}

// openNoLinks opens path itself, even if it is a symlink, and refuses one on the way:
// a command may have put it there since the path was chosen.
func openNoLinks(dir int, path string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(dir, path, &how)
}

func isDir(fd int) bool {
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR
}

// clone returns an unattached copy of the mounts at and beneath path.
func clone(dir int, path string, attributes uint64) (int, error) {
	at, err := openNoLinks(dir, path)
	if err != nil {
		return -1, err
	}
	defer unix.Close(at)
	return cloneFD(at, attributes)
}

func cloneFD(at int, attributes uint64) (int, error) {
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	fd, err := unix.OpenTree(at, "", whole|unix.AT_SYMLINK_NOFOLLOW|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return -1, err
	}
	if err := unix.MountSetattr(fd, "", whole, &unix.MountAttr{Attr_set: attributes}); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// create returns an unattached mount of a new file system. Options are key=value.
func create(fstype string, attributes int, options ...string) (int, error) {
	config, err := unix.Fsopen(fstype, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(config)
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		if err := unix.FsconfigSetString(config, key, value); err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, attributes)
}

func move(mount, onto int) error {
	return unix.MoveMount(mount, "", onto, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// ensure opens path beneath root, first making it and its parents if need be.
func ensure(root int, path string, dir bool) (int, error) {
	fd, err := openNoLinks(root, "."+path)
	if !errors.Is(err, fs.ErrNotExist) || path == "/" {
		return fd, err
	}
	parent, err := ensure(root, filepath.Dir(path), true)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	name := filepath.Base(path)
	if dir {
		err = unix.Mkdirat(parent, name, 0o755)
	} else {
		err = unix.Mknodat(parent, name, unix.S_IFREG, 0)
	}
	if err != nil {
		return -1, err
	}
	return openNoLinks(parent, name)
}

// attach puts mount at path beneath root.
func attach(mount, root int, path string) error {
	at, err := ensure(root, path, isDir(mount))
	if err != nil {
		return err
	}
	defer unix.Close(at)
	return move(mount, at)
}

// symlink makes a link at path beneath root, unless something is there.
func symlink(target string, root int, path string) error {
	parent, err := ensure(root, filepath.Dir(path), true)
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	if err := unix.Symlinkat(target, parent, filepath.Base(path)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
