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
	"strings"
)

// MaxIndexSize is the size of the largest index that is read.
const MaxIndexSize = 256 << 20

const (
	// maxName bounds the work that prefix compression can ask for with few bytes.
	maxName = 8 << 10
	// markEvery is how many entries a look-up reads at most.
	markEvery = 64
)

var errIndexFormat = errors.New("not a git index of version 2, 3 or 4 and at most 256 MiB")

// An Index is what is staged, without the cached file times that any `git status`
// rewrites. There can be a million entries, so it reads them again when it is asked.
type Index struct {
	// Shared names the file beside a split index that has the other entries.
	Shared string
	// Settled says that nothing was staged since git last made the index from a tree, or a tree from it.
	Settled bool

	file    io.ReaderAt
	end     int64 // before the checksum
	idLen   int
	version uint32
	marks   []indexMark
}

// An indexMark is a place between two entries.
type indexMark struct {
	offset int64
	left   uint32 // entries after it
	after  string // the path before it
}

// An indexCursor reads entries in turn. Its fields describe the last one.
type indexCursor struct {
	x      *Index
	r      *bufio.Reader
	offset int64
	left   uint32

	path, id []byte
	mode     uint32
	flags    uint32 // stage, assume-unchanged, skip-worktree, intent-to-add
}

// ParseIndex is [ReadIndex] for a file's content.
func ParseIndex(data []byte) (*Index, error) {
	return ReadIndex(bytes.NewReader(data), int64(len(data)))
}

// ReadIndex checks an index of either object format. The result refers to file.
func ReadIndex(file io.ReaderAt, size int64) (*Index, error) {
	var header [12]byte
	_, err := file.ReadAt(header[:], 0)
	version, first := binary.BigEndian.Uint32(header[4:]), indexMark{offset: int64(len(header)), left: binary.BigEndian.Uint32(header[8:])}
	if err != nil || size > MaxIndexSize || string(header[:4]) != "DIRC" || version < 2 || version > 4 {
		return nil, errIndexFormat
	}
	// The file does not say how long its ids are, but only one length fits.
	for _, idLen := range []int{20, 32} {
		x := &Index{file: file, end: size - int64(idLen), idLen: idLen, version: version, marks: []indexMark{first}}
		if x.end < first.offset {
			break
		}
		c := x.cursor(0)
		for c.next() {
			if c.left%markEvery == 0 {
				x.marks = append(x.marks, indexMark{c.offset, c.left, string(c.path)})
			}
		}
		if c.left == 0 && x.readExtensions(c.r) {
			return x, nil
		}
	}
	return nil, errIndexFormat
}

func (x *Index) cursor(mark int) *indexCursor {
	if len(x.marks) == 0 { // the zero Index is empty
		return &indexCursor{}
	}
	m := x.marks[mark]
	r := bufio.NewReaderSize(io.NewSectionReader(x.file, m.offset, x.end-m.offset), 2*maxName)
	return &indexCursor{x: x, r: r, offset: m.offset, left: m.left, path: []byte(m.after)}
}

// next reports false at the end, and at an entry that is damaged.
func (c *indexCursor) next() bool {
	if c.left == 0 {
		return false
	}
	const idAt = 40
	be, n := binary.BigEndian, idAt+c.x.idLen+2
	b, _ := c.r.Peek(n + maxName + 16) // near the end there is less
	if len(b) < n+2 {
		return false
	}
	short, kept := be.Uint16(b[n-2:]), 0
	c.id, c.mode, c.flags = append(c.id[:0], b[idAt:n-2]...), be.Uint32(b[24:]), uint32(short&0xb000)
	if short&0x4000 != 0 {
		c.flags |= uint32(be.Uint16(b[n:])) << 16
		n += 2
	}
	if c.x.version == 4 {
		drop, size := offset(b[n:])
		if size == 0 || drop > len(c.path) {
			return false
		}
		kept, n = len(c.path)-drop, n+size
	}
	end := bytes.IndexByte(b[n:], 0)
	if end < 0 || kept+end > maxName {
		return false
	}
	c.path = append(c.path[:kept], b[n:n+end]...)
	if n += end + 1; c.x.version < 4 {
		n = (n + 7) &^ 7
	}
	if n > len(b) || min(len(c.path), 0xfff) != int(short&0xfff) {
		return false
	}
	_, _ = c.r.Discard(n) // it is in the buffer
	c.offset, c.left = c.offset+int64(n), c.left-1
	return true
}

// seek moves on to the first entry that is not before path. With none, it leaves no entry.
func (c *indexCursor) seek(path string) {
	for c.id == nil || string(c.path) < path {
		if !c.next() {
			c.left, c.path, c.id = 0, nil, nil
			return
		}
	}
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
	var b []byte
	for c := x.cursor(0); c.next(); {
		b = binary.BigEndian.AppendUint64(b[:0], uint64(c.mode)<<32|uint64(c.flags))
		b = append(append(append(b, c.id...), c.path...), 0)
		h.Write(b)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// ID returns the object id that is staged for path, or "".
func (x *Index) ID(path string) string {
	if c := x.from(path); string(c.path) == path {
		return hex.EncodeToString(c.id)
	}
	return ""
}

// BlobsNotIn returns the ids of the files that x stages otherwise than other does.
func (x *Index) BlobsNotIn(other *Index) (ids []string) {
	const stage, regularOrLink, kind, submodule = 0x3000, 0o100000, 0o170000, 0o160000
	for c, o := x.cursor(0), other.cursor(0); c.next(); {
		if o.seek(string(c.path)); c.flags&^stage == 0 && c.mode&regularOrLink != 0 && c.mode&kind != submodule && !bytes.Equal(o.id, c.id) {
			ids = append(ids, hex.EncodeToString(c.id))
		}
	}
	return ids
}

// Tracks reports whether dir is a submodule, or anything under it is staged.
func (x *Index) Tracks(dir string) bool {
	return x.ID(dir) != "" || strings.HasPrefix(string(x.from(dir+"/").path), dir+"/")
}

func (x *Index) from(path string) *indexCursor {
	past := sort.Search(len(x.marks), func(i int) bool { return x.marks[i].after >= path })
	c := x.cursor(max(past-1, 0))
	c.seek(path)
	return c
}
