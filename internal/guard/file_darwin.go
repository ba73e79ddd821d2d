package guard

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// holdFlags open any kind of file without reading it.
const holdFlags = syscall.O_EVTONLY | syscall.O_NONBLOCK

func changeTime(st *syscall.Stat_t) int64 { return st.Ctimespec.Nano() }

// pathOf leaves a moved file to the walk, which runs before each command here.
func pathOf(*os.File) string { return "" }

// exchange swaps two names in a directory in one step.
func exchange(dir int, a, b string) error { return unix.RenameatxNp(dir, a, dir, b, unix.RENAME_SWAP) }

func openNoLinks(path string, flags int) (int, error) {
	return unix.Open(path, flags|unix.O_NOFOLLOW_ANY, 0)
}
