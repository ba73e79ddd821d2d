//go:build linux && !amd64

package confine

import "golang.org/x/sys/unix"

// OpenCalls lists those of this architecture.
func OpenCalls() []OpenCall { return []OpenCall{{unix.SYS_OPENAT, 2}} }
