package supervisor

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
	"belay/internal/sandbox/confine"
	"belay/internal/sandbox/rootfs"
)

// A confinement is what a spawner was built from, and what has been mounted in it since.
type confinement struct {
	stamps  []stamp      // the host files that it was built from
	root    *rootfs.Root // nil without namespaces
	applied map[rootfs.Protection]bool
	// The versions of the protections that were last mounted in full, and last restored.
	version, restored int
	stale             bool // protections that are no longer wanted stayed, for a running command
}

func (w *confinement) close() {
	if w.root != nil {
		w.root.Close()
	}
}

// confine takes from the calling thread all that the profile does not grant.
func (sp *spawner) confine(namespaces bool, reopen []int) error {
	spec := sp.profile.Root
	// Stamps come first, so that a change during the build outdates it.
	listed := map[string]bool{}
	for _, g := range spec.Grants {
		if listed[g.Path] = g.List; g.List || !listed[filepath.Dir(g.Path)] {
			sp.stamps = append(sp.stamps, stampOf(g.Path, g.List))
		}
	}
	for _, standIn := range sp.profile.StandIns {
		sp.stamps = append(sp.stamps, stampOf(standIn.Path, false))
	}
	for _, path := range spec.Hidden {
		sp.stamps = append(sp.stamps, stampOf(path, false))
	}

	scope := confine.AbstractSockets
	if !namespaces {
		// With them, the PID namespace keeps signals in, and a command may
		// still end a server that runs under another profile.
		scope |= confine.Signals
	}
	rules, err := confine.NewRuleset(sp.profile.ABI, scope)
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
		if sp.root, err = rootfs.Enter(spec); err != nil {
			return err
		}
		sp.applied = map[rootfs.Protection]bool{}
		err = errors.Join(sp.root.Protect(sp.profile.StandIns, true), allowRoot(rules, spec))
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
	return filter(sp.profile, namespaces, reopen).Install()
}

// mountCaches is for a thread that is not confined.
func mountCaches(profile *Profile) { rootfs.Overlay(profile.Root.Caches) }

func listenForCalls(traps string) (int, error) { return confine.Listen([]byte(traps)) }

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
		if safefile.Within(g.Path, "/dev") {
			access |= confine.Device
		}
	}
	if g.Socket {
		access |= confine.Connect
	}
	return access
}

// allowRoot repeats in Landlock what the mounts of the root say. That holds paths
// which leave the root, such as /proc/self/fd/N, and governs sockets.
func allowRoot(rules *confine.Ruleset, spec rootfs.Spec) error {
	errs := []error{
		rules.AllowIfPresent("/", confine.Read|confine.Execute),
		rules.AllowIfPresent("/dev", confine.Device),
		rules.AllowIfPresent("/tmp", confine.Write),
		rules.AllowIfPresent("/dev/shm", confine.Write),
		rules.AllowIfPresent(rootfs.RedirectDir, confine.Write),
	}
	for _, g := range spec.Grants {
		if g.Write || g.Socket {
			errs = append(errs, rules.AllowIfPresent(g.Path, accessFor(g)))
		}
	}
	for _, c := range spec.Caches {
		// One inside another needs no rule, and a command could have put a link there.
		inner := slices.ContainsFunc(spec.Caches, func(o rootfs.Cache) bool { return safefile.Within(filepath.Dir(c.Path), o.Path) })
		if c.Write && !inner {
			errs = append(errs, rules.AllowIfPresent(c.Path, confine.Write))
		}
	}
	return errors.Join(errs...)
}

// allowHost grants the host's own paths, for the basic tier.
func allowHost(rules *confine.Ruleset, spec rootfs.Spec) error {
	errs := []error{rules.AllowIfPresent("/proc", confine.Read)}
	for _, path := range append(rootfs.Devices(), "/dev/ptmx", "/dev/pts") {
		errs = append(errs, rules.AllowIfPresent(path, confine.Device))
	}
	for _, g := range spec.Grants {
		errs = append(errs, rules.AllowIfPresent(g.Path, accessFor(g)))
	}
	return errors.Join(errs...)
}

func unmountCaches(dir string) { rootfs.Detach(dir) }
