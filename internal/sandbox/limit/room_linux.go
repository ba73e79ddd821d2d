package limit

import (
	"os"

	"golang.org/x/sys/unix"
)

// allocate returns a file with no name that takes size bytes of dir's disk, or nil.
func allocate(dir string, size int64) *os.File {
	file, err := os.OpenFile(dir, unix.O_TMPFILE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil
	}
	if unix.Fallocate(int(file.Fd()), 0, 0, size) != nil {
		file.Close()
		return nil
	}
	return file
}
