package undo

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// An SQLite database is a main file and the side files beside it. Only all of them from one moment make a sound database.

const (
	databaseMagic = "SQLite format 3\x00"
	sharedMemory  = "-shm" // an index that SQLite rebuilds; reading changes it too
)

func members(main string) []string {
	return []string{main, main + "-journal", main + sharedMemory, main + "-wal"}
}

// databaseOf returns the main file that path would be a side file of, or else path.
func databaseOf(path string) string {
	for _, suffix := range members("")[1:] {
		if main, ok := strings.CutSuffix(path, suffix); ok && !strings.HasSuffix(main, "/") {
			return main
		}
	}
	return path
}

// couldBeDatabase goes by the size alone: a main file is whole pages.
func couldBeDatabase(s state) bool { return s.Kind == regular && s.Size > 0 && s.Size%512 == 0 }

// withDatabases completes a tool's change to a file of a database with the others, changed or not.
func (r *recorder) withDatabases(changes []change) []change {
	mains, at := map[string]bool{}, map[string]int{}
	for i, c := range changes {
		path := string(c.Path)
		main := databaseOf(path)
		if main == path && !couldBeDatabase(c.Before) && !couldBeDatabase(c.After) {
			continue
		}
		at[path] = i
		hasSideFile := main != path || slices.ContainsFunc(members(main)[1:], func(side string) bool { return r.stateAt(side).Kind == regular })
		mains[main] = mains[main] || c.By == byTool && hasSideFile
	}
	for _, main := range slices.Sorted(maps.Keys(mains)) {
		if _, changed := at[main]; !mains[main] || !changed && !couldBeDatabase(r.stateAt(main)) {
			continue
		}
		for _, path := range members(main) {
			if i, changed := at[path]; !changed {
				changes = append(changes, change{Path: name(path), Before: r.stateAt(path), After: r.stateAt(path), Member: true})
			} else {
				c := &changes[i]
				c.Mixed, c.By, c.Member = c.Mixed || c.By != byTool && path != main+sharedMemory, byTool, true
			}
		}
	}
	return changes
}

// addDatabases marks the goals that belong to a database. A side file that has no goal must be absent.
func (p *planner) addDatabases() error {
	var sides []goal
	for main, w := range p.goals {
		if !w.member && (!couldBeDatabase(w.expect) && !couldBeDatabase(w.target) || !p.isDatabase(main, w.target)) || databaseOf(main) != main {
			continue
		}
		for _, path := range members(main) {
			member, ok := p.goals[path]
			if member.path, member.member = path, true; ok {
				p.goals[path] = member
			} else {
				sides = append(sides, member)
			}
		}
	}
	return p.add(sides)
}

func (p *planner) isDatabase(path string, target state) bool {
	f, err := p.cursor.open(path)
	if err != nil { // a side file that has outlived it would be read into the one that comes back
		return target.Kind == regular && slices.ContainsFunc(members(path)[1:], func(side string) bool { return p.cursor.peek(side).Kind == regular })
	}
	defer f.Close()
	head, _ := f.Head(int64(len(databaseMagic)))
	return string(head) == databaseMagic
}

// keepDatabasesWhole drops the steps of a database that would not change, or that cannot come back whole. It notes those that are open.
func (p *planner) keepDatabasesWhole() {
	changing := map[string]bool{}
	for _, s := range p.steps {
		if path := string(s.Path); s.Member && !same(s.From, s.To) && !strings.HasSuffix(path, sharedMemory) {
			changing[databaseOf(path)] = true
		}
	}
	for _, w := range p.lost {
		delete(changing, databaseOf(w.path))
	}
	idle := func(path string) bool { return p.goals[path].member && !changing[databaseOf(path)] }
	p.steps = slices.DeleteFunc(p.steps, func(s step) bool { return idle(string(s.Path)) })
	p.conflicts = slices.DeleteFunc(p.conflicts, idle)
	for _, main := range slices.Sorted(maps.Keys(changing)) {
		if pid := p.holder(main); pid != 0 && p.open == nil {
			program, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
			p.open = &OpenError{Path: p.layout.show(main), PID: pid, Program: strings.TrimSpace(string(program))}
		}
	}
}

// An OpenError says that a database is open, and that nothing was done.
type OpenError struct {
	Path, Program string
	PID           int // -1 if it is not known
}

func (e *OpenError) Error() string {
	who := "another program"
	if e.PID > 0 {
		who = strings.TrimSpace(fmt.Sprintf("%s (pid %d)", e.Program, e.PID))
	}
	return fmt.Sprintf("nothing was changed, because %s has the database %s open: stop it and try again, "+
		"or name the other files, as in `belay undo PATH`", who, e.Path)
}

// holder returns a process that has a file of the database locked or, where /proc shows it, open.
// It returns 0 if there is none, and -1 for one that cannot be named.
func (p *planner) holder(main string) (pid int) {
	for _, path := range members(main) {
		if f, err := p.cursor.open(path); err == nil {
			lock := unix.Flock_t{Type: unix.F_WRLCK}
			if unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK {
				pid = cmp.Or(int(lock.Pid), -1)
			}
			f.Close()
		}
	}
	if pid > 0 {
		return pid
	}
	links, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); databaseOf(target) == main {
			if other, _ := strconv.Atoi(strings.Split(link, "/")[2]); other != os.Getpid() {
				return other
			}
		}
	}
	return pid
}
