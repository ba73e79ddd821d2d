package checkpoint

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

// A shelf is the directory that holds one workspace's checkpoints.
//
// Its lock is held to start or recover a turn, to undo, to report and to drop
// anything. A running turn holds only its marker, which keeps the shelf from
// being compacted, and which outlives a kill as the sign of a turn cut off.
type shelf string

// tempPrefix starts the names of the scratch files and directories in a shelf.
const tempPrefix = "tmp-"

func shelfFor(store, root string) shelf {
	id := sha256.Sum256([]byte(root))
	return shelf(filepath.Join(store, "workspaces", fmt.Sprintf("%x", id[:12])))
}

func (s shelf) file(base string) string { return filepath.Join(string(s), base) }
func (s shelf) log(turn int) string     { return s.file(strconv.Itoa(turn) + ".jsonl") }
func (s shelf) marker(turn int) string  { return s.file(strconv.Itoa(turn) + ".open") }
func (s shelf) base(turn int) string    { return s.file(strconv.Itoa(turn) + ".tree") }

func (s shelf) lock() (*safefile.Lock, error) { return safefile.LockFile(s.file("lock")) }

// list returns the numbers of the stored turns and of those that have a marker,
// oldest first.
func (s shelf) list() (turns, open []int) {
	entries, _ := os.ReadDir(string(s)) // a shelf that cannot be read fails at its lock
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
func (s shelf) running(turn int) bool { return safefile.Locked(s.marker(turn)) }

// busy reports whether any turn but own is running.
func (s shelf) busy(own int) bool {
	_, open := s.list()
	return slices.ContainsFunc(open, func(n int) bool { return n != own && s.running(n) })
}

func (s shelf) drop(turn int) {
	os.Remove(s.log(turn))
	s.unmark(turn)
}

func (s shelf) unmark(turn int) {
	os.Remove(s.base(turn))
	os.Remove(s.marker(turn))
}

// sweep removes what killed writers left. The shelf must be locked and not busy.
func (s shelf) sweep() {
	entries, _ := os.ReadDir(string(s))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), tempPrefix) || safefile.IsTemp(entry.Name()) {
			os.RemoveAll(s.file(entry.Name()))
		}
	}
}

// remove deletes a locked shelf, the lock last so that it excludes to the end.
func (s shelf) remove() {
	entries, _ := os.ReadDir(string(s))
	for _, entry := range entries {
		if entry.Name() != "lock" {
			os.RemoveAll(s.file(entry.Name()))
		}
	}
	os.Remove(s.file("lock"))
	os.Remove(string(s))
}
