package safefile

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const holdFlags = unix.O_PATH

func changeTime(st *syscall.Stat_t) int64 { return st.Ctim.Nano() }

// PathOf returns where an open file is now, or "" if that is not known, as without /proc.
func PathOf(f *os.File) string {
	path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(f.Fd())))
	return path
}
