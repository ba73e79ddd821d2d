package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// Prepare readies the mount namespace of a process that is PID 1 of new user,
// mount and PID namespaces. It fails where those give no right to mount.
func Prepare() error {
	// A mount that the host made later would arrive writable.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("mount in a user namespace: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mount a private /proc: %w", err)
	}
	return nil
}

// A Root is a mount namespace that holds one [Spec].
type Root struct {
	namespace int
	layout    layout
	editable  int               // a writable, unattached mount of the root's own file system
	redirects map[string]string // host directory -> where it is mounted
}

// Enter builds a root and moves the calling thread into it for good. The thread
// must be locked, in a process that called [Prepare].
func Enter(spec Spec) (_ *Root, err error) {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return nil, fmt.Errorf("make a mount namespace: %w", err)
	}
	r := &Root{editable: -1, layout: layOut(spec), redirects: map[string]string{}}
	if r.namespace, err = unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return nil, fmt.Errorf("open the mount namespace: %w", err)
	}
	b := builder{layout: r.layout}
	defer b.open.close()
	if r.editable, err = b.build(spec); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close lets the namespace end with its last process.
func (r *Root) Close() {
	unix.Close(r.namespace)
	if r.editable >= 0 {
		unix.Close(r.editable)
	}
}

type builder struct {
	layout    layout
	open      descriptors
	root      int
	skeletons []int // file systems that turn read-only once they are filled
}

func (b *builder) build(spec Spec) (editable int, err error) {
	// The new root has to hang somewhere while it is filled. /proc is the one
	// place sure to exist and to hold no grant.
	proc, err := b.open.keep(clone(unix.AT_FDCWD, "/proc", readOnly))
	if err != nil {
		return -1, fmt.Errorf("copy /proc: %w", err)
	}
	if b.root, err = b.skeleton(); err == nil {
		err = unix.MoveMount(b.root, "", unix.AT_FDCWD, "/proc", unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err == nil {
		editable, err = cloneFD(b.root, writable)
	}
	if err != nil {
		return -1, fmt.Errorf("make the root: %w", err)
	}
	if err := attach(proc, b.root, "/proc"); err != nil {
		return editable, fmt.Errorf("mount /proc: %w", err)
	}
	if err := b.dev(spec.Console); err != nil {
		return editable, fmt.Errorf("make /dev: %w", err)
	}
	for _, e := range b.layout {
		if err := b.mount(e); err != nil {
			return editable, fmt.Errorf("mount %s: %w", e.path, err)
		}
	}

	// What follows is for programs' comfort: a failure takes away, and adds nothing.
	for _, link := range spec.Links {
		if b.ours(link.Path) {
			_ = symlink(link.Target, b.root, link.Path)
		}
	}
	for _, dir := range append([]string{"/run", spec.Home}, spec.Empty...) {
		if b.ours(dir) {
			_, _ = b.open.keep(ensure(b.root, dir, true))
		}
	}

	for _, fd := range b.skeletons {
		if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly}); err != nil {
			return editable, fmt.Errorf("make the root read-only: %w", err)
		}
	}
	// Pivoting onto the same directory stacks the old root on the new one.
	if err := unix.Fchdir(b.root); err != nil {
		return editable, fmt.Errorf("enter the root: %w", err)
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return editable, fmt.Errorf("pivot to the root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return editable, fmt.Errorf("detach the host's root: %w", err)
	}
	return editable, unix.Chdir("/")
}

// ours reports whether making path would leave the host's files alone.
func (b *builder) ours(path string) bool {
	outer, held := b.layout.holder(path)
	return path != "" && (!held || outer.role != granted && !outer.warm)
}

func (b *builder) skeleton() (int, error) {
	fd, err := b.open.keep(create("tmpfs", writable, "mode=0755"))
	b.skeletons = append(b.skeletons, fd)
	return fd, err
}

func (b *builder) mount(e entry) (err error) {
	// These are closed early: a process with threads waits some 10 ms when it first needs a 65th descriptor.
	var open descriptors
	defer open.close()
	var mount int
	switch e.role {
	case skeleton:
		mount, err = b.skeleton()
	case hidden:
		mount, err = b.blank(e.path)
	default:
		attributes := uint64(readOnly)
		if e.write {
			attributes = writable
		}
		if e.role == granted && safefile.Within(e.path, "/dev") && !safefile.Within(e.path, "/dev/shm") {
			attributes = device
		}
		mount, err = open.keep(clone(unix.AT_FDCWD, e.source, attributes))
		if e.role == granted && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	if outer, _ := b.layout.holder(filepath.Dir(e.path)); outer.role == cached {
		clearWay(b.root, outer.path, e.path, isDir(mount))
		// No mount point can be made through a read-only cache. attach reports a failure.
		if !outer.write && !outer.warm {
			if cache, err := open.keep(clone(unix.AT_FDCWD, outer.source, writable)); err == nil {
				_, _ = open.keep(ensure(cache, strings.TrimPrefix(e.path, outer.path), isDir(mount)))
			}
		}
	}
	if err := attach(mount, b.root, e.path); e.role != cached {
		return err
	}
	return nil // a cache with nowhere to lie is only missing
}

// blank returns what hides path: an empty directory, or a file that nobody may read.
func (b *builder) blank(path string) (int, error) {
	at, err := b.open.keep(openNoLinks(b.root, "."+path))
	if err != nil {
		return -1, err
	}
	if isDir(at) {
		return b.skeleton()
	}
	file, err := b.open.keep(ensure(b.root, RedirectDir+"/hidden", false))
	if err != nil {
		return -1, err
	}
	return b.open.keep(cloneFD(file, readOnly))
}

func (b *builder) dev(console string) error {
	bind := func(source, path string) error {
		mount, err := b.open.keep(clone(unix.AT_FDCWD, source, device))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		return attach(mount, b.root, path)
	}
	for _, path := range Devices() {
		if err := bind(path, path); err != nil {
			return err
		}
	}
	if console != "" {
		// Here ttyname finds it. The terminal works without.
		_ = bind(console, "/dev/console")
	}
	pts, err := b.open.keep(create("devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "ptmxmode=0666", "mode=0620"))
	if err != nil {
		return err
	}
	if err := attach(pts, b.root, "/dev/pts"); err != nil {
		return err
	}
	for path, target := range map[string]string{
		"/dev/ptmx": "pts/ptmx", "/dev/fd": "/proc/self/fd",
		"/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1", "/dev/stderr": "/proc/self/fd/2",
	} {
		if err := symlink(target, b.root, path); err != nil {
			return err
		}
	}
	_, err = b.open.keep(ensure(b.root, RedirectDir, true))
	return err
}
