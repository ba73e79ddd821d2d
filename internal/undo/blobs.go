package undo

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"belay/internal/safefile"
)

// looseSize is the size from which content is in chunks, or a file of its own
// in objects/, where it can be reflinked and all workspaces share it.
const looseSize = 256 << 10

// blobs is the content that one workspace keeps: its pack, and the loose objects
// that it has retained, which the file "pins" lists so that no sweep removes them.
type blobs struct {
	archive  archive
	objects  string
	pack     *pack
	retained map[sum]bool
	unsynced bool
}

func openBlobs(store string, a archive) (*blobs, error) {
	retained, err := readRetained(a)
	if err != nil {
		return nil, err
	}
	p, err := openPack(a.file("pack"))
	if err != nil {
		return nil, err
	}
	return &blobs{archive: a, objects: filepath.Join(store, "objects"), pack: p, retained: retained}, nil
}

func readRetained(s archive) (map[sum]bool, error) {
	text, err := os.ReadFile(s.file("pins"))
	if err != nil && !safefile.Gone(err) {
		return nil, err
	}
	retained := map[sum]bool{}
	for field := range strings.FieldsSeq(string(text)) {
		var s sum
		if s.UnmarshalText([]byte(field)) == nil {
			retained[s] = true
		}
	}
	return retained, nil
}

func (b *blobs) object(s sum) string { return filepath.Join(b.objects, s.String()) }

func (b *blobs) exists(s state) bool {
	info, err := os.Stat(b.object(s.Sum))
	return err == nil && info.Size() == s.Size
}

func (b *blobs) has(s state) bool {
	if s.Size < looseSize {
		return b.pack.has(s.Sum)
	}
	return b.retained[s.Sum] && b.exists(s) || b.hasChunks(s.Sum)
}

// retain keeps a loose object from being swept. It needs the store's lock.
func (b *blobs) retain(s sum) error {
	file, err := os.OpenFile(b.archive.file("pins"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n" + s.String()) // the break comes first, to end a torn line
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	b.retained[s], b.unsynced = true, true
	return os.MkdirAll(b.objects, 0o700)
}

// copyTo writes the content of s to an empty file, and checks it against its sum.
func (b *blobs) copyTo(to *os.File, s state) error {
	if s.Size < looseSize {
		data, err := b.pack.get(s.Sum)
		if err == nil {
			_, err = to.Write(data)
		}
		return err
	}
	from, err := os.Open(b.object(s.Sum))
	if err != nil {
		return b.joinChunks(to, s.Sum)
	}
	defer from.Close()
	got, _, err := copyFile(to, from, s.Size)
	if err == nil && got != s.Sum {
		return errDamaged
	}
	return err
}

// copyFile copies up to size bytes, and returns the sum and size of the copy.
func copyFile(to, from *os.File, size int64) (s sum, n int64, err error) {
	h := sha256.New()
	if reflink(int(to.Fd()), int(from.Fd())) {
		n, err = io.Copy(h, io.NewSectionReader(to, 0, size))
	} else {
		n, err = io.CopyBuffer(io.MultiWriter(to, h), io.LimitReader(from, size), make([]byte, looseSize))
	}
	if err == nil {
		err = to.Truncate(n)
	}
	return sum(h.Sum(nil)), n, err
}

func (b *blobs) read(s state) ([]byte, error) {
	if s.Size < looseSize {
		return b.pack.get(s.Sum)
	}
	data, err := os.ReadFile(b.object(s.Sum))
	if err != nil {
		var joined bytes.Buffer
		err = b.joinChunks(&joined, s.Sum)
		return joined.Bytes(), err
	}
	if sha256.Sum256(data) != s.Sum {
		return nil, errDamaged
	}
	return data, nil
}

// sync makes all content durable. With nothing new it does nothing.
func (b *blobs) sync() error {
	if b.unsynced {
		if err := errors.Join(safefile.Sync(b.archive.file("pins")), safefile.Sync(b.objects)); err != nil {
			return err
		}
		b.unsynced = false
	}
	return b.pack.sync()
}

// garbage returns the bytes that compact would free.
func (b *blobs) garbage(live map[sum]bool) (packed, loose int64) {
	for s := range b.retained {
		if info, err := os.Stat(b.object(s)); err == nil && !live[s] {
			loose += info.Size()
		}
	}
	return b.pack.garbage(live), loose
}

// compact frees all content that is not in live.
func (b *blobs) compact(live map[sum]bool) error {
	for s := range b.archive.chunked() {
		if !live[s] {
			os.Remove(b.archive.chunkList(s))
		}
	}
	packed, loose := b.garbage(live)
	if loose > 0 {
		var text bytes.Buffer
		for s := range b.retained {
			if live[s] {
				text.WriteString("\n" + s.String())
			} else {
				delete(b.retained, s)
			}
		}
		if err := safefile.WriteFile(b.archive.file("pins"), text.Bytes(), 0o600); err != nil {
			return err
		}
	}
	if packed > 0 {
		return b.pack.compact(live)
	}
	return nil
}

func (b *blobs) close() { b.pack.file.Close() }
