//go:build !linux

package limit

import "os"

// allocate holds nothing: disks are limited only on Linux.
func allocate(string, int64) *os.File { return nil }
