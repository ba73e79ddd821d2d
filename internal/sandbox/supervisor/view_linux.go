package supervisor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/confine"
	"belay/internal/sandbox/rootfs"
)

// walls is what a view knows of its own confinement.
type walls struct {
	stamps  []stamp      // the host files that it was built from
	root    *rootfs.Root // nil without namespaces
	covered map[rootfs.Cover]bool
	// The serials of the covers that were last mounted in full, and last restored.
	serial, restored int
	stale            bool // covers that are no longer wanted stayed, for a running command
}

func (w *walls) close() {
	if w.root != nil {
		w.root.Close()
	}
}

// confine takes from the calling thread all that the view does not grant.
func (v *view) confine(namespaces bool, reopen []int) error {
	spec := v.spec.Root
	// Stamps come first, so that a change during the build outdates it.
	listed := map[string]bool{}
	for _, g := range spec.Grants {
		if listed[g.Path] = g.List; g.List || !listed[filepath.Dir(g.Path)] {
			v.stamps = append(v.stamps, stampOf(g.Path, g.List))
		}
	}
	for _, path := range spec.Hidden {
		v.stamps = append(v.stamps, stampOf(path, false))
	}

	scope := confine.AbstractSockets
	if !namespaces {
		// With them, the PID namespace keeps signals in, and a command may
		// still end a server that runs in another view.
		scope |= confine.Signals
	}
	rules, err := confine.NewRuleset(v.spec.ABI, scope)
	if err != nil {
		return err
	}
	defer rules.Close()
	for _, fd := range reopen {
		if name := allowReopening(rules, fd); name != "" {
			spec.Console = name
		}
	}
	if namespaces {
		if v.root, err = rootfs.Enter(spec); err != nil {
			return err
		}
		v.covered = map[rootfs.Cover]bool{}
		err = allowRoot(rules, spec)
	} else {
		err = allowHost(rules, spec)
	}
	if err != nil {
		return err
	}
	if err := confine.DropPrivileges(); err != nil {
		return err
	}
	if err := rules.Restrict(); err != nil {
		return err
	}
	return filter(v.spec, namespaces).Install()
}

// allowReopening lets /dev/stdout and the like work on a file or terminal, with
// no more rights than fd has. It returns the name of a terminal.
func allowReopening(rules *confine.Ruleset, fd int) (terminal string) {
	var st unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || unix.Fstat(fd, &st) != nil {
		return ""
	}
	access := confine.Read
	if _, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil {
		access = confine.Device
		terminal, _ = os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	} else if st.Mode&unix.S_IFMT == unix.S_IFDIR {
		return ""
	} else if flags&unix.O_ACCMODE != unix.O_RDONLY {
		access = confine.Write
	}
	// Landlock takes no rule for a pipe, and needs none.
	_ = rules.AllowFD(fd, access)
	return terminal
}

func accessFor(g rootfs.Grant) confine.Access {
	if g.List {
		return confine.List
	}
	access := confine.Read | confine.Execute
	if g.Write {
		access |= confine.Write
		if rootfs.Within(g.Path, "/dev") {
			access |= confine.Device
		}
	}
	if g.Socket {
		access |= confine.Connect
	}
	return access
}

// allow passes over a path that the user cannot reach either.
func allow(rules *confine.Ruleset, path string, access confine.Access) error {
	err := rules.Allow(path, access)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	return err
}

// allowRoot repeats in Landlock what the mounts of the root say. That holds paths
// which leave the root, such as /proc/self/fd/N, and governs sockets.
func allowRoot(rules *confine.Ruleset, spec rootfs.Spec) error {
	errs := []error{
		allow(rules, "/", confine.Read|confine.Execute),
		allow(rules, "/dev", confine.Device),
		allow(rules, "/tmp", confine.Write),
		allow(rules, "/dev/shm", confine.Write),
		allow(rules, rootfs.RedirectDir, confine.Write),
	}
	for _, g := range spec.Grants {
		if g.Write || g.Socket {
			errs = append(errs, allow(rules, g.Path, accessFor(g)))
		}
	}
	return errors.Join(errs...)
}

// allowHost grants the host's own paths, for the basic tier.
func allowHost(rules *confine.Ruleset, spec rootfs.Spec) error {
	errs := []error{allow(rules, "/proc", confine.Read)}
	for _, path := range append(rootfs.Devices(), "/dev/ptmx", "/dev/pts") {
		errs = append(errs, allow(rules, path, confine.Device))
	}
	for _, g := range spec.Grants {
		errs = append(errs, allow(rules, g.Path, accessFor(g)))
	}
	return errors.Join(errs...)
}
