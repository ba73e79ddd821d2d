// Package limit ends the command that uses up the machine's memory, processes or disk.
//
// It watches, because a limit on address space would stop the JVM and V8, which reserve
// far more than they use. A command can pass a limit between two looks. Where belay has
// been given a cgroup of its own, the kernel holds memory and processes as well.
package limit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// Limits bound a session's commands, all together. Zero stands for a value that suits the machine.
type Limits struct {
	MemoryMB, Processes, FreeDiskMB int
}

const megabyte = 1 << 20

// Scaled fills in the memory and the processes. The free disk depends on the file system.
func (l Limits) Scaled() Limits {
	memory, tasks := machineSize()
	l.MemoryMB = cmp.Or(l.MemoryMB, int(memory/megabyte*9/10))
	l.Processes = cmp.Or(l.Processes, int(min(tasks*3/4, 8192)))
	return l
}

// A Command is what the watcher needs of one.
type Command struct {
	// Processes returns the ids of all that it has started and that still run.
	Processes func() []int
	// End ends them all. why names the limit and the setting.
	End func(why string)
}

// A Watcher is safe for concurrent use.
type Watcher struct {
	limits   func() Limits
	dirs     []string
	inMemory func() []string
	cgroups  *cgroups // nil unless belay has one of its own

	mu       sync.Mutex
	commands map[*Watched]bool
	running  bool
}

// New returns a watcher that keeps room on the file systems of dirs. inMemory returns the
// files of commands' that take memory. Call it before belay has a child.
func New(l Limits, inMemory func() []string, dirs ...string) *Watcher {
	return &Watcher{limits: sync.OnceValue(l.Scaled), dirs: dirs, inMemory: inMemory, cgroups: ownCgroup(), commands: map[*Watched]bool{}}
}

// A Watched is a command under watch.
type Watched struct {
	Command
	watcher *Watcher
	Room
	written uint64 // at the last look at a full disk
	cgroup  string
	once    sync.Once
}

// Add watches a command that has just started, until Remove.
func (w *Watcher) Add(c Command, room Room) *Watched {
	watched := &Watched{Command: c, watcher: w, Room: room}
	if w.cgroups != nil {
		watched.cgroup = w.cgroups.enclose(c.Processes, w.limits())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.commands[watched] = true; !w.running {
		w.running = true
		go w.run()
	}
	return watched
}

// Ended is for when the first process has ended. If that failed, it names a limit that
// the kernel enforced before the watcher looked.
func (c *Watched) Ended(failed bool) {
	c.checkCgroup()
	if dir, floor, _ := c.fullestDisk(); failed && dir != "" {
		c.endForDisk(dir, floor)
	}
}

// Remove is for when no process of the command is left.
func (c *Watched) Remove() {
	c.watcher.mu.Lock()
	delete(c.watcher.commands, c)
	c.watcher.mu.Unlock()
	removeCgroup(c.cgroup)
	c.Release()
}

func (w *Watcher) run() {
	const slow, fast = 200 * time.Millisecond, 10 * time.Millisecond
	pause, looked := fast, time.Now()
	for {
		time.Sleep(pause)
		w.mu.Lock()
		commands := slices.Collect(maps.Keys(w.commands))
		w.running = len(commands) > 0
		w.mu.Unlock()
		if len(commands) == 0 {
			return
		}
		// Look again before a fast writer could have used the room that is left.
		const bytesPerSecond = 4 << 30
		pause = min(slow, max(fast, time.Duration(w.checkDisks(commands)*1000/bytesPerSecond)*time.Millisecond))
		if time.Since(looked) >= slow {
			w.checkProcesses(commands)
			looked = time.Now()
		}
	}
}

// checkProcesses ends the largest command if all together are past a limit.
func (w *Watcher) checkProcesses(commands []*Watched) {
	processes := map[*Watched][]int{}
	for _, c := range commands {
		c.checkCgroup()
		processes[c] = c.Processes()
	}
	over := func(limit uint64, measure func(pid int) uint64) (largest *Watched) {
		var total, most uint64
		for c, pids := range processes {
			var its uint64
			for _, pid := range pids {
				its += measure(pid)
			}
			if total += its; its > most {
				largest, most = c, its
			}
		}
		if total <= limit {
			return nil
		}
		return largest
	}
	memory := uint64(w.limits().MemoryMB) * megabyte
	if c := over(uint64(w.limits().Processes), func(int) uint64 { return 1 }); c != nil {
		c.endForProcesses()
	} else if over(memory, resident) != nil {
		// That count is quick, but has each shared page once for each process.
		if c := over(memory, ownMemory); c != nil {
			c.endForMemory()
		}
	}
	if files := stored(w.inMemory()); files > 0 && over(memory-min(files, memory), resident) != nil {
		if c := over(memory-min(files, memory), anonymous); c != nil {
			c.end("memory limit of %d MB, with %d MB in /dev/shm; remove that, or the user can raise `memory_mb`", memory/megabyte, files/megabyte)
		}
	}
}

// checkDisks ends each command that goes on writing to a full disk, and returns the least room that is left.
func (w *Watcher) checkDisks(commands []*Watched) (least uint64) {
	least = 1 << 40
	for _, c := range commands {
		dir, floor, room := c.fullestDisk()
		if least = min(least, room); dir == "" {
			c.written = 0
			continue
		}
		// Another program may be what fills it.
		before, now := c.written, uint64(1)
		for _, pid := range c.Processes() {
			now += written(pid)
		}
		if before != 0 && now > before+megabyte {
			c.endForDisk(dir, floor)
		} else if before == 0 || now < before {
			c.written = now
		}
	}
	return least
}

// fullestDisk returns a directory that is below its floor, or else the least room above one.
func (c *Watched) fullestDisk() (dir string, floor, room uint64) {
	room = 1 << 40
	for i, dir := range c.watcher.dirs {
		free, size := space(dir)
		if free += c.held[i]; size > 0 && free < c.floors[i] {
			return dir, c.floors[i], 0
		} else if size > 0 {
			room = min(room, free-c.floors[i])
		}
	}
	return "", 0, room
}

func (c *Watched) end(format string, args ...any) {
	c.once.Do(func() {
		c.End(fmt.Sprintf("the command and all its processes were ended at the "+format+" under [limits]", args...))
	})
}

func (c *Watched) endForMemory() {
	c.end("memory limit of %d MB; the user can raise `memory_mb`", c.watcher.limits().MemoryMB)
}

func (c *Watched) endForProcesses() {
	c.end("limit of %d processes; the user can raise `processes`", c.watcher.limits().Processes)
}

func (c *Watched) endForDisk(dir string, floor uint64) {
	c.end("disk limit, which keeps %d MB free for %s; remove what it wrote, or the user can lower `free_disk_mb`", floor/megabyte, dir)
}

func (c *Watched) checkCgroup() {
	switch {
	case c.cgroup == "":
	case field(c.cgroup+"/memory.events", "oom_kill") > 0:
		c.endForMemory()
	case field(c.cgroup+"/pids.events", "max") > 0:
		c.endForProcesses()
	}
}
