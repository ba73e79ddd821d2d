//go:build !linux

package checkpoint

import "golang.org/x/sys/unix"

const searchOnly = unix.O_RDONLY

func chmodat(dir int, base string, mode uint32) error {
	return unix.Fchmodat(dir, base, mode, unix.AT_SYMLINK_NOFOLLOW)
}

// reflink is not possible between two open files here.
func reflink(_, _ int) bool { return false }

func syncVolume(int) error { return unix.Sync() }
