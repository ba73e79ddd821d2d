package undo

import (
	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// reflink is not possible between two open files here.
func reflink(_, _ int) bool { return false }

func syncVolume(safefile.Dir) error { return unix.Sync() }

// birthOf returns when a directory was made, or 0 if its file system does not say.
func birthOf(path string) int64 {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return 0
	}
	return max(st.Btim.Nano(), 0)
}
