package proctree

import (
	"bytes"
	"os"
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

func (t Tree) marks(pid int) bool {
	var limit unix.Rlimit
	if t.Family == 0 || unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil {
		return false
	}
	return Family(limit.Cur>>32) == t.Family && (t.Number == 0 || uint32(limit.Cur) == t.Number)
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
