package supervisor

import (
	"slices"

	"golang.org/x/sys/unix"

	"belay/internal/sandbox/rootfs"
)

// A stamp notices that a host path has appeared, gone or been replaced: rules and
// mounts hold on to the inode that it had.
type stamp struct {
	path     string
	entries  bool // a change to the directory's entries counts too
	dev, ino uint64
	modified unix.Timespec
}

func stampOf(path string, entries bool) stamp {
	var st unix.Stat_t
	_ = unix.Lstat(path, &st)
	s := stamp{path: path, entries: entries, dev: st.Dev, ino: st.Ino}
	if entries {
		s.modified = st.Mtim
	}
	return s
}

func (w *confinement) outdated() bool {
	return slices.ContainsFunc(w.stamps, func(s stamp) bool { return s != stampOf(s.path, s.entries) })
}

// wanted returns the protections that apply to the spawner.
func (sp *spawner) wanted(protections []rootfs.Protection) []rootfs.Protection {
	if sp.root == nil || sp.profile.Unmasked {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(protections), func(c rootfs.Protection) bool {
		return c.Kind == rootfs.Mask && slices.Contains(sp.profile.Lent, c.Path)
	})
}

// protect mounts the protections, unless this version of them is in place.
func (sp *spawner) protect(protections []rootfs.Protection, version int) error {
	if sp.version == version {
		return nil
	}
	if err := sp.mount(sp.wanted(protections)); err != nil {
		return err
	}
	sp.version, sp.stale = version, sp.hasMoreThan(protections)
	return nil
}

// restore mounts the protections under running commands.
func (sp *spawner) restore(protections []rootfs.Protection, version int) error {
	if sp.restored == version {
		return nil
	}
	if err := sp.mount(sp.wanted(protections)); err != nil {
		return err
	}
	sp.restored = version
	return nil
}

func (sp *spawner) mount(protections []rootfs.Protection) error {
	for _, c := range protections {
		sp.applied[c] = true
	}
	return sp.root.Protect(protections, sp.profile.ReadOnly)
}

// hasUnwanted reports whether the spawner has a protection that is no longer wanted.
func (sp *spawner) hasUnwanted(protections []rootfs.Protection, version int) bool {
	if sp.version == version && !sp.stale {
		return false
	}
	return sp.hasMoreThan(protections)
}

func (sp *spawner) hasMoreThan(protections []rootfs.Protection) bool {
	kept := 0
	for _, c := range protections {
		if sp.applied[c] {
			kept++
		}
	}
	return kept < len(sp.applied)
}
