package network

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"hash/maphash"
	"maps"
	"net/url"
	"slices"
	"sync"
)

// Budget is how many bytes, compressed, a session's reads may carry out before a
// person is asked. docs/network.md says what real installs use.
const Budget = 128 << 10

const (
	// window is how far back the compressor looks.
	window = 32 << 10
	// maxRemembered bounds the fields and the redirects that a budget keeps.
	maxRemembered = 1 << 16
	maxRedirects  = 256
)

// A budget measures how much information reads have carried out. It encodes them
// so that they could be decoded again, and counts the encoding: whatever a command
// hides in them, it cannot be more than that. A field that was sent before becomes a
// number, and the result is compressed.
//
// The zero value is unused.
type budget struct {
	mu      sync.Mutex
	seed    maphash.Seed
	numbers map[uint64]uint64 // by the hash of a field
	spent   int               // on all that has been compressed
	history []byte            // the end of that
	// pending counts in full until it is worth compressing: one request alone
	// compresses badly.
	pending   []byte
	redirects []string
}

// charge counts one read, or reports false and counts nothing if it does not fit.
func (b *budget) charge(fields []string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.numbers == nil {
		b.seed, b.numbers = maphash.MakeSeed(), map[uint64]uint64{}
	}
	pending, added := b.pending, map[uint64]uint64{}
	for _, field := range fields {
		key := maphash.String(b.seed, field)
		if number := max(b.numbers[key], added[key]); number > 0 {
			pending = binary.AppendUvarint(pending, 2*number)
			continue
		}
		pending = append(binary.AppendUvarint(pending, 2*uint64(len(field))+1), field...)
		if count := len(b.numbers) + len(added); count < maxRemembered {
			added[key] = uint64(count) + 1
		}
	}
	pending = append(pending, 0)
	if len(pending) > window || b.spent+len(pending) > Budget {
		spent := b.spent + b.compressed(pending)
		if spent > Budget {
			return false
		}
		all := append(b.history, pending...)
		b.spent, b.history, pending = spent, slices.Clone(all[max(0, len(all)-window):]), nil
	}
	b.pending = pending
	maps.Copy(b.numbers, added)
	return true
}

func (b *budget) compressed(data []byte) int {
	if len(data) == 0 {
		return 0
	}
	// Neither a valid level nor a buffer can fail.
	var out bytes.Buffer
	w, _ := flate.NewWriterDict(&out, flate.DefaultCompression, b.history)
	_, _ = w.Write(data)
	_ = w.Flush()
	return min(out.Len(), len(data))
}

// renew starts the count again, with one read.
func (b *budget) renew(fields []string) {
	b.mu.Lock()
	b.spent, b.pending, b.history, b.numbers = 0, nil, nil, nil
	b.mu.Unlock()
	b.charge(fields)
}

func (b *budget) used() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spent + b.compressed(b.pending)
}

// redirected notes an address that a server gave. It says nothing that the server
// did not know, and signed ones are long.
func (b *budget) redirected(u *url.URL) {
	address := redirectKey(u)
	if len(address) > 8<<10 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.redirects = append(b.redirects[max(0, len(b.redirects)+1-maxRedirects):], address)
}

// follows reports, once for each redirect, that a server gave u.
func (b *budget) follows(u *url.URL) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.redirects, redirectKey(u))
	if i >= 0 {
		b.redirects = slices.Delete(b.redirects, i, i+1)
	}
	return i >= 0
}

func redirectKey(u *url.URL) string { return HostPort(u) + u.RequestURI() }
