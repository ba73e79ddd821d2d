package limit

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const cgroupRoot = "/sys/fs/cgroup"

// currentCgroup returns the directory of belay's cgroup, in version 2.
func currentCgroup() string {
	text, _ := os.ReadFile("/proc/self/cgroup")
	_, path, _ := strings.Cut("\n"+string(text), "\n0::")
	return filepath.Join(cgroupRoot, filepath.Clean("/"+strings.TrimSpace(path)))
}

// cgroups makes one cgroup for each command, inside the one that was delegated to belay.
type cgroups struct{ dir string }

// ownLeaf is where belay itself goes: a cgroup that limits its children can hold no process.
const ownLeaf = "belay-main"

// ownCgroup returns nil unless belay is alone in a cgroup that it may divide.
func ownCgroup() *cgroups {
	dir, self := currentCgroup(), strconv.Itoa(os.Getpid())
	if filepath.Base(dir) == ownLeaf+self {
		return &cgroups{filepath.Dir(dir)}
	}
	members, _ := os.ReadFile(dir + "/cgroup.procs")
	controllers, _ := os.ReadFile(dir + "/cgroup.controllers")
	if string(members) != self+"\n" || !strings.Contains(string(controllers), "memory") || !strings.Contains(string(controllers), "pids") {
		return nil
	}
	leaf := filepath.Join(dir, ownLeaf+self)
	if os.Mkdir(leaf, 0o755) != nil || !set(leaf, "cgroup.procs", self) || !set(dir, "cgroup.subtree_control", "+memory +pids") {
		return nil
	}
	return &cgroups{dir}
}

func set(dir, name, value string) bool {
	return os.WriteFile(filepath.Join(dir, name), []byte(value), 0) == nil
}

// enclose moves a command that has just started into a new cgroup, and returns that, or "".
func (c *cgroups) enclose(processes func() []int, l Limits) string {
	dir, err := os.MkdirTemp(c.dir, "command-")
	if err != nil {
		return ""
	}
	// The kernel counts threads too.
	const threadsEach = 8
	set(dir, "pids.max", strconv.Itoa(l.Processes*threadsEach))
	set(dir, "memory.max", strconv.Itoa(l.MemoryMB*megabyte))
	set(dir, "memory.oom.group", "1")
	// The second pass takes the children that were born during the first.
	for range 2 {
		for _, pid := range processes() {
			set(dir, "cgroup.procs", strconv.Itoa(pid))
		}
	}
	return dir
}

func removeCgroup(dir string) {
	if dir != "" {
		_ = os.Remove(dir) // if a process lingers, it goes with belay's own
	}
}
