package undo

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/restic/chunker"

	"belay/internal/safefile"
)

// A large file that changes is cut into chunks at places that its content decides, so that two
// versions share all but a few. Each chunk is compressed, and is a blob of the pack.
const (
	chunkLists = "chunked" // the directory that has, for each such version, its chunks' sums and sizes

	minChunk, maxChunk = 16 << 10, 256 << 10
	chunkBits          = 16 // 64 KiB on average
	// polynomial is an arbitrary irreducible one. With another, new versions would share nothing with old ones.
	polynomial = chunker.Pol(0x3DA3358B4DC173)
)

var (
	compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(maxChunk))
	})
	expander = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(2*maxChunk))
	})
)

func (a archive) chunkList(s sum) string { return filepath.Join(a.file(chunkLists), s.String()) }

// chunked returns the versions that the archive holds in chunks.
func (a archive) chunked() map[sum]bool {
	sums := map[sum]bool{}
	files, _ := os.ReadDir(a.file(chunkLists))
	for _, file := range files {
		var s sum
		if s.UnmarshalText([]byte(file.Name())) == nil {
			sums[s] = true
		}
	}
	return sums
}

type chunk struct {
	sum  sum
	size int64
}

// chunks returns the chunks of a version, or nil.
func (a archive) chunks(s sum) (chunks []chunk) {
	list, _ := os.ReadFile(a.chunkList(s))
	for entry := range slices.Chunk(list[:len(list)/entrySize*entrySize], entrySize) {
		chunks = append(chunks, chunk{sum(entry), int64(binary.BigEndian.Uint32(entry[len(sum{}):]))})
	}
	return chunks
}

func (b *blobs) hasChunks(s sum) bool {
	chunks := b.archive.chunks(s)
	return chunks != nil && !slices.ContainsFunc(chunks, func(c chunk) bool { return !b.pack.has(c.sum) })
}

// joinChunks writes a version out, and checks it against its sum.
func (b *blobs) joinChunks(to io.Writer, s sum) error {
	decoder, err := expander()
	if err != nil {
		return err
	}
	h := sha256.New()
	var data []byte
	for _, c := range b.archive.chunks(s) {
		packed, err := b.pack.get(c.sum)
		if err == nil {
			data, err = decoder.DecodeAll(packed, data[:0])
		}
		if err != nil {
			return errDamaged
		}
		if _, err := io.MultiWriter(to, h).Write(data); err != nil {
			return err
		}
	}
	if sum(h.Sum(nil)) != s {
		return errDamaged
	}
	return nil
}

// storeChunks stores all that from holds, durably, and returns its sum and size.
func (tr *tracker) storeChunks(from io.Reader) (whole sum, size int64, err error) {
	encoder, err := compressor()
	if err != nil {
		return whole, 0, err
	}
	h := sha256.New()
	cutter := chunker.NewWithBoundaries(io.TeeReader(from, h), polynomial, minChunk, maxChunk)
	cutter.SetAverageBits(chunkBits)
	var list []byte
	var batch []blob
	flush := func() error {
		defer func() { batch = batch[:0] }()
		if len(batch) == 0 {
			return nil
		}
		return tr.spend(batchSize(batch), func() error { return tr.blobs.pack.add(batch) })
	}
	for buffer := make([]byte, maxChunk); ; {
		piece, err := cutter.Next(buffer)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return whole, 0, err
		}
		b := newBlob(encoder.EncodeAll(piece.Data, nil))
		list, size = binary.BigEndian.AppendUint32(append(list, b.sum[:]...), uint32(len(b.data))), size+int64(piece.Length)
		if tr.fresh = append(tr.fresh, b.sum); !tr.blobs.pack.has(b.sum) && !slices.ContainsFunc(batch, func(other blob) bool { return other.sum == b.sum }) {
			batch = append(batch, b)
		}
		if len(batch) == batchFiles || batchSize(batch) >= batchBytes {
			if err := flush(); err != nil {
				return whole, 0, err
			}
		}
	}
	whole = sum(h.Sum(nil))
	tr.fresh = append(tr.fresh, whole)
	if err := flush(); err != nil {
		return whole, 0, err
	}
	if err := tr.blobs.pack.sync(); err != nil {
		return whole, 0, err
	}
	return whole, size, tr.spend(int64(len(list))+blockSize, func() error { return safefile.WriteFile(tr.archive.chunkList(whole), list, 0o600) })
}
