package text

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"belay/internal/safefile"
)

// Read returns the text of a regular file of at most limit bytes, cleaned by
// Decode. The error for a missing file wraps fs.ErrNotExist.
func Read(path string, limit int64) (string, error) {
	f, err := safefile.OpenFollow(path)
	if errors.Is(err, syscall.ENOTDIR) {
		return "", &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	if err != nil {
		return "", err
	}
	defer f.Close()
	b, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return "", err
	}
	if int64(len(b)) > limit {
		return "", fmt.Errorf("%s is larger than the limit of %d bytes; shorten it", path, limit)
	}
	text, err := Decode(b)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Decode returns b as UTF-8 with LF line ends and no byte order mark. It takes
// UTF-8 and UTF-16, and reads bytes that are not UTF-8 as Windows-1252. It
// refuses binary data.
func Decode(b []byte) (string, error) {
	var text string
	if order := utf16Order(b); order != nil {
		if len(b)%2 != 0 {
			return "", errors.New("the UTF-16 text is cut short; save it again as UTF-8")
		}
		units := make([]uint16, len(b)/2)
		for i := range units {
			units[i] = order.Uint16(b[2*i:])
		}
		text = string(utf16.Decode(units))
	} else {
		text = mendUTF8(b)
	}
	text = strings.TrimLeft(text, "\ufeff")
	text = strings.ReplaceAll(text, "\r\n", "\n")
	text = strings.ReplaceAll(text, "\r", "\n")
	if i := strings.IndexByte(text, 0); i >= 0 {
		return "", fmt.Errorf("line %d holds a NUL byte, so this is not text; save it as UTF-8", lineAt(text, i))
	}
	return text, nil
}

// utf16Order recognises UTF-16 by its mark, or by two ASCII characters.
func utf16Order(b []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(b, []byte{0xff, 0xfe}):
		return binary.LittleEndian
	case bytes.HasPrefix(b, []byte{0xfe, 0xff}):
		return binary.BigEndian
	case len(b) < 4:
		return nil
	case b[0] != 0 && b[1] == 0 && b[2] != 0 && b[3] == 0:
		return binary.LittleEndian
	case b[0] == 0 && b[1] != 0 && b[2] == 0 && b[3] != 0:
		return binary.BigEndian
	}
	return nil
}

func mendUTF8(b []byte) string {
	if utf8.Valid(b) {
		return string(b)
	}
	var s strings.Builder
	for len(b) > 0 {
		r, n := utf8.DecodeRune(b)
		if r == utf8.RuneError && n == 1 {
			r = charmap.Windows1252.DecodeByte(b[0])
		}
		s.WriteRune(r)
		b = b[n:]
	}
	return s.String()
}

func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:max(0, min(offset, len(text)))], "\n")
}

// FrontMatter splits decoded text into the YAML between two "---" lines at its
// top and the rest. Text with no such block is all body.
func FrontMatter(text string) (yaml, body string) {
	first, rest, _ := strings.Cut(strings.TrimLeft(text, " \t\n"), "\n")
	if strings.TrimRight(first, " \t") != "---" {
		return "", text
	}
	at := 0
	for line := range strings.Lines(rest) {
		if strings.TrimRight(line, " \t\n") == "---" {
			return rest[:at], rest[at+len(line):]
		}
		at += len(line)
	}
	return "", text
}
