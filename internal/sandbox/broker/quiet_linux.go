package broker

import (
	"maps"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// activity knows since when no command can have made or opened a file for writing. The
// paths that the broker sees cannot tell that: a call that it continues may end up at
// another. Such a call is over only once its thread is seen elsewhere.
type activity struct {
	mu      sync.Mutex
	calls   int            // those that the broker is answering
	pending map[int]string // threads whose call went on, with their time in user mode when first seen running
	fresh   bool           // there was a call since the last look
	looking bool
	quiet   time.Time
}

func (a *activity) begin() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls++
}

// end follows the answer. thread is 0 if the broker performed the call.
func (a *activity) end(thread int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls, a.quiet = a.calls-1, time.Now()
	if thread == 0 {
		return
	}
	if a.pending == nil {
		a.pending = map[int]string{}
	}
	a.pending[thread], a.fresh = "", true
	if !a.looking {
		a.looking = true
		go a.look()
	}
}

func (a *activity) look() {
	const pause, many = 4 * time.Millisecond, 1024
	for looking := true; looking; {
		time.Sleep(pause)
		a.mu.Lock()
		if !a.fresh || len(a.pending) > many {
			maps.DeleteFunc(a.pending, a.returned)
			a.quiet = time.Now()
		}
		a.fresh, a.looking = false, len(a.pending) > 0
		looking = a.looking
		a.mu.Unlock()
	}
}

// returned reports whether a thread has left its last call: it sleeps, has ended, or has run its own code.
func (a *activity) returned(thread int, before string) bool {
	const userTime = 11 // counted from the field after the program's name
	id := strconv.Itoa(thread)
	stat, _ := os.ReadFile("/proc/" + id + "/task/" + id + "/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= userTime || fields[0] != "R" && fields[0] != "D" || before != "" && before != fields[userTime] {
		return true
	}
	a.pending[thread] = fields[userTime]
	return false
}

// Untouched reports whether the file with this inode number at path was made when no command
// could have made it, and no command can have opened it for writing since.
func (b *Broker) Untouched(path string, inode uint64) bool {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &st)
	if err != nil || st.Mask&unix.STATX_BTIME == 0 || st.Ino != inode {
		return false
	}
	born, a := time.Unix(st.Btime.Sec, int64(st.Btime.Nsec)), &b.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.calls == 0 && len(a.pending) == 0 && born.After(a.quiet) && born.Before(time.Now())
}
