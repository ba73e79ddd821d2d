package text

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
	"unicode/utf8"

	"belay/internal/safefile"
)

// Read returns the text of a regular file of at most limit bytes, as Decode
// gives it. The error for a missing file wraps fs.ErrNotExist.
func Read(path string, limit int64) (string, error) {
	f, err := safefile.OpenFollow(path)
	if errors.Is(err, syscall.ENOTDIR) {
		return "", &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	if err != nil {
		return "", err
	}
	defer f.Close()
	saved, err := f.ReadAll(limit)
	if errors.Is(err, safefile.ErrTooLarge) {
		return "", fmt.Errorf("%s is larger than the limit of %d bytes; shorten it", path, limit)
	} else if err != nil {
		return "", err
	}
	s, err := Decode(saved)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// Decode returns the text of one of belay's own files, with LF line ends. For
// bytes that are not text, the error names the line and the fix.
func Decode(saved []byte) (string, error) {
	if Damaged(saved) {
		return "", errors.New("the UTF-16 text is cut short or damaged; save it again as UTF-8")
	}
	s := normalize(FromBytes(saved))
	for i, r := range s {
		if r == 0 {
			return "", fmt.Errorf("line %d holds a NUL byte, so this is binary, or UTF-16 with no byte order mark; save it as UTF-8", lineAt(s, i))
		}
		if r == utf8.RuneError && !strings.HasPrefix(s[i:], "\uFFFD") {
			return "", fmt.Errorf("line %d is not UTF-8 (it has the byte 0x%02X); save the file as UTF-8", lineAt(s, i), s[i])
		}
	}
	return s, nil
}

// Lenient is Decode for what is worth reading even if it is not clean text, such
// as a log. NULs and bytes that are not UTF-8 become U+FFFD.
func Lenient(saved []byte) string {
	return strings.ReplaceAll(Valid(normalize(FromBytes(saved))), "\x00", "\uFFFD")
}

func normalize(s string) string {
	s = strings.TrimLeft(s, "\ufeff") // some editors add a mark at each save
	return strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\r", "\n")
}

// Encode is the way back from Decode: it returns the file saved, changed to hold
// edited. A line that was there keeps its bytes, and a new one ends as the first did.
func Encode(edited string, saved []byte) []byte {
	was, end := FromBytes(saved), "\n"
	if first, _, _ := strings.Cut(was, "\n"); strings.HasSuffix(first, "\r") {
		end = "\r\n"
	}
	kept := map[string][]string{}
	for line := range strings.Lines(was) {
		kept[normalize(line)] = append(kept[normalize(line)], line)
	}
	var b strings.Builder
	for line := range strings.Lines(edited) {
		if same := kept[line]; len(same) > 0 {
			b.WriteString(same[0])
			kept[line] = same[1:]
		} else {
			b.WriteString(strings.Replace(line, "\n", end, 1))
		}
	}
	return ToBytes(b.String(), saved)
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
