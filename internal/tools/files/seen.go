package files

import (
	"hash/maphash"
	"sync"
)

// seenFiles remembers each file as Read last gave it, so that a change made
// since is not overwritten unseen. The zero value is ready for use.
type seenFiles struct {
	mu     sync.Mutex
	seed   maphash.Seed
	stamps map[string]stamp
}

// A stamp stands for a file's content. One that was too large to be read whole
// is known by its size alone.
type stamp struct {
	size   int64
	sum    uint64
	hashed bool
}

// read notes a file of size bytes; data is nil if not all of it was read.
func (s *seenFiles) read(path string, size int64, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stamps == nil {
		s.seed, s.stamps = maphash.MakeSeed(), map[string]stamp{}
	}
	s.stamps[path] = stamp{size, maphash.Bytes(s.seed, data), data != nil}
}

// wrote keeps the tools' own change from counting as somebody else's.
func (s *seenFiles) wrote(path string, data []byte, deleted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.stamps[path]; ok && !deleted {
		s.stamps[path] = stamp{int64(len(data)), maphash.Bytes(s.seed, data), true}
	} else {
		delete(s.stamps, path)
	}
}

// has reports whether path has been read.
func (s *seenFiles) has(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.stamps[path]
	return ok
}

// stale reports whether path has been read and no longer holds what it did.
func (s *seenFiles) stale(path string, data []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	was, ok := s.stamps[path]
	return ok && (was.size != int64(len(data)) || was.hashed && was.sum != maphash.Bytes(s.seed, data))
}
