package limit

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// This file reads Linux's figures. Where they are missing, nothing counts as used.

// field adds up the numbers that follow these names, each at the start of a line of a file.
func field(path string, names ...string) (sum uint64) {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		for _, name := range names {
			if len(words) > 1 && words[0] == name {
				n, _ := strconv.ParseUint(words[1], 10, 64)
				sum += n
			}
		}
	}
	return sum
}

// number reads a file that holds a limit. "max", or no file, is no limit.
func number(path string) uint64 {
	text, _ := os.ReadFile(path)
	n, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return math.MaxInt64 / 16
	}
	return min(n, math.MaxInt64/16)
}

func proc(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func resident(pid int) uint64 {
	return field(proc(pid, "status"), "RssAnon:", "RssShmem:", "VmSwap:") << 10
}

// ownMemory counts a shared page in part, and leaves out files that the kernel can drop.
func ownMemory(pid int) uint64 {
	if share := field(proc(pid, "smaps_rollup"), "Pss_Anon:", "Pss_Shmem:", "SwapPss:"); share > 0 {
		return share << 10
	}
	return resident(pid)
}

// anonymous is ownMemory without what is mapped from files in memory.
func anonymous(pid int) uint64 {
	return field(proc(pid, "smaps_rollup"), "Pss_Anon:", "SwapPss:") << 10
}

// stored returns the bytes that these files and directories take.
func stored(paths []string) (total uint64) {
	for _, top := range paths {
		_ = filepath.WalkDir(top, func(path string, _ fs.DirEntry, _ error) error { // what vanishes counts for nothing
			var st unix.Stat_t
			if unix.Lstat(path, &st) == nil {
				total += uint64(st.Blocks) * 512
			}
			return nil
		})
	}
	return total
}

func written(pid int) uint64 { return field(proc(pid, "io"), "wchar:", "write_bytes:") }

// machineSize returns the memory and the tasks that belay's machine or container allows.
func machineSize() (memory, tasks uint64) {
	memory = number(cgroupRoot + "/memory/memory.limit_in_bytes")
	if total := field("/proc/meminfo", "MemTotal:") << 10; total > 0 {
		memory = min(memory, total)
	}
	tasks = min(number("/proc/sys/kernel/pid_max"), number("/proc/sys/kernel/threads-max"), number(cgroupRoot+"/pids/pids.max"))
	for dir := currentCgroup(); len(dir) >= len(cgroupRoot); dir = dir[:strings.LastIndexByte(dir, '/')] {
		memory, tasks = min(memory, number(dir+"/memory.max")), min(tasks, number(dir+"/pids.max"))
	}
	return memory, tasks
}
