package text

import (
	"fmt"
	"strings"
)

const (
	head = 10 << 10
	tail = 14 << 10
	// ClipLimit is the length in bytes up to which nothing is left out.
	ClipLimit = head + tail
)

// A Clipper collects output. The zero value is empty.
type Clipper struct {
	kept  []byte // the head, then at least the tail
	total int
}

// Add appends text.
func (b *Clipper) Add(text string) {
	b.total += len(text)
	b.kept = append(b.kept, text...)
	if len(b.kept) > 4*ClipLimit {
		b.kept = append(b.kept[:head], b.kept[len(b.kept)-tail:]...)
	}
}

// Len is the number of bytes added.
func (b *Clipper) Len() int { return b.total }

// Bytes returns all that was added. It is valid only while Len is at most ClipLimit.
func (b *Clipper) Bytes() []byte { return b.kept }

// Text returns what was kept, as valid UTF-8 with no NUL. The mark of a cut ends
// in note.
func (b *Clipper) Text(note string) string {
	text := string(b.kept)
	if b.total > ClipLimit {
		text = fmt.Sprintf("%s\n[… %d bytes left out%s …]\n%s", text[:head], b.total-ClipLimit, note, text[len(text)-tail:])
	}
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// Note puts a remark of belay's own, in brackets, on a line after text.
func Note(text, remark string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + "[" + remark + "]"
}
