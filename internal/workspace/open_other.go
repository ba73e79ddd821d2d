//go:build !linux

package workspace

import "golang.org/x/sys/unix"

const searchOnly = unix.O_RDONLY
