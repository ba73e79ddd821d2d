//go:build linux && !amd64

package confine

import "golang.org/x/sys/unix"

func openCalls() []openCall { return []openCall{{unix.SYS_OPENAT, 2}} }
