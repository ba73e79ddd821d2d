package cache

import (
	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

func exchange(path string, dir safefile.Dir, name string) error {
	if unix.Renameat2(unix.AT_FDCWD, path, int(dir), name, unix.RENAME_EXCHANGE) == nil {
		return nil
	}
	// Some file systems, such as NFS, cannot do it at a stroke.
	_ = dir.Unlink(name)
	return unix.Renameat(unix.AT_FDCWD, path, int(dir), name)
}
