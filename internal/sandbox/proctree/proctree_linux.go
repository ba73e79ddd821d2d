package proctree

import (
	"bytes"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Mark gives the calling process the tree's mark, which the children that it
// starts from now on inherit. It reports false if the limit cannot be set.
func (t Tree) Mark() bool {
	var limit unix.Rlimit
	if unix.Prlimit(0, unix.RLIMIT_LOCKS, nil, &limit) != nil {
		return false
	}
	limit.Cur = uint64(t.Family)<<32 | uint64(t.Number)
	return unix.Prlimit(0, unix.RLIMIT_LOCKS, &limit, nil) == nil
}

// Number returns the number of the family's tree that holds a process or thread, or 0.
// The process that marks the trees has the last one's mark itself.
func (f Family) Number(pid int) uint32 {
	var limit unix.Rlimit
	if f == 0 || pid <= 0 || unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil || Family(limit.Cur>>32) != f {
		return 0
	}
	return uint32(limit.Cur)
}

func (t Tree) marks(pid int) bool {
	number := t.Family.Number(pid)
	return number != 0 && (t.Number == 0 || number == t.Number)
}

// Group returns the processes of a process group.
func Group(id int) []int {
	return slices.DeleteFunc(processes(), func(pid int) bool {
		group, _ := unix.Getpgid(pid)
		return group != id
	})
}

// AdoptOrphans makes the caller the parent of any descendant that loses its own,
// and reports whether it could.
func AdoptOrphans() bool { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil }

func processes() []int {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	var pids []int
	for _, name := range names {
		if name[0] <= '9' {
			if pid, err := strconv.Atoi(name); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func parents() map[int]int {
	all := map[int]int{}
	for _, pid := range processes() {
		_, all[pid] = status(pid)
	}
	return all
}

// Stopped reports whether the process runs no code: it is stopped, dead or gone.
func Stopped(pid int) bool {
	state, _ := status(pid)
	return state == 'T' || state == 't' || state == 'Z' || state == 'X'
}

func status(pid int) (state byte, parent int) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The program's name comes first and may hold anything.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 'X', 0
	}
	parent, _ = strconv.Atoi(string(fields[1]))
	return fields[0][0], parent
}
