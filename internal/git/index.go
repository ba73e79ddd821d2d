package git

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"sort"
)

// These bound the work and the memory that prefix compression can ask for with few bytes.
const maxName, maxEntries = 8 << 10, 1 << 30

var errIndexFormat = errors.New("not a git index of version 2, 3 or 4")

// An Index is what is staged, without the cached file times that any
// `git status` rewrites.
type Index struct {
	// Shared names the file beside a split index that has the other entries.
	Shared string
	// Settled says that nothing was staged since git last made the index from a tree, or a tree from it.
	Settled bool

	// The entries lie end to end, since there can be a million: mode, flags, id, path, NUL.
	entries []byte
	starts  []uint32
	idLen   int
}

type indexEntry struct {
	path, id []byte
	mode     uint32
	flags    uint32 // stage, assume-unchanged, skip-worktree, intent-to-add
}

func (x *Index) entry(i int) indexEntry {
	b := x.entries[x.starts[i]:]
	path, _, _ := bytes.Cut(b[8+x.idLen:], []byte{0})
	return indexEntry{path, b[8 : 8+x.idLen], binary.BigEndian.Uint32(b), binary.BigEndian.Uint32(b[4:])}
}

// ParseIndex is [ReadIndex] for a file's content.
func ParseIndex(data []byte) (*Index, error) {
	return ReadIndex(bytes.NewReader(data), int64(len(data)))
}

// ReadIndex reads an index of either object format.
func ReadIndex(file io.ReaderAt, size int64) (*Index, error) {
	// The file does not say how long its ids are, but only one length fits.
	for _, idLen := range []int{20, 32} {
		body := max(0, size-int64(idLen))
		x, r := &Index{idLen: idLen}, bufio.NewReaderSize(io.NewSectionReader(file, 0, body), 2*maxName)
		if x.readEntries(r, body) && x.readExtensions(r) {
			return x, nil
		}
	}
	return nil, errIndexFormat
}

func (x *Index) readEntries(r *bufio.Reader, size int64) bool {
	const header, idAt = 12, 40
	be, fixed := binary.BigEndian, idAt+x.idLen+2
	b, err := r.Peek(header)
	if err != nil || string(b[:4]) != "DIRC" {
		return false
	}
	version, count := be.Uint32(b[4:]), int64(be.Uint32(b[8:]))
	if version < 2 || version > 4 || count*int64(fixed) > size {
		return false
	}
	_, _ = r.Discard(header) // it is in the buffer, as is each entry below
	x.entries = make([]byte, 0, min(size-count*(idAt+2-8), maxEntries/16))
	var path []byte
	for range count {
		n := fixed
		if b, _ = r.Peek(n + maxName + 16); len(b) < n+2 || len(x.entries) > maxEntries {
			return false
		}
		short := be.Uint16(b[n-2:])
		flags, kept := uint32(short&0xb000), 0
		if short&0x4000 != 0 {
			flags |= uint32(be.Uint16(b[n:])) << 16
			n += 2
		}
		if version == 4 {
			drop, size := offset(b[n:])
			if size == 0 || drop > len(path) {
				return false
			}
			kept, n = len(path)-drop, n+size
		}
		end := bytes.IndexByte(b[n:], 0)
		if end < 0 || kept+end > maxName {
			return false
		}
		path = append(path[:kept], b[n:n+end]...)
		if n += end + 1; version < 4 {
			n = (n + 7) &^ 7
		}
		if n > len(b) || min(len(path), 0xfff) != int(short&0xfff) {
			return false
		}
		x.starts = append(x.starts, uint32(len(x.entries)))
		x.entries = be.AppendUint32(be.AppendUint32(x.entries, be.Uint32(b[24:])), flags)
		x.entries = append(append(append(x.entries, b[idAt:idAt+x.idLen]...), path...), 0)
		_, _ = r.Discard(n)
	}
	return true
}

func (x *Index) readExtensions(r *bufio.Reader) bool {
	for {
		b, err := r.Peek(8 + x.idLen)
		if len(b) < 8 {
			return len(b) == 0 && errors.Is(err, io.EOF)
		}
		size := int(binary.BigEndian.Uint32(b[4:]))
		switch name, start := string(b[:4]), b[8:min(8+size, len(b))]; {
		case name == "link" && len(start) == x.idLen:
			x.Shared = "sharedindex." + hex.EncodeToString(start)
		case name == "TREE" && len(start) > 1: // staging gives the root a count of -1
			x.Settled = start[0] == 0 && start[1] != '-'
		}
		if _, err := r.Discard(8 + size); err != nil {
			return false
		}
	}
}

// offset decodes git's variable-length integer; size is 0 if it is cut or huge.
func offset(b []byte) (value, size int) {
	for i, c := range b[:min(len(b), 3)] {
		if value = value<<7 | int(c&0x7f); c < 0x80 {
			return value, i + 1
		}
		value++
	}
	return 0, 0
}

// Digest is equal for two indexes that stage the same things.
func (x *Index) Digest() string {
	h := sha256.New()
	h.Write([]byte(x.Shared))
	h.Write(x.entries)
	return hex.EncodeToString(h.Sum(nil))
}

// ID returns the object id that is staged for path, or "".
func (x *Index) ID(path string) string {
	if e := x.from(path); string(e.path) == path {
		return hex.EncodeToString(e.id)
	}
	return ""
}

// BlobsNotIn returns the ids of the files that x stages otherwise than other does.
func (x *Index) BlobsNotIn(other *Index) (ids []string) {
	const stage, regularOrLink, kind, submodule = 0x3000, 0o100000, 0o170000, 0o160000
	for i := range x.starts {
		if e := x.entry(i); e.flags&^stage == 0 && e.mode&regularOrLink != 0 && e.mode&kind != submodule && !bytes.Equal(other.from(string(e.path)).id, e.id) {
			ids = append(ids, hex.EncodeToString(e.id))
		}
	}
	return ids
}

// Tracks reports whether dir is a submodule, or anything under it is staged.
func (x *Index) Tracks(dir string) bool {
	return x.ID(dir) != "" || bytes.HasPrefix(x.from(dir+"/").path, []byte(dir+"/"))
}

func (x *Index) from(path string) indexEntry {
	i := sort.Search(len(x.starts), func(i int) bool { return string(x.entry(i).path) >= path })
	if i == len(x.starts) {
		return indexEntry{}
	}
	return x.entry(i)
}
