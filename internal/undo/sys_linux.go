package undo

import (
	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// reflink makes to share from's blocks, where the file system can.
func reflink(to, from int) bool { return unix.IoctlFileClone(to, from) == nil }

// syncVolume makes everything on dir's file system durable.
func syncVolume(dir safefile.Dir) error {
	fd, err := dir.Open(".", unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Syncfs(fd)
}
