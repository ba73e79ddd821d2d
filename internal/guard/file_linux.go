package guard

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// holdFlags open any kind of file without reading it.
const holdFlags = unix.O_PATH

func changeTime(st *syscall.Stat_t) int64 { return st.Ctim.Nano() }

// pathOf returns where an open file is now, or "".
func pathOf(f *os.File) string {
	path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(f.Fd()))) // without /proc, the walk has to find it
	return path
}
