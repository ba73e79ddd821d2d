package text

import (
	"bytes"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// HeadSize is how much of a file decides whether it is binary, as in git.
const HeadSize = 8000

// decoder is all that belay knows of encodings. A byte order mark selects UTF-8
// or UTF-16, and is dropped. Any other bytes pass through as they are.
func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// FromBytes returns the text in a file's bytes, with its line ends as they are.
// Bytes that are not UTF-8 stay in it, so that ToBytes gives them back.
func FromBytes(saved []byte) string {
	decoded, _, _ := transform.Bytes(decoder(), saved) // what it cannot decode it replaces
	return string(decoded)
}

// NewReader is FromBytes for a stream.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, decoder()) }

// BOM returns the byte order mark that saved starts with, or "".
func BOM(saved []byte) string {
	for _, mark := range []string{"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"} {
		if bytes.HasPrefix(saved, []byte(mark)) {
			return mark
		}
	}
	return ""
}

// ToBytes returns s stored in the same way as the file like.
func ToBytes(s string, like []byte) []byte {
	mark, order := BOM(like), unicode.LittleEndian
	switch mark {
	case "", "\xef\xbb\xbf":
		return []byte(mark + s)
	case "\xfe\xff":
		order = unicode.BigEndian
	}
	encoded, _ := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().String(s) // UTF-16 has every character
	return []byte(mark + encoded)
}

// Damaged reports whether FromBytes loses something of saved: it is UTF-16 that
// is cut short or has half a surrogate pair.
func Damaged(saved []byte) bool {
	return len(BOM(saved)) == 2 && !bytes.Equal(ToBytes(FromBytes(saved), saved), saved)
}

// IsBinary reports whether a file that starts with head has a NUL character near
// its start. UTF-16 with no byte order mark does.
func IsBinary(head []byte) bool {
	if head = head[:min(len(head), HeadSize)]; BOM(head) == "" {
		return bytes.IndexByte(head, 0) >= 0
	}
	return strings.Contains(FromBytes(head), "\x00")
}

// Valid returns s with U+FFFD in place of each byte that is not UTF-8.
func Valid(s string) string { return strings.Map(func(r rune) rune { return r }, s) }
