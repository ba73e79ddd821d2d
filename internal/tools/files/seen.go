package files

import (
	"cmp"
	"hash/maphash"
	"math"
	"slices"
	"sync"
)

// seenFiles remembers what the model has been shown of each file, so that
// nothing is overwritten unseen. The zero value is ready for use.
type seenFiles struct {
	mu    sync.Mutex
	seed  maphash.Seed
	files map[string]*seenFile
}

type seenFile struct {
	size  int64
	sum   uint64 // 0 for a file that was too large to be read whole
	shown []stretch
	codec codec
}

// A place is a line of a file and a character in it, both counted from 0.
type place int64

const endOfFile = place(math.MaxInt64)

func placeAt(line, column int) place { return place(line)<<28 + place(column) }

// A stretch is the text from one place up to another.
type stretch struct{ from, to place }

var wholeFile = stretch{0, endOfFile}

// A knowledge is how much the model knows of a file as it is now.
type knowledge int

const (
	unread knowledge = iota
	stale
	partly
	fully
)

// stamp returns a record of content, of which nothing has been shown. The caller holds mu.
func (s *seenFiles) stamp(size int64, data []byte) *seenFile {
	if s.files == nil {
		s.seed, s.files = maphash.MakeSeed(), map[string]*seenFile{}
	}
	f := &seenFile{size: size}
	if int64(len(data)) == size {
		f.sum = maphash.Bytes(s.seed, data)
	}
	return f
}

func (f *seenFile) same(g *seenFile) bool { return f.size == g.size && (f.sum == g.sum || f.sum == 0) }

// show notes that a stretch of a file of size bytes was shown. data may be only its start.
func (s *seenFiles) show(path string, size int64, data []byte, c codec, shown stretch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.stamp(size, data)
	if was := s.files[path]; was != nil && was.same(f) {
		f.shown = was.shown
	}
	f.shown, f.codec = append(f.shown, shown), c
	s.files[path] = f
}

func (s *seenFiles) forget(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.files, path)
}

// recall says what is known of path, which now holds data, and in which encoding it was read.
func (s *seenFiles) recall(path string, data []byte) (knowledge, codec) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.files[path]
	switch {
	case f == nil:
		return unread, codec{}
	case !f.same(s.stamp(int64(len(data)), data)):
		return stale, f.codec
	}
	slices.SortFunc(f.shown, func(a, b stretch) int { return cmp.Compare(a.from, b.from) })
	var reached place
	for _, shown := range f.shown {
		if shown.from <= reached {
			reached = max(reached, shown.to)
		}
	}
	if reached != endOfFile {
		return partly, f.codec
	}
	return fully, f.codec
}
