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

// birthOf returns when a directory was made, or 0 if its file system does not say.
func birthOf(path string) int64 {
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &st) != nil || st.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
}
