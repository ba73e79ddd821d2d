package text

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"belay/internal/safefile"
)

func TestDecode(t *testing.T) {
	for name, saved := range map[string]string{
		"clean":        "ab\né\n",
		"BOM and CRLF": "\xef\xbb\xbfab\r\né\r\n",
		"CR":           "ab\ré\r",
		"UTF-16LE":     "\xff\xfea\x00b\x00\r\x00\n\x00\xe9\x00\n\x00",
		"UTF-16BE":     "\xfe\xff\x00a\x00b\x00\n\x00\xe9\x00\n",
	} {
		if got, err := Decode([]byte(saved)); got != "ab\né\n" || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	for saved, want := range map[string]string{
		"ab\ncd\x00":                    "line 2 holds a NUL",
		"a\x00b\x00":                    "no byte order mark; save it as UTF-8",
		"\xff\xfea":                     "cut short",
		"\xff\xfe\x00\xd8":              "damaged",
		"\uFFFD\r\n\rcaf\xe9\n":         "line 3 is not UTF-8 (it has the byte 0xE9); save the file as UTF-8",
		"\xef\xbb\xbfa\n\x93quoted\x94": "line 2 is not UTF-8",
	} {
		if _, err := Decode([]byte(saved)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", saved, err, want)
		}
	}
}

func TestLenient(t *testing.T) {
	for saved, want := range map[string]string{"a\xe9\xe9\x00\r\n": "a\uFFFD\uFFFD\uFFFD\n", "\xff\xfea\x00b": "a\uFFFD"} {
		if got := Lenient([]byte(saved)); got != want {
			t.Errorf("%q: got %q, want %q", saved, got, want)
		}
	}
}

func TestEncodeKeepsTheOtherLines(t *testing.T) {
	for saved, want := range map[string]string{
		"":                         "a\nnew\nb\n",
		"\ufeffa\r\nb\n":           "\ufeffa\r\nnew\r\nb\n",
		"a\nold\r\nb\r\n":          "a\nnew\nb\r\n",
		"\xfe\xff\x00a\x00\n\x00b": "\xfe\xff\x00a\x00\n\x00n\x00e\x00w\x00\n\x00b\x00\n",
	} {
		if got := Encode("a\nnew\nb\n", []byte(saved)); string(got) != want {
			t.Errorf("%q: got %q, want %q", saved, got, want)
		}
	}
}

func TestRead(t *testing.T) {
	dir := t.TempDir()
	file, fifo := filepath.Join(dir, "new", "file"), filepath.Join(dir, "fifo")
	if err := errors.Join(safefile.WriteFile(file, []byte("12345"), 0o640), syscall.Mkfifo(fifo, 0o600)); err != nil {
		t.Fatal(err)
	}
	if text, err := Read(file, 5); text != "12345" || err != nil {
		t.Errorf("at the limit: got %q, %v", text, err)
	}
	for path, want := range map[string]string{file: "limit of 4", fifo: "not a regular file", dir: "not a regular file"} {
		if _, err := Read(path, 4); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
	for _, path := range []string{filepath.Join(dir, "missing"), filepath.Join(file, "below")} {
		if _, err := Read(path, 4); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestFrontMatter(t *testing.T) {
	for text, want := range map[string][2]string{
		"---\na: 1\n---\nbody\n---\n": {"a: 1\n", "body\n---\n"},
		"\n--- \na: 1\n---":           {"a: 1\n", ""},
		"---\n---\nbody":              {"", "body"},
		"---\nnever closed":           {"", "---\nnever closed"},
		"body\n---\n":                 {"", "body\n---\n"},
	} {
		if yaml, body := FrontMatter(text); [2]string{yaml, body} != want {
			t.Errorf("%q: got %q and %q", text, yaml, body)
		}
	}
}

func TestDecodeJSONErrors(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"n\": 1,\n}":          "f.json:3: not valid JSON: invalid character '}' looking for beginning of object key string; remove the comma",
		"{\n// note\n}":            "JSON has no comments",
		"{\n\n\"n\": \"hunter2\"}": "f.json:3: n must be a whole number (found: string)",
		"{\"n\": 1,\n\"n\": 2}":    `f.json:2: the key "n" is given twice`,
		"[]":                       "the JSON must be an object",
		`{"x":` + strings.Repeat("[", 70) + strings.Repeat("]", 70) + "}": "nested more than 64",
	} {
		var v struct {
			N int `json:"n"`
		}
		if err := DecodeJSON("f.json", text, &v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, saved := range []string{"\xff\xfea\x00", "\xfe\xff", "\xef\xbb\xbf\xff", "caf\xe9"} {
		f.Add([]byte(saved))
	}
	f.Add([]byte("---\r\n{\"a\": [1]}\r\n---\r\n"))
	f.Fuzz(func(t *testing.T, saved []byte) {
		if again := ToBytes(FromBytes(saved), saved); !Damaged(saved) && !bytes.Equal(again, saved) {
			t.Errorf("%q came back as %q", saved, again)
		}
		text, err := Decode(saved)
		if err != nil {
			return
		}
		if again, err := Decode([]byte(text)); again != text || err != nil || !utf8.ValidString(text) {
			t.Errorf("%q is not clean: %q, %v", text, again, err)
		}
		if _, body := FrontMatter(text); !strings.HasSuffix(text, body) {
			t.Errorf("the body %q is not the end of %q", body, text)
		}
		_ = DecodeJSON("f", text, new(any))
	})
}
