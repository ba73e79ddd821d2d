// Package proctree finds, pauses and ends everything that a command started,
// including processes that left its session or lost their parent.
//
// On Linux a tree is known by a mark that every descendant inherits: the value of
// RLIMIT_LOCKS, a limit that the kernel still keeps but has not enforced since
// 2.4. The sandbox's seccomp filter stops a process from changing it. Where no
// mark can be set, a tree is its leader's session, group and descendants.
package proctree

import (
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A Family is the mark that all the trees of one supervisor share.
type Family uint32

// NewFamily returns a family that no other process is likely to use.
func NewFamily() Family { return Family(rand.Uint32N(1<<30) + 1) }

// A Tree is a command and all that it started.
type Tree struct {
	Family Family
	Number uint32 // 0 stands for every tree of the family
	Leader int    // the first process; set only where Mark failed
}

// Members returns the tree's processes, zombies included, in order of id. The
// caller is never one of them.
func (t Tree) Members() []int {
	var members []int
	if t.Leader != 0 {
		members = relatives(t.Leader)
	} else {
		members = slices.DeleteFunc(processes(), func(pid int) bool { return !t.marks(pid) })
	}
	slices.Sort(members)
	self := os.Getpid()
	return slices.DeleteFunc(members, func(pid int) bool { return pid == self })
}

// Holds reports whether pid is known to be a member, with no pass over every process.
func (t Tree) Holds(pid int) bool { return t.Leader == 0 && t.marks(pid) }

// Kill sends SIGKILL to every member, until a pass finds none that is new. If
// the caller is the tree's subreaper and reaps nothing meanwhile, a process that
// keeps forking and exiting leaves a trail of zombies, and cannot slip through.
func (t Tree) Kill() {
	t.untilSettled(func(pid int) { _ = unix.Kill(pid, unix.SIGKILL) })
}

// Pause stops every running member and returns those that it stopped.
func (t Tree) Pause() (paused []int) {
	t.untilSettled(func(pid int) {
		if !Stopped(pid) && unix.Kill(pid, unix.SIGSTOP) == nil {
			paused = append(paused, pid)
		}
	})
	// A signal lands only once its target leaves the kernel. One that waits
	// there without end is doing nothing else either.
	deadline := time.Now().Add(100 * time.Millisecond)
	for _, pid := range paused {
		for !Stopped(pid) && time.Now().Before(deadline) {
			time.Sleep(100 * time.Microsecond)
		}
	}
	return paused
}

// Resume continues what Pause stopped. Children go first, so that no shell sees
// its job stopped.
func Resume(paused []int) {
	for _, pid := range slices.Backward(paused) {
		_ = unix.Kill(pid, unix.SIGCONT)
	}
}

// maxPasses bounds a sweep of processes that cannot be signalled and keep forking.
const maxPasses = 1000

func (t Tree) untilSettled(act func(pid int)) {
	seen := map[int]bool{}
	for range maxPasses {
		before := len(seen)
		for _, pid := range t.Members() {
			if !seen[pid] {
				seen[pid] = true
				act(pid)
			}
		}
		if len(seen) == before {
			return
		}
	}
}

// relatives returns the session or group that leader began, and their descendants.
func relatives(leader int) []int {
	var found []int
	children := map[int][]int{}
	for pid, parent := range parents() {
		session, _ := unix.Getsid(pid)
		group, _ := unix.Getpgid(pid)
		if session == leader || group == leader {
			found = append(found, pid)
		} else if pid != parent {
			children[parent] = append(children[parent], pid)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}
