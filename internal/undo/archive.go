package undo

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"belay/internal/safefile"
)

// An archive is the directory that holds one workspace's checkpoints.
//
// Its lock is held to start or recover a turn, to undo, to report and to drop
// anything. A running turn holds only its marker, which keeps the archive from
// being compacted, and which outlives a kill as the sign of a turn cut off.
type archive string

const (
	// tempPrefix starts the names of the scratch files and directories in an archive.
	tempPrefix = "tmp-"
	// jobsLock is held in place of a marker while an ended turn records its jobs.
	jobsLock = "jobs"
)

func archiveFor(store, root string) archive {
	id := sha256.Sum256([]byte(root))
	return archive(filepath.Join(store, "workspaces", fmt.Sprintf("%x", id[:12])))
}

func (a archive) file(base string) string { return filepath.Join(string(a), base) }
func (a archive) log(turn int) string     { return a.file(strconv.Itoa(turn) + ".jsonl") }
func (a archive) marker(turn int) string  { return a.file(strconv.Itoa(turn) + ".open") }
func (a archive) base(turn int) string    { return a.file(strconv.Itoa(turn) + ".tree") }

func (a archive) lock() (*safefile.Lock, error) { return safefile.LockFile(a.file("lock")) }

// list returns the numbers of the stored turns and of those that have a marker,
// oldest first.
func (a archive) list() (turns, open []int) {
	entries, _ := os.ReadDir(string(a)) // an archive that cannot be read fails at its lock
	for _, entry := range entries {
		number, suffix, _ := strings.Cut(entry.Name(), ".")
		switch n, err := strconv.Atoi(number); {
		case err == nil && suffix == "jsonl":
			turns = append(turns, n)
		case err == nil && suffix == "open":
			open = append(open, n)
		}
	}
	slices.Sort(turns)
	slices.Sort(open)
	return turns, open
}

// running reports whether a live process holds the turn's marker.
func (a archive) running(turn int) bool { return safefile.Locked(a.marker(turn)) }

// busy reports whether any turn but own is running.
func (a archive) busy(own int) bool {
	_, open := a.list()
	return slices.ContainsFunc(open, func(n int) bool { return n != own && a.running(n) })
}

func (a archive) drop(turn int) {
	os.Remove(a.log(turn))
	a.unmark(turn)
}

func (a archive) unmark(turn int) {
	os.Remove(a.base(turn))
	os.Remove(a.marker(turn))
}

// sweep removes what killed writers left. The archive must be locked and not busy.
func (a archive) sweep() {
	entries, _ := os.ReadDir(string(a))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), tempPrefix) || safefile.IsTemp(entry.Name()) {
			os.RemoveAll(a.file(entry.Name()))
		}
	}
}

// readNumber returns the number in one of the archive's files, or 0.
func (a archive) readNumber(base string) int {
	text, _ := os.ReadFile(a.file(base))
	n, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return n
}

// writeNumber is for numbers that may be lost: they only keep one from being used twice, or explain a gap.
func (a archive) writeNumber(base string, n int) {
	_ = os.WriteFile(a.file(base), []byte(strconv.Itoa(n)), 0o600)
}

// number returns the number for a new turn: the reserved one, unless a later turn is stored already.
func (a archive) number(reserved int) int {
	turns, _ := a.list()
	last := slices.Max(append(turns, a.readNumber("dropped")))
	if reserved > last {
		return reserved
	}
	return max(last, a.readNumber("reserved")) + 1
}

// Reserve returns a number of least or more that no other turn of the checkout has, for [Meta].
func (s *Store) Reserve(least int) int {
	lock, err := s.archive.lock()
	if err != nil {
		return least // the turn's first change reports it
	}
	defer lock.Unlock()
	number := max(least, s.archive.number(0))
	s.archive.noteCheckout(s.root)
	s.archive.writeNumber("reserved", number)
	return number
}

// moves lists the turns that were undone or redone, in order, a turn once for each time.
func (a archive) moves() (turns []int) {
	text, err := os.ReadFile(a.file("moves"))
	if err != nil { // version 1 did not keep it, so it may be any
		turns, _ = a.list()
	}
	for field := range strings.FieldsSeq(string(text)) {
		n, _ := strconv.Atoi(field)
		turns = append(turns, n)
	}
	return turns
}

// noteMove adds to moves, and returns the place in it.
func (a archive) noteMove(turn int) (order int, err error) {
	turns := append(a.moves(), turn)
	return len(turns), safefile.WriteFile(a.file("moves"), []byte(strings.Trim(fmt.Sprint(turns), "[]")), 0o600)
}

// remove deletes a locked archive, the lock last so that it excludes to the end.
func (a archive) remove() {
	entries, _ := os.ReadDir(string(a))
	for _, entry := range entries {
		if entry.Name() != "lock" {
			os.RemoveAll(a.file(entry.Name()))
		}
	}
	os.Remove(a.file("lock"))
	os.Remove(string(a))
}
