package git

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"sort"
	"strings"
)

// maxName bounds the work that prefix compression can ask for with few bytes.
const maxName = 8 << 10

var errIndexFormat = errors.New("not a git index of version 2, 3 or 4")

// An Index is what is staged, without the cached file times that any
// `git status` rewrites.
type Index struct {
	// Shared names the file beside a split index that has the other entries.
	Shared string
	// Settled says that nothing was staged since git last made the index from a tree, or a tree from it.
	Settled bool

	entries []indexEntry
}

type indexEntry struct {
	path  string
	id    []byte
	mode  uint32
	flags uint32 // stage, assume-unchanged, skip-worktree, intent-to-add
}

// ParseIndex reads an index of either object format. The result refers to data.
func ParseIndex(data []byte) (*Index, error) {
	// The file does not say how long its ids are, but only one length fits.
	if index, ok := parseIndex(data, 20); ok {
		return index, nil
	}
	if index, ok := parseIndex(data, 32); ok {
		return index, nil
	}
	return nil, errIndexFormat
}

func parseIndex(data []byte, idLen int) (*Index, bool) {
	be := binary.BigEndian
	if len(data) < 12+idLen || string(data[:4]) != "DIRC" {
		return nil, false
	}
	version, count, b := be.Uint32(data[4:]), be.Uint32(data[8:]), data[12:len(data)-idLen]
	if version < 2 || version > 4 {
		return nil, false
	}
	index, previous := &Index{}, ""
	for range count {
		n := 40 + idLen + 2
		if len(b) < n+2 {
			return nil, false
		}
		flags := be.Uint16(b[n-2:])
		e := indexEntry{id: b[40 : 40+idLen], mode: be.Uint32(b[24:]), flags: uint32(flags & 0xb000)}
		if flags&0x4000 != 0 {
			e.flags |= uint32(be.Uint16(b[n:])) << 16
			n += 2
		}
		if version == 4 {
			drop, size := offset(b[n:])
			if size == 0 || drop > len(previous) {
				return nil, false
			}
			e.path = previous[:len(previous)-drop]
			n += size
		}
		end := bytes.IndexByte(b[n:], 0)
		if end < 0 || len(e.path)+end > maxName {
			return nil, false
		}
		e.path += string(b[n : n+end])
		if n += end + 1; version < 4 {
			n = (n + 7) &^ 7
		}
		if n > len(b) || min(len(e.path), 0xfff) != int(flags&0xfff) {
			return nil, false
		}
		index.entries, previous, b = append(index.entries, e), e.path, b[n:]
	}
	for len(b) >= 8 {
		size := int(be.Uint32(b[4:]))
		if size > len(b)-8 {
			return nil, false
		}
		if string(b[:4]) == "link" && size >= idLen {
			index.Shared = "sharedindex." + hex.EncodeToString(b[8:8+idLen])
		}
		if string(b[:4]) == "TREE" && size > 1 { // staging gives the root a count of -1
			index.Settled = b[8] == 0 && b[9] != '-'
		}
		b = b[8+size:]
	}
	return index, len(b) == 0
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
	b := []byte(x.Shared)
	for _, e := range x.entries {
		b = binary.BigEndian.AppendUint64(b, uint64(e.mode)<<32|uint64(e.flags))
		b = append(append(append(b, e.id...), e.path...), 0)
		h.Write(b)
		b = b[:0]
	}
	h.Write(b)
	return hex.EncodeToString(h.Sum(nil))
}

// ID returns the object id that is staged for path, or "".
func (x *Index) ID(path string) string {
	if e := x.from(path); e.path == path {
		return hex.EncodeToString(e.id)
	}
	return ""
}

// BlobsNotIn returns the ids of the files that x stages otherwise than other does.
func (x *Index) BlobsNotIn(other *Index) (ids []string) {
	const stage, regularOrLink, kind, submodule = 0x3000, 0o100000, 0o170000, 0o160000
	for _, e := range x.entries {
		if e.flags&^stage == 0 && e.mode&regularOrLink != 0 && e.mode&kind != submodule && !bytes.Equal(other.from(e.path).id, e.id) {
			ids = append(ids, hex.EncodeToString(e.id))
		}
	}
	return ids
}

// Tracks reports whether dir is a submodule, or anything under it is staged.
func (x *Index) Tracks(dir string) bool {
	return x.ID(dir) != "" || strings.HasPrefix(x.from(dir+"/").path, dir+"/")
}

func (x *Index) from(path string) indexEntry {
	i := sort.Search(len(x.entries), func(i int) bool { return x.entries[i].path >= path })
	if i == len(x.entries) {
		return indexEntry{}
	}
	return x.entries[i]
}
