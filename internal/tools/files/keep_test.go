package files

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"belay/internal/testenv"
)

func TestWriteReplacesOnlyWhatWasShown(t *testing.T) {
	r := newRig(t, map[string]string{"f": "1\r\n2\r\n3\r\n", "long": strings.Repeat("語", 10_000) + "END\n", "unread": "x", "empty": ""})
	write := func(name, content string) args { return args{"file_path": name, "content": content} }
	r.fails("Write", write("f", "a"), "not read it")
	r.ok("Read", args{"file_path": "f", "offset": 3})
	r.ok("Read", args{"file_path": "f", "limit": 1})
	r.fails("Write", write("f", "a"), "only part")
	r.ok("Read", args{"file_path": "f", "offset": 2, "limit": 1})
	r.fails("Write", write("f", "1\n[Lines 1-1 of a file of 9 bytes. Go on with offset 2.]\n"), "which belay added")
	r.ok("Write", write("f", "1\na\n"), "CRLF")
	r.holds("f", "1\r\na\r\n")

	r.ok("Read", args{"file_path": "long"}, "column 5462")
	r.fails("Write", write("long", "a"), "only part")
	r.ok("Read", args{"file_path": "long", "offset": 1, "limit": 1, "column": 5462}, "\t"+strings.Repeat("語", 10_000-5461)+"END\n")
	r.ok("Write", write("long", "a"))

	r.ok("Write", write("empty", "a"))
	r.ok("Patch", args{"edits": []args{{"file_path": "unread", "delete": true}, write("unread", "y")}})
	r.holds("unread", "y")
}

func TestANamedEncoding(t *testing.T) {
	const gbk = "// \xbc\xc6\xcb\xe3\r\nint n;\r\n"
	r := newRig(t, map[string]string{"g": gbk, "h": gbk, "wide": wide("é\n", false), "conf": "key=" + token + "\n"})
	r.ok("Read", args{"file_path": "g", "encoding": "GBK"}, "// 计算\n")
	r.ok("Edit", args{"file_path": "g", "old_string": "计算", "new_string": "算"})
	r.fails("Edit", args{"file_path": "g", "old_string": "算", "new_string": "😀"}, "gbk cannot store")
	r.ok("Write", args{"file_path": "g", "content": "计\n"})
	r.holds("g", "\xbc\xc6\r\n")
	r.ok("Write", args{"file_path": "g", "content": "计\n", "encoding": "utf-8"})
	r.holds("g", "计\r\n")

	r.ok("Read", args{"file_path": "h"}, "not UTF-8")
	r.fails("Write", args{"file_path": "h", "content": "é"}, "name its encoding")
	r.ok("Read", args{"file_path": "wide", "encoding": "utf_16le"}, "1\té")
	r.fails("Read", args{"file_path": "h", "encoding": "klingon"}, "not known")

	r.ok("Read", args{"file_path": "conf", "encoding": "latin-1"})
	r.fails("Read", args{"file_path": "conf", "encoding": "utf-16le"}, "not in utf-16le")
	if got := r.ok("Read", args{"file_path": "conf", "column": 8}).Text; strings.Contains(got, token[8:]) {
		t.Errorf("part of a secret: %s", got)
	}
}

func TestHardLinksAndAttributes(t *testing.T) {
	r := newRig(t, map[string]string{"a": "one", "sub/x": "", "shared": "one"})
	outside := testenv.Dir(t) + "/shared"
	must(t, os.Link(r.path("a"), r.path("sub/b")))
	must(t, os.Link(r.path("shared"), outside))
	must(t, unix.Setxattr(r.path("a"), "user.note", []byte("kept"), 0))

	r.ok("Edit", args{"file_path": "a", "old_string": "one", "new_string": "two"}, "sub/b")
	must(t, os.WriteFile(r.path("a"), []byte("three"), 0))
	r.holds("sub/b", "three")
	if n, err := unix.Getxattr(r.path("a"), "user.note", make([]byte, 9)); n != len("kept") {
		t.Errorf("the attribute: %v", err)
	}
	r.ok("Edit", args{"file_path": "shared", "old_string": "one", "new_string": "two"}, "keep the old content")
	if got, _ := os.ReadFile(outside); string(got) != "one" {
		t.Errorf("the name outside holds %q", got)
	}
}
