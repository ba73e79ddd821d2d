package undo

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"belay/internal/safefile"
)

// A pack file starts with packMagic and the length up to which it is known to be
// durable. Batches follow: a count, a sum and a size for each blob, the blobs.
const (
	packMagic = "belay-pack 1\n"
	packStart = int64(len(packMagic) + 8)
	entrySize = len(sum{}) + 4

	batchFiles = 1024
	batchBytes = 2 << 20
)

var errDamaged = errors.New("its stored copy is missing or damaged")

// A pack holds one workspace's small files in one append-only file, so that a
// snapshot costs a few writes and one fsync. Appends need the store's lock.
type pack struct {
	file     *os.File
	index    map[packKey]extent
	end      int64
	durable  int64 // as the header has it
	unsynced bool
}

// A packKey is half of a sum, which spares memory. What is read is checked against the whole.
type packKey [16]byte

// An extent is a blob's offset above its size.
type extent uint64

const sizeBits = 20

func extentOf(offset, size int64) extent { return extent(offset<<sizeBits | size) }
func (e extent) offset() int64           { return int64(e >> sizeBits) }
func (e extent) size() int64             { return int64(e & (1<<sizeBits - 1)) }

type blob struct {
	sum  sum
	data []byte
}

func newBlob(data []byte) blob { return blob{sha256.Sum256(data), data} }

func openPack(path string) (*pack, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	p := &pack{file: file, index: map[packKey]extent{}, end: packStart}
	p.catchUp()
	return p, nil
}

// catchUp indexes the batches past p.end, up to the first that is torn.
func (p *pack) catchUp() {
	head := make([]byte, packStart)
	info, err := p.file.Stat()
	if err != nil || info.Size() <= p.end || !p.readAt(head, 0) || string(head[:len(packMagic)]) != packMagic {
		return
	}
	p.durable = int64(binary.BigEndian.Uint64(head[len(packMagic):]))
	for p.readAt(head[:4], p.end) {
		count := int(binary.BigEndian.Uint32(head))
		if count == 0 || count > batchFiles {
			return
		}
		table := make([]byte, count*entrySize)
		if !p.readAt(table, p.end+4) {
			return
		}
		sums, extents, end := make([]sum, count), make([]extent, count), p.end+4+int64(len(table))
		for i := range count {
			entry := table[i*entrySize:]
			size := int64(binary.BigEndian.Uint32(entry[len(sum{}):]))
			sums[i], extents[i] = sum(entry), extentOf(end, size)
			if end += size; end > info.Size() || size != extents[i].size() {
				return
			}
			// A power cut can leave the right length over the wrong bytes.
			if end > p.durable {
				if _, err := p.load(sums[i], extents[i]); err != nil {
					return
				}
				p.unsynced = true
			}
		}
		for i, s := range sums {
			p.index[packKey(s[:])] = extents[i]
		}
		p.end = end
	}
}

func (p *pack) readAt(b []byte, offset int64) bool {
	_, err := p.file.ReadAt(b, offset)
	return err == nil
}

func (p *pack) load(s sum, e extent) ([]byte, error) {
	data := make([]byte, e.size())
	if !p.readAt(data, e.offset()) || sha256.Sum256(data) != s {
		return nil, errDamaged
	}
	return data, nil
}

func (p *pack) has(s sum) bool {
	_, ok := p.index[packKey(s[:])]
	return ok
}

func (p *pack) get(s sum) ([]byte, error) { return p.load(s, p.index[packKey(s[:])]) }

// garbage returns the bytes of the blobs that are not live.
func (p *pack) garbage(live map[sum]bool) (bytes int64) {
	for _, e := range p.index {
		bytes += e.size() + int64(entrySize)
	}
	for s := range live {
		if e, ok := p.index[packKey(s[:])]; ok {
			bytes -= e.size() + int64(entrySize)
		}
	}
	return bytes
}

// add appends up to batchFiles blobs as one batch.
func (p *pack) add(blobs []blob) error {
	p.catchUp() // with lease = false, another belay may have appended
	if info, err := p.file.Stat(); err != nil {
		return err
	} else if info.Size() != p.end || p.end == packStart {
		if err := errors.Join(p.file.Truncate(p.end), p.markDurable(min(p.durable, p.end))); err != nil {
			return err
		}
	}
	b := binary.BigEndian.AppendUint32(make([]byte, 0, batchSize(blobs)), uint32(len(blobs)))
	for _, blob := range blobs {
		b = binary.BigEndian.AppendUint32(append(b, blob.sum[:]...), uint32(len(blob.data)))
	}
	offset := p.end + int64(len(b))
	for _, blob := range blobs {
		b = append(b, blob.data...)
	}
	if _, err := p.file.WriteAt(b, p.end); err != nil {
		_ = p.file.Truncate(p.end) // the next add tries again
		return err
	}
	for _, blob := range blobs {
		p.index[packKey(blob.sum[:])] = extentOf(offset, int64(len(blob.data)))
		offset += int64(len(blob.data))
	}
	p.end, p.unsynced = offset, true
	return nil
}

func batchSize(blobs []blob) int64 {
	size := 4 + len(blobs)*entrySize
	for _, blob := range blobs {
		size += len(blob.data)
	}
	return int64(size)
}

func (p *pack) markDurable(length int64) error {
	p.durable = length
	_, err := p.file.WriteAt(binary.BigEndian.AppendUint64([]byte(packMagic), uint64(length)), 0)
	return err
}

func (p *pack) sync() error {
	if !p.unsynced {
		return nil
	}
	if err := p.file.Sync(); err != nil {
		return err
	}
	p.unsynced = false
	return p.markDurable(p.end)
}

// compact rewrites the pack with only the live blobs. No other process may have
// it open.
func (p *pack) compact(live map[sum]bool) error {
	path := p.file.Name()
	err := safefile.Replace(path, 0o600, func(file *os.File) error {
		fresh := &pack{file: file, index: map[packKey]extent{}, end: packStart}
		var batch []blob
		size := 0
		for s := range live {
			if !p.has(s) {
				continue
			}
			if data, err := p.get(s); err == nil {
				batch, size = append(batch, blob{s, data}), size+len(data)
			}
			if len(batch) == batchFiles || size >= batchBytes {
				if err := fresh.add(batch); err != nil {
					return err
				}
				batch, size = nil, 0
			}
		}
		if len(batch) > 0 {
			if err := fresh.add(batch); err != nil {
				return err
			}
		}
		return fresh.markDurable(fresh.end)
	})
	if err != nil {
		return fmt.Errorf("compacting checkpoints: %w", err)
	}
	fresh, err := openPack(path)
	if err != nil {
		return err
	}
	p.file.Close()
	*p = *fresh
	return nil
}
