package git

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"slices"
	"strings"
)

// StashEntry starts the names under which Refs holds the stash's log in a reftable. Git keeps all but the newest stash there.
const StashEntry = "refs/stash@"

// The sizes and marks of gitformat-reftable.
const (
	tableMagic  = "REFT"
	headerSize  = 24 // version 2 adds the name of the hash
	footerExtra = 5*8 + 4
	maxBlock    = 1<<24 - 1
	refBlock    = 'r'
	logBlock    = 'g'
	stashKey    = "refs/stash\x00"
)

// The kinds of value in a record. In a log record, any but deleted is an entry.
const (
	deleted = iota
	oneID
	twoIDs
	symbolic
)

var errBadTable = errors.New("a reftable is damaged, or of an unknown version")

// A stack is the tables of one git directory, merged.
type stack struct {
	names  []string
	refs   Refs
	header []byte // the newest table's
}

func readStack(list []byte, read func(rel string) ([]byte, error)) (stack, error) {
	s := stack{names: strings.Fields(string(list)), refs: Refs{}}
	for _, name := range s.names {
		if strings.Contains(name, "/") {
			return s, errBadTable
		}
		table, err := read("reftable/" + name)
		if err == nil {
			err = s.add(table)
		}
		if err != nil {
			return s, fmt.Errorf("reftable/%s: %w", name, err)
		}
	}
	return s, nil
}

func (s *stack) idSize() int {
	if string(s.header[headerSize:]) == "s256" {
		return sha256.Size
	}
	return sha1.Size
}

// add lays a table over the stack.
func (s *stack) add(table []byte) error {
	if len(table) < 2*headerSize+footerExtra || string(table[:4]) != tableMagic || table[4] != 1 && table[4] != 2 {
		return errBadTable
	}
	s.header = table[:headerSize+4*int(table[4]-1)]
	end := len(table) - len(s.header) - footerExtra
	if footer := table[end:]; end < len(s.header) || crc32.ChecksumIEEE(footer[:len(footer)-4]) != binary.BigEndian.Uint32(footer[len(footer)-4:]) {
		return errBadTable
	}
	logs := binary.BigEndian.Uint64(table[end+len(s.header)+3*8:])
	// The first block's length counts the header too.
	for start, at := 0, len(s.header); at+4 <= end; start = at {
		length := uint24(table[at+1:]) - (at - start) - 4
		var block []byte
		switch kind := table[at]; {
		case kind != refBlock && kind != logBlock && logs > uint64(at) && logs < uint64(end):
			at = int(logs) // past the indexes
			continue
		case kind != refBlock && kind != logBlock:
			return nil
		case length < 0 || kind == refBlock && at+4+length > end:
			return errBadTable
		case kind == refBlock:
			block, at = table[at+4:at+4+length], at+4+length
			for at < end && table[at] == 0 {
				at++
			}
			if err := s.addBlock(block, s.addRef); err != nil {
				return err
			}
		default:
			packed := bytes.NewReader(table[at+4 : end])
			inflater, err := zlib.NewReader(packed)
			if err == nil {
				block, err = io.ReadAll(io.LimitReader(inflater, int64(length)+1))
			}
			if err != nil || len(block) != length || s.addBlock(block, s.addLog) != nil {
				return errBadTable
			}
			at = end - packed.Len()
		}
	}
	return nil
}

func uint24(b []byte) int { return int(b[0])<<16 | int(b[1])<<8 | int(b[2]) }

// A fields takes a block's records apart. Past the end it is bad, and returns nothing.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) bytes(n uint64) (b []byte) {
	if f.bad = f.bad || n > uint64(len(f.rest)); !f.bad {
		b, f.rest = f.rest[:n], f.rest[n:]
	}
	return b
}

func (f *fields) number() (n uint64) {
	for b := f.bytes(1); b != nil; b = f.bytes(1) {
		if n = n<<7 | uint64(b[0]&0x7f); b[0] < 0x80 {
			break
		}
		n++
	}
	return n
}

func appendNumber(b []byte, n int) []byte {
	digits := []byte{byte(n & 0x7f)}
	for n >>= 7; n > 0; n >>= 7 {
		n--
		digits = append(digits, byte(n)|0x80)
	}
	slices.Reverse(digits)
	return append(b, digits...)
}

func (s *stack) addBlock(block []byte, add func(key string, kind uint64, f *fields)) error {
	if len(block) < 2 {
		return errBadTable
	}
	end := len(block) - 2 - 3*int(binary.BigEndian.Uint16(block[len(block)-2:]))
	f, key := &fields{rest: block[:max(end, 0)], bad: end < 0}, ""
	for len(f.rest) > 0 && !f.bad {
		shared, more := f.number(), f.number()
		if shared > uint64(len(key)) {
			return errBadTable
		}
		key = key[:shared] + string(f.bytes(more>>3))
		add(key, more&7, f)
	}
	if f.bad {
		return errBadTable
	}
	return nil
}

func (s *stack) addRef(name string, kind uint64, f *fields) {
	f.number() // when it was set
	id := func() string { return hex.EncodeToString(f.bytes(uint64(s.idSize()))) }
	switch kind {
	case deleted:
		delete(s.refs, name)
	case oneID:
		s.refs[name] = id()
	case twoIDs:
		s.refs[name] = id() + " " + id()
	case symbolic:
		s.refs[name] = "ref: " + string(f.bytes(f.number()))
	default:
		f.bad = true
	}
}

func (s *stack) addLog(key string, kind uint64, f *fields) {
	entry := f.rest
	if kind != deleted {
		f.bytes(2 * uint64(s.idSize()))
		f.bytes(f.number()) // the name
		f.bytes(f.number()) // the address
		f.number()          // the time
		f.bytes(2)          // its zone
		f.bytes(f.number()) // the message
	}
	if index, ok := strings.CutPrefix(key, stashKey); ok {
		name := StashEntry + hex.EncodeToString([]byte(index))
		if s.refs[name] = hex.EncodeToString(entry[:len(entry)-len(f.rest)]); kind == deleted {
			delete(s.refs, name)
		}
	}
}

// nextTable returns a table that gives the refs in set their values, when it is put on the stack.
func (s *stack) nextTable(set Refs) (name string, table []byte, err error) {
	if s.header == nil {
		return "", nil, errBadTable
	}
	var refs, logs []byte
	for _, key := range slices.Sorted(maps.Keys(set)) {
		value := set[key]
		data, _ := hex.DecodeString(strings.ReplaceAll(value, " ", ""))
		kind := len(data) / s.idSize()
		if index, ok := strings.CutPrefix(key, StashEntry); ok {
			raw, _ := hex.DecodeString(index)
			logs = append(appendKey(logs, stashKey+string(raw), min(kind, 1)), data...)
			continue
		}
		if target, ok := strings.CutPrefix(value, "ref: "); ok {
			kind, data = symbolic, append(appendNumber(nil, len(target)), target...)
		}
		refs = append(appendNumber(appendKey(refs, key, kind), 0), data...)
	}
	if len(refs)+len(logs) > maxBlock-64 {
		return "", nil, errors.New("too many refs for one reftable")
	}
	// One block of each kind needs no index and no padding, so the block size is left at zero.
	index := binary.BigEndian.Uint64(s.header[16:]) + 1
	header := append([]byte(tableMagic), s.header[4], 0, 0, 0)
	header = append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(header, index), index), s.header[headerSize:]...)
	table, lead, logsAt := slices.Clone(header), len(header), 0
	if refs != nil {
		table, lead = append(table, newBlock(refBlock, lead, refs)...), 0
		logsAt = len(table)
	}
	if logs == nil {
		logsAt = 0
	} else {
		block := newBlock(logBlock, lead, logs)
		packed := bytes.NewBuffer(append(table, block[:4]...))
		deflater := zlib.NewWriter(packed)
		_, err = deflater.Write(block[4:])
		err = errors.Join(err, deflater.Close())
		table = packed.Bytes()
	}
	footer := slices.Clone(header)
	for _, position := range []int{0, 0, 0, logsAt, 0} {
		footer = binary.BigEndian.AppendUint64(footer, uint64(position))
	}
	table = binary.BigEndian.AppendUint32(append(table, footer...), crc32.ChecksumIEEE(footer))
	return fmt.Sprintf("0x%012x-0x%012x-%08x.ref", index, index, crc32.ChecksumIEEE(table)), table, err
}

func appendKey(b []byte, key string, kind int) []byte {
	return append(appendNumber(appendNumber(b, 0), len(key)<<3|kind), key...)
}

// newBlock returns a block that follows lead bytes of the table's header, with its first record as the only restart point.
func newBlock(kind byte, lead int, records []byte) []byte {
	three := func(n int) []byte { return []byte{byte(n >> 16), byte(n >> 8), byte(n)} }
	return slices.Concat([]byte{kind}, three(lead+4+len(records)+5), records, three(lead+4), []byte{0, 1})
}
