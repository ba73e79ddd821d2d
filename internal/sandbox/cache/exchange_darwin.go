package cache

import (
	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

func exchange(path string, dir safefile.Dir, name string) error {
	return unix.RenameatxNp(unix.AT_FDCWD, path, int(dir), name, unix.RENAME_SWAP)
}
