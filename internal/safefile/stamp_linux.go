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

// Born returns when a file was made, or 0 if its file system does not say. That tells it from an earlier one with its FileID.
func Born(path string) int64 {
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &st) != nil || st.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
}
