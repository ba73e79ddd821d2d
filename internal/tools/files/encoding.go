package files

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"belay/internal/secret"
	"belay/internal/text"
)

var errBinary = errors.New("it is a binary file")

// decode returns a file's text, with its line ends and any bytes that are not UTF-8 as they are.
func decode(data []byte) (string, error) {
	if text.IsBinary(data) {
		return "", errBinary
	}
	return text.FromBytes(data), nil
}

// A codec is an encoding that the model named. With the zero value a file is UTF-8, or what its byte order mark says.
type codec struct {
	name     string
	encoding encoding.Encoding // nil for UTF-8
}

// codePages are the usual names of Windows code pages that browsers know by another.
var codePages = map[string]string{"cp874": "windows-874", "cp932": "shift_jis", "cp936": "gbk", "cp949": "euc-kr", "cp950": "big5"}

// lookUp takes the names that browsers know, also with Python's punctuation.
func lookUp(name string) (codec, error) {
	if name == "" {
		return codec{}, nil
	}
	for _, spelling := range []string{name, strings.ReplaceAll(name, "_", "-"), strings.NewReplacer("-", "", "_", "").Replace(name), codePages[strings.ToLower(name)]} {
		if e, err := htmlindex.Get(spelling); err == nil && e != encoding.Replacement {
			c := codec{encoding: e}
			if c.name, _ = htmlindex.Name(e); c.name == "utf-8" {
				c.encoding = nil
			}
			return c, nil
		}
	}
	return codec{}, fmt.Errorf("the encoding %.40q is not known; name one such as windows-1252, iso-8859-2, gbk, big5, shift_jis, euc-kr or utf-16le", name)
}

// codecFor returns the codec for the file at path: the named one, or else the one that it was read with.
func (t *toolset) codecFor(path string, data []byte, named codec) (codec, error) {
	c := named
	if known, was := t.seen.recall(path, data); c.name == "" && was.encoding != nil && (known != stale || !utf8.Valid(data)) {
		c = was
	}
	if c.encoding == nil || text.BOM(data) != "" && c.name != "" {
		return codec{name: c.name}, nil
	}
	// In the wrong encoding a secret would pass the redactor, and could be turned back.
	hidden := func(s string) int { return strings.Count(t.w.Redact(s), secret.Mark) - strings.Count(s, secret.Mark) }
	if decoded, _ := c.decode(data); hidden(decoded) < hidden(string(data)) {
		return c, fmt.Errorf("the file is not in %s; leave encoding out, or name another", c.name)
	}
	return c, nil
}

func (c codec) decode(data []byte) (string, error) {
	if c.encoding == nil {
		return decode(data)
	}
	decoded, err := c.encoding.NewDecoder().Bytes(data)
	if err != nil || text.IsBinary(decoded) {
		return "", errBinary
	}
	return string(decoded), nil
}

// encode returns s stored in the same way as the file like.
func (c codec) encode(s string, like []byte) ([]byte, error) {
	if c.encoding == nil {
		return text.ToBytes(s, like), nil
	}
	data, err := c.encoding.NewEncoder().Bytes([]byte(s))
	if err == nil {
		return data, nil
	}
	for _, r := range s {
		if _, err := c.encoding.NewEncoder().String(string(r)); err != nil {
			return nil, fmt.Errorf("%s cannot store %q; use an escape, or another character", c.name, r)
		}
	}
	return nil, err
}

// keeps reports whether data is the same after it is decoded and encoded again.
func (c codec) keeps(data []byte) bool {
	decoded, _ := c.decode(data)
	again, err := c.encode(decoded, data)
	return err == nil && bytes.Equal(again, data)
}

// restoreBytes prepares s for a file whose text is not valid UTF-8. The model sees
// U+FFFD for each byte that is not, so each word of s that has one gets its bytes
// back from the same word in the file.
func restoreBytes(s, file string) (_ string, err error) {
	word := regexp.MustCompile(`[\w[:^ascii:]]+`)
	spellings := map[string]string{} // empty where two words look alike
	for _, w := range word.FindAllString(file, -1) {
		if shown := text.Valid(w); strings.ContainsRune(shown, utf8.RuneError) {
			if other, seen := spellings[shown]; seen && other != w {
				w = ""
			}
			spellings[shown] = w
		}
	}
	s = word.ReplaceAllStringFunc(s, func(w string) string {
		if !strings.ContainsRune(w, utf8.RuneError) {
			return w
		}
		if spellings[w] == "" {
			err = fmt.Errorf("it is not UTF-8, and %.60q does not stand for one whole word in it; name its encoding, or use an Edit that leaves that word out", w)
		}
		return spellings[w]
	})
	return s, err
}

// checkASCII refuses to add a character to a file that is not UTF-8, unless it is
// ASCII or in the text that it replaces: nothing says how the file would store it.
func checkASCII(added, replaced string) error {
	for _, r := range added {
		if r >= utf8.RuneSelf && r != utf8.RuneError && !strings.ContainsRune(replaced, r) {
			return fmt.Errorf("it is not UTF-8, so belay cannot tell how it stores %q; name its encoding, or use ASCII", r)
		}
	}
	return nil
}
