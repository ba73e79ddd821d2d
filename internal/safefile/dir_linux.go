package safefile

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// searchOnly opens a directory that may be entered but not listed.
const searchOnly = unix.O_PATH

// Chmod sets the mode of name. It goes through a descriptor, since fchmodat
// follows links before Linux 6.6.
func (d Dir) Chmod(name string, mode uint32) error {
	fd, err := d.Open(name, unix.O_PATH, 0)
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

// exchange swaps two names in one step. Not every file system can.
func (d Dir) exchange(a, b string) error {
	return unix.Renameat2(int(d), a, int(d), b, unix.RENAME_EXCHANGE)
}
