package undo

import (
	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// reflink is not possible between two open files here.
func reflink(_, _ int) bool { return false }

func syncVolume(safefile.Dir) error { return unix.Sync() }
