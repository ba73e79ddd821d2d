package proctree

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"
)

// Mark reports false: macOS has no inherited value that another process can read.
func (Tree) Mark() bool { return false }

func (Tree) marks(int) bool { return false }

// AdoptOrphans reports false: on macOS orphans always go to launchd.
func AdoptOrphans() bool { return false }

func processes() []int { return slices.Collect(maps.Keys(parents())) }

func parents() map[int]int {
	list, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	all := make(map[int]int, len(list))
	for i := range list {
		all[int(list[i].Proc.P_pid)] = int(list[i].Eproc.Ppid)
	}
	return all
}

// Stopped reports whether the process runs no code: it is stopped, dead or gone.
func Stopped(pid int) bool {
	const sstop, szomb = 4, 5 // <sys/proc.h>
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err != nil || info.Proc.P_stat == sstop || info.Proc.P_stat == szomb
}
