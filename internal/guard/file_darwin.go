package guard

import (
	"os"
	"syscall"
)

// holdFlags open any kind of file without reading it.
const holdFlags = syscall.O_EVTONLY | syscall.O_NONBLOCK

func changeTime(st *syscall.Stat_t) int64 { return st.Ctimespec.Nano() }

// pathOf leaves a moved file to the walk, which runs before each command here.
func pathOf(*os.File) string { return "" }
