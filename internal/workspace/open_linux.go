package workspace

import "golang.org/x/sys/unix"

// searchOnly opens a directory that one may pass through but not list.
const searchOnly = unix.O_PATH
