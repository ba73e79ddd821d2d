package undo

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"math/bits"
	"os"
	"path/filepath"
	"slices"

	"belay/internal/safefile"
	"belay/internal/text"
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
func (tr *tracker) spend(n int64, write func() error) error {
	lock, err := lockStore(tr.dir)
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
	if err != nil || used+n > tr.MaxBytes {
		if used, err = tr.makeRoom(n); err != nil {
			return err
		}
	}
	fits := used+n <= tr.MaxBytes || n == 0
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
func (tr *tracker) charge(n int64) error {
	if err := tr.spend(max(n, 0), func() error { return nil }); !errors.Is(err, errNoRoom) {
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
	archive archive
	turn    int // or wholeArchive, or onlyGarbage
	age     int64
	frees   int64
}

const (
	onlyGarbage  = 0
	wholeArchive = -1
)

// makeRoom drops items of idle workspaces until n more bytes fit or nothing is
// left to drop, and returns the size of the store.
func (tr *tracker) makeRoom(n int64) (used int64, err error) {
	if used = measure(tr.dir); used+n <= tr.MaxBytes {
		return used, nil
	}
	archives, unlock := tr.idleArchives()
	defer unlock()
	for last := -1; ; {
		if err := sweepObjects(tr.dir); err != nil {
			return 0, err
		}
		if used = measure(tr.dir); used+n <= tr.MaxBytes {
			return used, nil
		}
		var items []item
		for _, s := range archives {
			items = append(items, tr.items(s)...)
		}
		least := used
		for _, it := range items {
			least -= it.frees
		}
		// History is not given up for something that will not fit anyway.
		if len(items) == 0 || len(items) == last || used <= tr.MaxBytes && least+n > tr.MaxBytes {
			return used, nil
		}
		last = len(items)
		// Free a little more than is needed, so that this is not done per command.
		need, touched := used+n-tr.MaxBytes+tr.MaxBytes/32, map[archive][]int{}
		var emptied []archive
		for _, it := range fairly(items) {
			turns := touched[it.archive]
			if it.turn == wholeArchive {
				emptied = append(emptied, it.archive)
			} else if it.turn != onlyGarbage {
				turns = append(turns, it.turn)
			}
			touched[it.archive] = turns
			if need -= it.frees; need <= 0 {
				break
			}
		}
		for a, turns := range touched {
			tr.dropTurns(a, turns, "checkpoints have reached limits.checkpoint_bytes")
		}
		for _, a := range emptied {
			a.empty()
			delete(touched, a)
			archives = slices.DeleteFunc(archives, func(other archive) bool { return other == a })
		}
		for s := range touched {
			if err := tr.withBlobs(s, func(b *blobs) error { return b.compact(tr.inventory(s, nil)) }); err != nil {
				return 0, err
			}
		}
	}
}

// fairly orders items for dropping: garbage first, and then always the next of the workspace that has
// the most to give. Among those that are within a factor of two of each other, the oldest goes first.
func fairly(items []item) []item {
	left, rank := map[archive]int64{}, map[item]int{}
	for _, it := range slices.Backward(items) {
		left[it.archive] += it.frees
		if rank[it] = bits.Len64(uint64(left[it.archive])); it.turn == onlyGarbage {
			rank[it] = math.MaxInt
		}
	}
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Or(cmp.Compare(rank[b], rank[a]), cmp.Compare(a.age, b.age)) })
	return items
}

// dropTurns drops the oldest turns of a locked archive, and says so now and to its next user.
func (s *Store) dropTurns(a archive, turns []int, why string) {
	if len(turns) == 0 {
		return
	}
	for _, n := range turns {
		a.drop(n)
	}
	a.writeNumber("dropped", slices.Max(turns))
	s.Notify(fmt.Sprintf("%s, so turn %d and earlier ones of %s can no longer be undone",
		why, slices.Max(turns), text.SafeLine(cmp.Or(string(a.checkout().Root), "another checkout"))))
}

// empty removes a locked archive. If its checkout is still there, the few bytes stay that say what was dropped.
func (a archive) empty() {
	if _, err := os.Stat(string(a.checkout().Root)); err != nil {
		a.remove()
		return
	}
	for _, base := range []string{"tree", chunkLists, "pack", "pins"} {
		os.RemoveAll(a.file(base))
	}
}

// idleArchives locks the archives that no other belay is using. It waits for none,
// since their holders may be waiting for the store's lock.
func (tr *tracker) idleArchives() (archives []archive, unlock func()) {
	var locks []*safefile.Lock
	for _, a := range allArchives(tr.dir) {
		if a != tr.archive || !tr.locked {
			lock, err := safefile.TryLock(a.file("lock"), 0)
			if err != nil {
				continue
			}
			locks = append(locks, lock)
		}
		_, unused := os.Stat(a.file("pack"))
		if a == tr.archive && !a.busy(tr.turn) {
			archives = append(archives, a)
		} else if a != tr.archive && unused == nil && !a.busy(0) && !safefile.Locked(a.file(jobsLock)) {
			a.sweep()
			archives = append(archives, a)
		}
	}
	return archives, func() {
		for _, lock := range locks {
			lock.Unlock()
		}
	}
}

func allArchives(store string) (archives []archive) {
	dir := filepath.Join(store, "workspaces")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		archives = append(archives, archive(filepath.Join(dir, entry.Name())))
	}
	return archives
}

func (tr *tracker) withBlobs(a archive, use func(*blobs) error) error {
	if a == tr.archive {
		return use(tr.blobs)
	}
	b, err := openBlobs(tr.dir, a)
	if err != nil {
		return err
	}
	defer b.close()
	return use(b)
}

// items lists what can be dropped from an archive, first to last.
func (tr *tracker) items(a archive) (items []item) {
	live := tr.inventory(a, func(it item) { items = append(items, it) })
	_ = tr.withBlobs(a, func(b *blobs) error { // an archive that does not open can still be dropped
		if packed, loose := b.garbage(live); packed+loose > 0 {
			items = append(items, item{archive: a, turn: onlyGarbage, frees: packed + loose})
		}
		return nil
	})
	// An undo renews the time of an old log, which must still be dropped before newer ones.
	for i := 1; i < len(items); i++ {
		items[i].age = min(items[i].age, items[i-1].age)
	}
	slices.Reverse(items)
	return items
}

// inventory returns the content that an archive refers to. It reports each item to
// each, if not nil, from the last to go to the first.
func (tr *tracker) inventory(s archive, each func(item)) map[sum]bool {
	live, fresh := map[sum]bool{}, int64(0)
	chunked := s.chunked()
	keep := func(st state) {
		if !st.stored() || live[st.Sum] {
			return
		}
		if live[st.Sum] = true; !chunked[st.Sum] {
			fresh += st.Size
			return
		}
		for _, c := range s.chunks(st.Sum) {
			if !live[c.sum] {
				live[c.sum], fresh = true, fresh+c.size
			}
		}
	}
	report := func(turn int, path string, droppable bool) {
		if droppable && each != nil {
			it := item{archive: s, turn: turn, frees: fresh + measure(path)}
			if turn == wholeArchive {
				it.frees = fresh + measure(s.file("tree"))
			}
			if info, err := os.Stat(path); err == nil {
				it.age = info.ModTime().UnixNano()
			}
			each(it)
		}
		fresh = 0
	}
	own := s == tr.archive
	if own {
		tr.tree.each(func(n *node) { keep(n.state) })
		for _, content := range tr.fresh {
			keep(state{Kind: regular, Sum: content})
		}
	}
	if !own || !tr.baseline {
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
	report(wholeArchive, last, !own)
	for _, n := range slices.Backward(turns) {
		if h, err := readHistory(s, n); err == nil {
			h.eachState(keep)
		}
		report(n, s.log(n), !own || n < tr.turn)
	}
	return live
}

// sweepObjects removes the loose objects that no workspace has retained. It needs
// the store's lock.
func sweepObjects(store string) error {
	retained := map[sum]bool{}
	for _, s := range allArchives(store) {
		own, err := readRetained(s)
		if err != nil {
			return err
		}
		maps.Copy(retained, own)
	}
	dir := filepath.Join(store, "objects")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var s sum
		if s.UnmarshalText([]byte(entry.Name())) == nil && !retained[s] {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	return nil
}
