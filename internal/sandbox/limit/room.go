package limit

import (
	"cmp"
	"os"

	"golang.org/x/sys/unix"

	"belay/internal/safefile"
)

// Room is what one command must leave on the disks, for each of the watcher's directories.
type Room struct {
	floors  []uint64 // the bytes that must stay free
	held    []uint64 // those of them that the ballast takes
	ballast []*os.File
}

// Reserve measures the disks before a command starts. On one that is short of room already, the
// command may take half of what is left. A fast writer can use up a small reserve between two
// looks, so a part of that is held in a file with no name until Release.
func (w *Watcher) Reserve() Room {
	const small, mostHeld = 1024 * megabyte, 8 * megabyte
	var r Room
	heldOn := map[uint64]uint64{} // by device
	for _, dir := range w.dirs {
		free, size := space(dir)
		reserve := cmp.Or(uint64(w.limits().FreeDiskMB)*megabyte, min(size/10, 2048*megabyte))
		if free <= reserve {
			reserve = free / 2
		}
		var device uint64
		if info, err := os.Stat(dir); err == nil {
			device = safefile.IDOf(info).Dev
		}
		if n := min(reserve/2, mostHeld); reserve < small && heldOn[device] == 0 {
			if file := allocate(dir, int64(n)); file != nil {
				r.ballast, heldOn[device] = append(r.ballast, file), n
			}
		}
		r.floors, r.held = append(r.floors, reserve), append(r.held, heldOn[device])
	}
	return r
}

// Release frees what Reserve holds.
func (r Room) Release() {
	for _, file := range r.ballast {
		file.Close()
	}
}

func space(dir string) (free, size uint64) {
	var fs unix.Statfs_t
	_ = unix.Statfs(dir, &fs) // then there is no floor
	return fs.Bavail * uint64(fs.Bsize), fs.Blocks * uint64(fs.Bsize)
}
