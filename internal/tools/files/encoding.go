package files

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

type charset string

const (
	charsetUTF8    charset = "UTF-8"
	charsetLatin1  charset = "Latin-1"
	charsetUTF16LE charset = "UTF-16LE"
	charsetUTF16BE charset = "UTF-16BE"
)

// sniffBytes is how much of a file decides whether it is text, as in git.
const sniffBytes = 8000

var errBinary = errors.New("it is a binary file")

// An encoding is how a file stores its text.
type encoding struct {
	charset charset
	bom     string
}

func (e encoding) wide() bool { return e.charset == charsetUTF16LE || e.charset == charsetUTF16BE }

// sniff tells UTF-16 and binary files from the rest by their first bytes.
// Latin-1 takes the whole file to recognise, so it is reported as UTF-8 here.
func sniff(head []byte) (e encoding, text bool) {
	head = head[:min(len(head), sniffBytes)]
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		e = encoding{charsetUTF16LE, "\xff\xfe"}
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		e = encoding{charsetUTF16BE, "\xfe\xff"}
	case bytes.IndexByte(head, 0) < 0:
		if bytes.HasPrefix(head, []byte("\xef\xbb\xbf")) {
			e.bom = "\xef\xbb\xbf"
		}
		e.charset = charsetUTF8
		return e, true
	case mostlyASCII16(head, binary.LittleEndian):
		return encoding{charset: charsetUTF16LE}, true
	case mostlyASCII16(head, binary.BigEndian):
		return encoding{charset: charsetUTF16BE}, true
	default:
		return e, false
	}
	for i := 0; i+1 < len(head); i += 2 {
		if head[i] == 0 && head[i+1] == 0 {
			return e, false
		}
	}
	return e, true
}

// mostlyASCII16 recognises UTF-16 that has no byte order mark.
func mostlyASCII16(head []byte, order binary.ByteOrder) bool {
	if len(head) < 8 || len(head)%2 != 0 {
		return false
	}
	ascii := 0
	for i := 0; i < len(head); i += 2 {
		u := order.Uint16(head[i:])
		if u < ' ' && u != '\t' && u != '\n' && u != '\r' {
			return false
		}
		if u < utf8.RuneSelf {
			ascii++
		}
	}
	return ascii*10 >= len(head)/2*8
}

// decode returns a file's text, with its line ends as they are. Stray bytes in
// what is otherwise UTF-8 stay in the text, so that encode gives them back.
func decode(data []byte) (string, encoding, error) {
	e, text := sniff(data)
	if !text {
		return "", e, errBinary
	}
	data = data[len(e.bom):]
	switch {
	case e.wide():
		units := make([]uint16, len(data)/2)
		order := e.order()
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		return string(utf16.Decode(units)), e, nil
	case e.bom == "" && isLatin1(data):
		return fromLatin1(data), encoding{charset: charsetLatin1}, nil
	}
	return string(data), e, nil
}

func (e encoding) order() binary.ByteOrder {
	if e.charset == charsetUTF16BE {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// isLatin1 reports whether more of data's high bytes stand alone than form
// UTF-8 characters.
func isLatin1(data []byte) bool {
	if utf8.Valid(data) {
		return false
	}
	stray := 0
	for len(data) > 0 {
		r, n := utf8.DecodeRune(data)
		if n > 1 {
			stray--
		} else if r == utf8.RuneError {
			stray++
		}
		data = data[n:]
	}
	return stray > 0
}

func fromLatin1(data []byte) string {
	var b strings.Builder
	b.Grow(len(data))
	for _, c := range data {
		b.WriteRune(rune(c))
	}
	return b.String()
}

// encode is the inverse of decode.
func (e encoding) encode(text string) ([]byte, error) {
	out := append(make([]byte, 0, len(e.bom)+len(text)), e.bom...)
	switch {
	case e.wide():
		order := e.order()
		for _, u := range utf16.Encode([]rune(text)) {
			out = append(out, 0, 0)
			order.PutUint16(out[len(out)-2:], u)
		}
	case e.charset == charsetLatin1:
		for _, r := range text {
			if r > 0xff {
				return nil, fmt.Errorf("the file is Latin-1, which has no %q; use an escape for it, or convert the file with iconv first", r)
			}
			out = append(out, byte(r))
		}
	default:
		out = append(out, text...)
	}
	return out, nil
}

// narrow turns a stream of UTF-16, past its byte order mark, into UTF-8.
func (e encoding) narrow(r io.Reader) io.Reader {
	order := unicode.LittleEndian
	if e.charset == charsetUTF16BE {
		order = unicode.BigEndian
	}
	return transform.NewReader(r, unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder())
}
