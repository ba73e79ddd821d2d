package safefile

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const holdFlags = syscall.O_EVTONLY | syscall.O_NONBLOCK

func changeTime(st *syscall.Stat_t) int64 { return st.Ctimespec.Nano() }

// PathOf returns "": on macOS the caller has to search for a file that has moved.
func PathOf(*os.File) string { return "" }

// Born returns when a file was made, or 0 if its file system does not say. That tells it from an earlier one with its FileID.
func Born(path string) int64 {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return 0
	}
	return max(st.Btim.Nano(), 0)
}
