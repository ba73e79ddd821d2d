package safefile

import (
	"os"
	"syscall"
)

const holdFlags = syscall.O_EVTONLY | syscall.O_NONBLOCK

func changeTime(st *syscall.Stat_t) int64 { return st.Ctimespec.Nano() }

// PathOf returns "": on macOS the caller has to search for a file that has moved.
func PathOf(*os.File) string { return "" }
