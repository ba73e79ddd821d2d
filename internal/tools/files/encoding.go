package files

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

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
			err = fmt.Errorf("it is not UTF-8, and %.60q does not stand for one whole word in it; use an Edit that leaves that word out, or convert the file with iconv first", w)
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
			return fmt.Errorf("it is not UTF-8, so belay cannot tell how it stores %q; use ASCII or an escape, or convert the file with iconv first", r)
		}
	}
	return nil
}
