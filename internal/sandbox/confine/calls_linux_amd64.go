package confine

import "golang.org/x/sys/unix"

// OpenCalls lists those of this architecture.
func OpenCalls() []OpenCall { return []OpenCall{{unix.SYS_OPENAT, 2}, {unix.SYS_OPEN, 1}} }
