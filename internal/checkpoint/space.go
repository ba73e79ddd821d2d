package checkpoint

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"belay/internal/safefile"
)

const blockSize = 4096

var errNoRoom = errors.New("no room under limits.checkpoint_bytes")

// lockStore takes the lock that all checkouts share.
func lockStore(store string) (*safefile.Lock, error) {
	return safefile.LockFile(filepath.Join(store, "usage"))
}

// spend calls write, which adds n bytes to the store, under the store's lock and
// after making room. The lock file keeps a running total that errs on the high
// side, so the store is measured only when it may be full.
func (v *view) spend(n int64, write func() error) error {
	lock, err := lockStore(v.dir)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	usage, err := os.OpenFile(lock.Path(), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer usage.Close()
	var used int64
	_, err = fmt.Fscan(bufio.NewReader(usage), &used)
	if err != nil || used+n > v.MaxBytes {
		if used, err = v.makeRoom(n); err != nil {
			return err
		}
	}
	fits := used+n <= v.MaxBytes || n == 0
	if fits {
		used += n
	}
	if _, err := usage.WriteAt(fmt.Appendf(nil, "%-19d\n", used), 0); err != nil {
		return err
	}
	if !fits {
		return errNoRoom
	}
	return write()
}

// charge accounts for n bytes that had to be written whatever the cap says.
func (v *view) charge(n int64) error {
	if err := v.spend(max(n, 0), func() error { return nil }); !errors.Is(err, errNoRoom) {
		return err
	}
	return nil
}

// measure returns the bytes under path, in whole blocks.
func measure(path string) (total int64) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error { // what vanishes counts for nothing
		if err == nil {
			if info, err := entry.Info(); err == nil {
				total += (info.Size() + blockSize - 1) / blockSize * blockSize
			}
		}
		return nil
	})
	return total
}

// An item is something that can be dropped to make room.
type item struct {
	shelf shelf
	turn  int // or wholeShelf, or onlyGarbage
	age   int64
	frees int64
}

const (
	onlyGarbage = 0
	wholeShelf  = -1
)

// makeRoom drops the oldest items of all idle workspaces until n more bytes fit
// or nothing is left to drop, and returns the size of the store.
func (v *view) makeRoom(n int64) (used int64, err error) {
	if used = measure(v.dir); used+n <= v.MaxBytes {
		return used, nil
	}
	shelves, unlock := v.idleShelves()
	defer unlock()
	for last := -1; ; {
		if err := sweepObjects(v.dir); err != nil {
			return 0, err
		}
		if used = measure(v.dir); used+n <= v.MaxBytes {
			return used, nil
		}
		var items []item
		for _, s := range shelves {
			items = append(items, v.items(s)...)
		}
		least := used
		for _, it := range items {
			least -= it.frees
		}
		// History is not given up for something that will not fit anyway.
		if len(items) == 0 || len(items) == last || used <= v.MaxBytes && least+n > v.MaxBytes {
			return used, nil
		}
		last = len(items)
		slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(a.age, b.age) })
		// Free a little more than is needed, so that this is not done per command.
		need, touched := used+n-v.MaxBytes+v.MaxBytes/32, map[shelf]bool{}
		for _, it := range items {
			touched[it.shelf] = true
			if it.turn == wholeShelf {
				it.shelf.remove()
				delete(touched, it.shelf)
				shelves = slices.DeleteFunc(shelves, func(s shelf) bool { return s == it.shelf })
			} else if it.turn != onlyGarbage {
				it.shelf.drop(it.turn)
			}
			if need -= it.frees; need <= 0 {
				break
			}
		}
		for s := range touched {
			if err := v.withBlobs(s, func(b *blobs) error { return b.compact(v.inventory(s, nil)) }); err != nil {
				return 0, err
			}
		}
	}
}

// idleShelves locks the shelves that no other belay is using. It waits for none,
// since their holders may be waiting for the store's lock.
func (v *view) idleShelves() (shelves []shelf, unlock func()) {
	var locks []*safefile.Lock
	for _, s := range allShelves(v.dir) {
		if s != v.shelf || !v.locked {
			lock, err := safefile.TryLock(s.file("lock"), 0)
			if err != nil {
				continue
			}
			locks = append(locks, lock)
		}
		if s == v.shelf && !s.busy(v.turn) {
			shelves = append(shelves, s)
		} else if !s.busy(0) {
			s.sweep()
			shelves = append(shelves, s)
		}
	}
	return shelves, func() {
		for _, lock := range locks {
			lock.Unlock()
		}
	}
}

func allShelves(store string) (shelves []shelf) {
	dir := filepath.Join(store, "workspaces")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		shelves = append(shelves, shelf(filepath.Join(dir, entry.Name())))
	}
	return shelves
}

func (v *view) withBlobs(s shelf, use func(*blobs) error) error {
	if s == v.shelf {
		return use(v.blobs)
	}
	b, err := openBlobs(v.dir, s)
	if err != nil {
		return err
	}
	defer b.close()
	return use(b)
}

// items lists what a shelf can give up, in the order in which it must go.
func (v *view) items(s shelf) (items []item) {
	live := v.inventory(s, func(it item) { items = append(items, it) })
	_ = v.withBlobs(s, func(b *blobs) error { // a shelf that does not open can still be dropped
		if packed, loose := b.garbage(live); packed+loose > 0 {
			items = append(items, item{shelf: s, turn: onlyGarbage, frees: packed + loose})
		}
		return nil
	})
	// Undo touches old logs; a turn still goes no later than the one after it.
	for i := 1; i < len(items); i++ {
		items[i].age = min(items[i].age, items[i-1].age)
	}
	slices.Reverse(items)
	return items
}

// inventory returns the content that a shelf refers to. It reports each item to
// each, if not nil, from the last to go to the first.
func (v *view) inventory(s shelf, each func(item)) map[sum]bool {
	live, fresh := map[sum]bool{}, int64(0)
	keep := func(st state) {
		if st.stored() && !live[st.Sum] {
			live[st.Sum] = true
			fresh += st.Size
		}
	}
	report := func(turn int, path string, droppable bool) {
		if droppable && each != nil {
			it := item{shelf: s, turn: turn, frees: fresh + measure(path)}
			if turn == wholeShelf {
				it.frees = fresh + measure(s.file("tree"))
			}
			if info, err := os.Stat(path); err == nil {
				it.age = info.ModTime().UnixNano()
			}
			each(it)
		}
		fresh = 0
	}
	own := s == v.shelf
	if own {
		v.tree.each(func(n *node) { keep(n.state) })
		for _, s := range v.fresh {
			live[s] = true
		}
	}
	if !own || !v.baseline {
		cmp.Or(loadTree(s.file("tree")), newTree()).each(func(n *node) { keep(n.state) })
	}
	turns, open := s.list()
	for _, n := range open {
		cmp.Or(loadTree(s.base(n)), newTree()).each(func(n *node) { keep(n.state) })
	}
	last := s.file("tree")
	if len(turns) > 0 {
		last = s.log(turns[len(turns)-1])
	}
	report(wholeShelf, last, !own)
	for _, n := range slices.Backward(turns) {
		if h, err := readHistory(s, n); err == nil {
			h.eachState(keep)
		}
		report(n, s.log(n), !own || n < v.turn)
	}
	return live
}

// sweepObjects removes the loose objects that no workspace has pinned. It needs
// the store's lock.
func sweepObjects(store string) error {
	pinned := map[sum]bool{}
	for _, s := range allShelves(store) {
		pins, err := readPins(s)
		if err != nil {
			return err
		}
		maps.Copy(pinned, pins)
	}
	dir := filepath.Join(store, "objects")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var s sum
		if s.UnmarshalText([]byte(entry.Name())) == nil && !pinned[s] {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	return nil
}
