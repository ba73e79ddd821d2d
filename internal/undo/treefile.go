package undo

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"belay/internal/safefile"
)

// In version 1, a directory's time did not vouch for its list of names.
const (
	treeMagic    = "belay-tree 2\n"
	oldTreeMagic = "belay-tree 1\n"
)

// The bits of a stored node's flags.
const (
	flagScrubbed = 1 << iota
	flagAlias
	flagStale
)

// saveTree replaces the file at path with the tree, durably.
func saveTree(path string, root *node) error {
	return safefile.Replace(path, 0o600, func(file *os.File) error {
		check := crc32.NewIEEE()
		w := bufio.NewWriterSize(io.MultiWriter(file, check), 64<<10)
		b := []byte(treeMagic)
		root.each(func(n *node) {
			_, _ = w.Write(n.encode(b)) // Flush has the error
			b = b[:0]
		})
		if err := w.Flush(); err != nil {
			return err
		}
		_, err := file.Write(check.Sum(nil))
		return err
	})
}

func (n *node) encode(b []byte) []byte {
	var flags uint64
	for bit, set := range []bool{n.Scrubbed, n.Alias, n.stale} {
		if set {
			flags |= 1 << bit
		}
	}
	for _, v := range [...]uint64{
		uint64(n.Kind), uint64(n.Gap), flags, uint64(n.Mode), uint64(n.UID), uint64(n.GID), uint64(n.Size),
		n.Ino, uint64(n.Mtime), uint64(n.ctime), uint64(len(n.children)), uint64(len(n.base)), uint64(len(n.Text)),
	} {
		b = binary.AppendUvarint(b, v)
	}
	b = append(append(b, n.base...), n.Text...)
	if n.stored() {
		b = append(b, n.Sum[:]...)
	}
	return b
}

// loadTree returns the tree stored at path, or nil if there is no sound one.
func loadTree(path string) *node {
	f, err := safefile.OpenFollow(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	check := crc32.NewIEEE()
	r := bufio.NewReaderSize(io.TeeReader(io.LimitReader(f, f.Info.Size()-crc32.Size), check), 64<<10)
	magic, _ := r.ReadSlice('\n')
	old := string(magic) == oldTreeMagic
	if !old && string(magic) != treeMagic {
		return nil
	}
	root := decodeNode(r, 0)
	_, _ = io.Copy(io.Discard, r) // the checksum tells of an error
	if stored, _ := io.ReadAll(f); root == nil || !bytes.Equal(stored, check.Sum(nil)) {
		return nil
	}
	if old {
		root.each(func(n *node) { n.stale = n.stale || n.Kind == directory })
	}
	return root
}

func decodeNode(r *bufio.Reader, depth int) *node {
	var v [13]uint64
	for i := range v {
		var err error
		if v[i], err = binary.ReadUvarint(r); err != nil {
			return nil
		}
	}
	children, baseLen, textLen, most := v[10], v[11], v[12], uint64(r.Size())
	if depth > maxDepth+1 || baseLen > most || textLen > most {
		return nil
	}
	b, err := r.Peek(int(baseLen + textLen))
	if err != nil {
		return nil
	}
	n := &node{base: string(b[:baseLen]), ctime: int64(v[9]), stale: v[2]&flagStale != 0, state: state{
		Kind: kind(v[0]), Gap: gap(v[1]), Scrubbed: v[2]&flagScrubbed != 0, Alias: v[2]&flagAlias != 0,
		Mode: uint32(v[3]), UID: uint32(v[4]), GID: uint32(v[5]), Size: int64(v[6]), Ino: v[7], Mtime: int64(v[8]),
		Text: name(b[baseLen:]),
	}}
	if _, _ = r.Discard(len(b)); n.stored() {
		if _, err := io.ReadFull(r, n.Sum[:]); err != nil {
			return nil
		}
	}
	n.children = slices.Grow(n.children, int(min(children, 1<<10)))
	for range children {
		child := decodeNode(r, depth+1)
		if child == nil {
			return nil
		}
		n.children = append(n.children, child)
	}
	return n
}
