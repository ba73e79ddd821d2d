package files

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestRead(t *testing.T) {
	r := newRig(t, map[string]string{"crlf": "\xef\xbb\xbfa\r\nb\r\nc", "latin": "caf\xe9\n", "wide": "\xff\xfe" + wide("é\n", false), "empty": ""})
	for _, c := range []struct {
		args       args
		text, data string
	}{
		{args{"file_path": "crlf"}, "     1\ta\n     2\tb\n     3\tc\n", "a\r\nb\r\nc"},
		{args{"file_path": "crlf", "offset": 2, "limit": 1}, "     2\tb\n[Lines 2-2 of a file of 10 bytes. Go on with offset 3.]\n", "b\r\n"},
		{args{"file_path": "crlf", "offset": 9}, "[The file has 3 lines, so offset 9 is past its end.]", ""},
		{args{"file_path": "latin"}, "     1\tcaf\uFFFD\n[The file is not UTF-8: each \uFFFD stands for one byte, which Edit keeps. To see its text, name its encoding.]\n", "caf\xe9\n"},
		{args{"file_path": "wide"}, "     1\té\n", "é\n"},
		{args{"file_path": "empty"}, "[The file is empty.]", ""},
	} {
		if res := r.ok("Read", c.args); res.Text != c.text || res.Data != c.data {
			t.Errorf("%v: text %q, data %q", c.args, res.Text, res.Data)
		}
	}
	r.ok("Read", args{"file_path": ".", "limit": 2}, "crlf\nempty\n", "offset 3")
	r.fails("Read", args{"file_path": "crlf", "offset": -1}, "negative")
}

func TestReadIsBounded(t *testing.T) {
	var log strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&log, "line %d\n", i+1)
	}
	long := strings.Repeat("x", maxShownLine-10) + token + strings.Repeat("x", 1<<20)
	r := newRig(t, map[string]string{"zip": "PK\x03\x04\x00\x00", "log": log.String(), "huge.log": log.String(),
		"line": long + "\nnext\n", "huge.line": long, "fat": strings.Repeat(strings.Repeat("y", 1000)+"\n", 1000)})
	must(t, os.Truncate(r.path("huge.log"), 2<<30))
	must(t, os.Truncate(r.path("huge.line"), 2<<30))
	must(t, syscall.Mkfifo(r.path("fifo"), 0o600))

	for _, c := range []struct {
		args  args
		want  string
		exact bool
	}{
		{args{"file_path": "zip"}, "binary file (application/zip, 6 bytes)", false},
		{args{"file_path": "log"}, "offset 2001", true},
		{args{"file_path": "fat", "limit": 1000}, "Go on with offset", true},
		{args{"file_path": "line"}, "column 16385]\n     2\tnext", true},
		{args{"file_path": "huge.log"}, "2.0 GiB", false},
		{args{"file_path": "huge.log", "offset": 40_000, "limit": 1}, " 40000\tline 40000\n", false},
		{args{"file_path": "huge.line"}, "Line 1 is over", false},
	} {
		res := r.ok("Read", c.args, c.want)
		if len(res.Text) > maxTextBytes || strings.Contains(res.Text, token[:8]) {
			t.Errorf("%v: %d bytes, or part of a secret", c.args, len(res.Text))
		}
		if _, exact := res.Data.(string); exact != c.exact {
			t.Errorf("%v: the data is a %T", c.args, res.Data)
		}
	}
	if r.ok("Read", args{"file_path": "log"}).Data != log.String() {
		t.Error("the data is not the whole file")
	}
	r.fails("Read", args{"file_path": "fifo"}, "FIFO")
	r.fails("Write", args{"file_path": "fifo", "content": ""}, "FIFO")
	r.fails("Read", args{"file_path": "/dev/zero"}, "device")
	r.fails("Edit", args{"file_path": "huge.log", "old_string": "a", "new_string": "b"}, "too large")
	r.ok("Grep", args{"pattern": "a", "glob": "fifo"}, "No matches")
}
