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

func (w *walls) outdated() bool {
	return slices.ContainsFunc(w.stamps, func(s stamp) bool { return s != stampOf(s.path, s.entries) })
}

// wanted returns those of covers that apply to the view.
func (v *view) wanted(covers []rootfs.Cover) []rootfs.Cover {
	if v.root == nil || v.spec.Bare {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(covers), func(c rootfs.Cover) bool {
		return c.Kind == rootfs.Mask && slices.Contains(v.spec.Reveal, c.Path)
	})
}

// cover mounts covers, unless it has under this serial.
func (v *view) cover(covers []rootfs.Cover, serial int) error {
	if v.serial == serial {
		return nil
	}
	if err := v.mount(v.wanted(covers)); err != nil {
		return err
	}
	v.serial, v.stale = serial, v.hasMoreThan(covers)
	return nil
}

// restore mounts only over paths that were covered before. A running command
// keeps the use of a secret file that it made itself.
func (v *view) restore(covers []rootfs.Cover, serial int) error {
	if v.restored == serial {
		return nil
	}
	known := map[string]bool{}
	for c := range v.covered {
		known[c.Path] = true
	}
	if err := v.mount(slices.DeleteFunc(v.wanted(covers), func(c rootfs.Cover) bool { return !known[c.Path] })); err != nil {
		return err
	}
	v.restored = serial
	return nil
}

func (v *view) mount(covers []rootfs.Cover) error {
	for _, c := range covers {
		v.covered[c] = true
	}
	return v.root.Cover(covers, v.spec.Frozen)
}

// overcovered reports whether the view has a cover that is no longer wanted.
func (v *view) overcovered(covers []rootfs.Cover, serial int) bool {
	if v.serial == serial && !v.stale {
		return false
	}
	return v.hasMoreThan(covers)
}

func (v *view) hasMoreThan(covers []rootfs.Cover) bool {
	kept := 0
	for _, c := range covers {
		if v.covered[c] {
			kept++
		}
	}
	return kept < len(v.covered)
}
