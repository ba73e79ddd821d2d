package checkpoint

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// searchOnly opens a directory that may be entered but not listed.
const searchOnly = unix.O_PATH

// chmodat never follows a link, which fchmodat cannot promise before Linux 6.6.
func chmodat(dir int, base string, mode uint32) error {
	fd, err := openat(dir, base, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	if st.Mode&unix.S_IFMT == unix.S_IFLNK {
		return unix.ELOOP
	}
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
}

// reflink makes to share from's blocks, where the file system can.
func reflink(to, from int) bool { return unix.IoctlFileClone(to, from) == nil }

// syncVolume makes everything on fd's file system durable.
func syncVolume(fd int) error { return unix.Syncfs(fd) }
