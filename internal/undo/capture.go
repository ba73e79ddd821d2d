package undo

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"belay/internal/git"
	"belay/internal/secret"
)

// A job is a file whose content is to be read.
type job struct {
	dir  *string // shared with its neighbours, since a snapshot queues every file
	node *node
	// linked says that the file has other names.
	linked bool
	// found says that the file was there before belay looked, so it counts against foundShare.
	found bool
	// first says that a snapshot found it, and knows of no earlier version.
	first bool
}

func (j job) path() string { return join(*j.dir, j.node.base) }

// queue adds j for the file at path.
func (s *scan) queue(path string, j job) {
	dir, base := split(path)
	j.node.base = cmp.Or(j.node.base, base) // a node outside the tree has no name yet
	if last := len(s.jobs) - 1; last >= 0 && *s.jobs[last].dir == dir {
		j.dir = s.jobs[last].dir
	} else {
		j.dir = new(strings.Clone(dir))
	}
	s.jobs = append(s.jobs, j)
}

// capture reads and stores the queued files. Any that it cannot store get a gap.
func (s *scan) capture() error {
	s.dropUnstorable()
	if s.baseline {
		s.fitToCap()
	}
	meter := s.newMeter()
	var err error
	for jobs := s.jobs; len(jobs) > 0; {
		n, bytes := 0, int64(0)
		for ; n < min(len(jobs), batchFiles) && bytes < batchBytes; n++ {
			bytes += jobs[n].node.Size
		}
		if err = cmp.Or(err, s.ctx.Err()); err == nil {
			err = s.keep(jobs[:n], s.readAll(jobs[:n]))
			meter.add(n, bytes)
		}
		if err != nil {
			for _, j := range jobs[:n] {
				if j.node.stored() && !s.blobs.has(j.node.state) {
					j.node.Gap, s.retry[j.path()] = noRoom, true
				}
			}
		}
		jobs = jobs[n:]
	}
	meter.done(err)
	return err
}

// dropUnstorable removes the jobs that must not be read. It runs after the walk,
// when every secret's inode is known.
func (s *scan) dropUnstorable() {
	s.jobs = slices.DeleteFunc(s.jobs, func(j job) bool {
		n := j.node
		if other, ok := s.gaps[n.Ino]; ok && n.Gap != secretFile && other.path != j.path() && other.Kind == regular {
			if other.identity() == n.identity() || j.linked && other.Gap == secretFile && s.cursor.peek(other.path).Ino == n.Ino {
				n.Gap, n.Alias = other.Gap, other.Gap == secretFile
			}
		}
		if n.Gap == secretFile {
			n.Text = s.committedID(j.path())
		}
		if n.Gap == covered && n.Size > s.MaxBytes && !s.dry { // not worth reading
			n.Gap = noRoom
		}
		return n.Gap != covered
	})
}

// fitToCap leaves out, unread, what would take a snapshot over its share of the
// cap: installed packages first, git's own files last, and otherwise the largest first.
func (s *scan) fitToCap() {
	s.held = s.treeSize()
	total := s.held
	for _, j := range s.jobs {
		total += j.node.Size
	}
	if total > s.foundShare() {
		rank := func(j job) int64 {
			if s.layout.inGit(j.path()) && j.node.Size < s.foundShare()/2 {
				return 0
			}
			if s.place(*j.dir) != covered {
				return s.MaxBytes + j.node.Size
			}
			return j.node.Size
		}
		slices.SortStableFunc(s.jobs, func(a, b job) int { return cmp.Compare(rank(a), rank(b)) })
	}
	s.jobs = slices.DeleteFunc(s.jobs, func(j job) bool {
		share := s.changedShare()
		if j.found {
			share = s.foundShare()
		}
		if j.node.Size > 0 && s.held+j.node.Size > share {
			j.node.Gap = noRoom
			s.noteGap(j.path(), j.node.state)
			return true
		}
		s.held += j.node.Size
		return false
	})
}

// readAll hashes the files side by side, and returns the content of small ones.
func (s *scan) readAll(jobs []job) [][]byte {
	contents := make([][]byte, len(jobs))
	workers := min(runtime.GOMAXPROCS(0), 8, 1+len(jobs)/32)
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			c := s.cursor.access.cursor()
			defer c.Close()
			for i := w * len(jobs) / workers; i < (w+1)*len(jobs)/workers; i++ {
				var err error
				if contents[i], err = s.read(&c, jobs[i]); err != nil {
					jobs[i].node.Gap, jobs[i].node.stale = unreadable, true
				}
			}
		})
	}
	wg.Wait()
	return contents
}

func (s *scan) read(c *cursor, j job) ([]byte, error) {
	n, path := j.node, j.path()
	f, err := c.open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if ino := inode(f); ino != n.Ino && s.gaps[ino].Gap == secretFile {
		return nil, os.ErrPermission // a secret has taken its place since it was checked
	}
	size := min(f.Info.Size(), max(n.Size, largeFile))
	kind := s.policy.SecretKind(path)
	data, err := f.Head(min(size, looseSize))
	if err != nil {
		return nil, err
	}
	if (kind == secret.KeyFile || j.linked) && secret.HoldsPrivateKey(data) ||
		j.linked && s.linkedToSecret(path, n.Ino) {
		n.Gap = secretFile
		return nil, nil
	}
	if kind == secret.Settings { // worth restoring, without the lines that are credentials
		editable := secret.CanScrub(data)
		if data, n.Scrubbed = scrub(data); size >= looseSize || len(data) >= looseSize || !editable {
			n.Gap, n.Scrubbed = secretFile, false // too large to be sure of, or in an encoding that scrub cannot edit
			return nil, nil
		}
	}
	if s.layout.isIndex(path) {
		if x, err := git.ReadIndex(f, size); err == nil {
			n.Text = name(x.Digest())
		}
	}
	if len(data) < looseSize {
		n.Size, n.Sum = int64(len(data)), sha256.Sum256(data)
		return data, nil
	}
	h := sha256.New()
	h.Write(data)
	rest, err := io.CopyBuffer(h, io.LimitReader(f, size-int64(len(data))), data[:looseSize])
	n.Size, n.Sum = int64(len(data))+rest, sum(h.Sum(nil))
	return nil, err
}

// keep stores what readAll found, as far as there is room.
func (s *scan) keep(jobs []job, contents [][]byte) error {
	var small []blob
	batched := map[sum]bool{}
	for i, j := range jobs {
		n := j.node
		switch {
		case n.Gap == secretFile:
			n.Text = s.committedID(j.path())
		case n.Gap != covered || s.dry:
		case s.blobs.has(n.state) || batched[n.Sum]:
			s.holdOn(n.Sum)
		case !s.baseline && s.held+n.Size > s.share:
			n.Gap = noRoom
		default:
			if s.holdOn(n.Sum); !s.baseline {
				s.held += n.Size
			}
			if n.Size < looseSize {
				small, batched[n.Sum] = append(small, blob{n.Sum, contents[i]}), true
			} else if err := s.keepLarge(j); errors.Is(err, errNoRoom) {
				n.Gap = noRoom
			} else if err != nil {
				return err
			}
		}
	}
	var err error
	if len(small) > 0 {
		err = s.spend(batchSize(small), func() error { return s.blobs.pack.add(small) })
	}
	for _, j := range jobs {
		if errors.Is(err, errNoRoom) && j.node.stored() && batched[j.node.Sum] {
			j.node.Gap = noRoom
		}
		s.noteGap(j.path(), j.node.state)
	}
	if errors.Is(err, errNoRoom) {
		return nil
	}
	return err
}

// holdOn keeps content from being swept before a log names it. What a snapshot stores is in the tree.
func (s *scan) holdOn(content sum) {
	if !s.baseline {
		s.fresh = append(s.fresh, content)
	}
}

// keepLarge stores a file's first version and git's objects whole, where all workspaces share them, and any other in chunks.
func (s *scan) keepLarge(j job) error {
	n, shared := j.node, false
	if err := s.spend(0, func() error {
		if shared = s.blobs.exists(n.state); shared {
			return s.blobs.retain(n.Sum)
		}
		return nil
	}); err != nil || shared {
		return err
	}
	from, err := s.cursor.open(j.path())
	if err != nil {
		n.Gap, n.stale = unreadable, true
		return nil
	}
	defer from.Close()
	if inode(from) != n.Ino {
		n.Gap, n.stale = unreadable, true
		return nil
	}
	var content sum
	var size int64
	if j.first || objectRepo(j.path(), regular) != "" {
		content, size, err = s.storeWhole(from.File, n.Size)
	} else {
		content, size, err = s.storeChunks(io.LimitReader(from, n.Size))
	}
	if err == nil && size < looseSize { // it shrank meanwhile
		n.Gap, n.stale = unreadable, true
	} else if err == nil {
		n.Sum, n.Size = content, size
	}
	return err
}

// storeWhole makes a loose object of up to size bytes, and returns its sum and size.
func (tr *tracker) storeWhole(from *os.File, size int64) (content sum, n int64, err error) {
	to, err := os.CreateTemp(string(tr.archive), tempPrefix)
	if err != nil {
		return content, 0, err
	}
	defer os.Remove(to.Name())
	defer to.Close()
	// The file takes its size under the lock, so that others count it at once.
	if err := tr.spend(size+blockSize, func() error { return to.Truncate(size) }); err != nil {
		return content, 0, err
	}
	content, n, err = copyFile(to, from, size)
	if err = cmp.Or(err, to.Sync()); err != nil {
		return content, 0, err
	}
	tr.fresh = append(tr.fresh, content)
	return content, n, tr.spend(0, func() error {
		if err := tr.blobs.retain(content); err != nil {
			return err
		}
		return os.Rename(to.Name(), tr.blobs.object(content))
	})
}
