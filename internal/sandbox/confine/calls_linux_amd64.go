package confine

import "golang.org/x/sys/unix"

func openCalls() []openCall { return []openCall{{unix.SYS_OPENAT, 2}, {unix.SYS_OPEN, 1}} }
