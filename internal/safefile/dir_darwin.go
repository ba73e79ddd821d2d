package safefile

import "golang.org/x/sys/unix"

const searchOnly = unix.O_RDONLY

// Chmod sets the mode of name.
func (d Dir) Chmod(name string, mode uint32) error {
	return unix.Fchmodat(int(d), name, mode, unix.AT_SYMLINK_NOFOLLOW)
}

// exchange swaps two names in one step. Not every file system can.
func (d Dir) exchange(a, b string) error {
	return unix.RenameatxNp(int(d), a, int(d), b, unix.RENAME_SWAP)
}
