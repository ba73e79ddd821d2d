package files

import (
	"errors"
	"os"
	"strings"
	"testing"

	"belay/internal/secret"
	"belay/internal/testenv"
	"belay/internal/tool"
	"belay/internal/workspace"
)

// wide writes text of code points below 256 as UTF-16.
func wide(text string, bigEndian bool) string {
	var b []byte
	for _, r := range text {
		if bigEndian {
			b = append(b, 0, byte(r))
		} else {
			b = append(b, byte(r), 0)
		}
	}
	return string(b)
}

func TestEditChangesOnlyTheAskedBytes(t *testing.T) {
	for name, c := range map[string]struct{ file, old, new, want string }{
		"CRLF":              {"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"},
		"CRLF sent":         {"a\r\nb\r\n", "a\r\nb", "a\r\nc", "a\r\nc\r\n"},
		"CRLF sent for LF":  {"a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n"},
		"line added":        {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		"starts at an end":  {"a\r\nb\r\n", "\nb", "", "a\r\n"},
		"mixed":             {"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "a\nB\nc\n", "a\r\nB\nc\r\nd\n"},
		"mixed, line added": {"a\r\nb\nc\r\nd\n", "a\nb\nc\nd\n", "new\na\nb\nc\nd\n", "new\r\na\r\nb\nc\r\nd\n"},
		"mixed, line cut":   {"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nc\nd", "a\r\nc\r\nd\n"},
		"mixed, LF line":    {"a\r\nb\nc\r\n", "b", "b\nB", "a\r\nb\nB\nc\r\n"},
		"line ends asked":   {"a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"},
		"CR alone":          {"a\rb\r", "b", "c", "a\rc\r"},
		"BOM":               {"\xef\xbb\xbfa\n", "a", "é", "\xef\xbb\xbfé\n"},
		"Latin-1":           {"caf\xe9 \xfc a\n", "a\n", "b\n", "caf\xe9 \xfc b\n"},
		"Latin-1 as shown":  {"caf\xe9 \xfcber\n", "caf\uFFFD \uFFFDber", "\uFFFDber, caf\uFFFD", "\xfcber, caf\xe9\n"},
		"Shift JIS":         {"// \x93\xfa\x96{\nx = 1\n", "\uFFFD\uFFFD\uFFFD{\nx = 1", "\uFFFD\uFFFD\uFFFD{\nx = 2", "// \x93\xfa\x96{\nx = 2\n"},
		"stray byte":        {"éè \xff a\n", "è \uFFFD a", "è \uFFFD b", "éè \xff b\n"},
		"UTF-16LE":          {"\xff\xfe" + wide("é\r\nb\r\n", false), "é\nb", "é\nc", "\xff\xfe" + wide("é\r\nc\r\n", false)},
		"UTF-16BE":          {"\xfe\xff" + wide("a\n", true), "a", "😀", "\xfe\xff\xd8\x3d\xde\x00\x00\n"},
		"tabs, no newline":  {"\ta\t\n\tb", "\tb", "\t\tc $1 \\1", "\ta\t\n\t\tc $1 \\1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, map[string]string{"f": c.file})
			if res := r.ok("Edit", args{"file_path": "f", "old_string": c.old, "new_string": c.new}); !strings.HasPrefix(res.Diff, "--- a/f\n") {
				t.Errorf("diff: %q", res.Diff)
			}
			r.holds("f", c.want)
		})
	}
}

func TestEditRefusals(t *testing.T) {
	const code = "package a\n\nfunc one() int {\n\treturn 1\n}\n\nfunc two() int {\n\treturn 2\n}\n"
	for name, c := range map[string]struct {
		file, old, new string
		want           []string
	}{
		"twice":       {code, "return", "x", []string{"2 times", "replace_all", "4\t\treturn 1", "8\t\treturn 2"}},
		"overlapping": {"aaa", "aa", "x", []string{"2 times"}},
		"absent":      {code, "func too() int {", "x", []string{"not found", "7\tfunc two() int {"}},
		"indentation": {code, "func two() int {\n    return 2", "x", []string{"only in spaces or tabs", "8\t\treturn 2"}},
		"empty":       {code, "", "x", []string{"use Write"}},
		"same":        {code, "one", "one", []string{"the same"}},
		"binary":      {"a\x00\x01\x02", "a", "b", []string{"binary"}},
		"not UTF-8":   {"caf\xe9 a", " a", " é", []string{"not UTF-8", "name its encoding"}},
		"words alike": {"d\xe9 d\xe8", "d\uFFFD d", "d\uFFFD e", []string{"not UTF-8", "one whole word"}},
		"no BOM":      {wide("hello\n", false), "hello", "bye", []string{"binary"}},
		"bad UTF-16":  {"\xff\xfea\x00\x00\xd8", "a", "b", []string{"damaged"}},
		"placeholder": {"k=" + token, "k=" + secret.Mark, "j=" + secret.Mark, []string{"hidden value"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, map[string]string{"f": c.file})
			r.fails("Edit", args{"file_path": "f", "old_string": c.old, "new_string": c.new}, c.want...)
			r.holds("f", c.file)
		})
	}
}

func TestReplaceAll(t *testing.T) {
	r := newRig(t, map[string]string{"f": "a\r\na\na"})
	r.ok("Edit", args{"file_path": "f", "old_string": "a", "new_string": "b\nc", "replace_all": true}, "3 replacements")
	r.holds("f", "b\r\nc\r\nb\nc\nb\nc")
}

func TestModeAndLinkSurvive(t *testing.T) {
	r := newRig(t, map[string]string{"run.sh": "#!/bin/sh\nexit 1\n"})
	must(t, os.Chmod(r.path("run.sh"), 0o751))
	must(t, os.Symlink("run.sh", r.path("link")))
	r.ok("Read", args{"file_path": "link"})
	r.ok("Edit", args{"file_path": "link", "old_string": "1", "new_string": "0"})
	r.ok("Write", args{"file_path": "link", "content": "new"})
	r.holds("run.sh", "new")
	if info, err := os.Stat(r.path("run.sh")); err != nil || info.Mode() != 0o751 {
		t.Errorf("mode: %v, %v", info, err)
	}
	if to, _ := os.Readlink(r.path("link")); to != "run.sh" {
		t.Errorf("the link leads to %q", to)
	}
	r.fails("Patch", args{"edits": []args{{"file_path": "link", "delete": true}, {"file_path": "link", "content": "x"}}}, "through a link")
	r.ok("Patch", args{"edits": []args{{"file_path": "link", "delete": true}}}, "Deleted link")
	r.holds("run.sh", "new")
}

func TestFileChangedSinceItWasRead(t *testing.T) {
	r := newRig(t, map[string]string{"f": "one\ntwo\n"})
	r.ok("Read", args{"file_path": "f"})
	testenv.Write(t, r.dir, map[string]string{"f": "one\nTWO\n"})
	r.fails("Edit", args{"file_path": "f", "old_string": "two", "new_string": "2"}, "changed since it was read", "2\tTWO")
	r.ok("Edit", args{"file_path": "f", "old_string": "one", "new_string": "1"}, "those changes were kept")
	r.fails("Write", args{"file_path": "f", "content": ""}, "changed since it was read")
	r.fails("Patch", args{"edits": []args{{"file_path": "f", "delete": true}}}, "changed since it was read")
	r.holds("f", "1\nTWO\n")

	r.ok("Read", args{"file_path": "f"})
	testenv.Write(t, r.dir, map[string]string{"f": "1\nTWO\n"}) // The same bytes are no change.
	r.ok("Edit", args{"file_path": "f", "old_string": "TWO", "new_string": "2"})
	r.ok("Write", args{"file_path": "f", "content": "3"})
	r.holds("f", "3")
}

func TestApprovedDiffIsTheOneApplied(t *testing.T) {
	r := newRig(t, map[string]string{"f": "one"})
	r.ok("Read", args{"file_path": "f"})
	action, err := r.plan("Write", args{"file_path": "f", "content": "two"})
	must(t, err)
	action.Preview()
	testenv.Write(t, r.dir, map[string]string{"f": "mine"})
	if _, err := action.Run(t.Context(), tool.Permit{}); !errors.Is(err, workspace.ErrChanged) {
		t.Errorf("got %v", err)
	}
	r.holds("f", "mine")
}

func TestPlaceholderNeverReplacesAValue(t *testing.T) {
	r := newRig(t, map[string]string{"conf": "key=" + token + "\nport=1\n", "doc": "a\n"})
	r.ok("Read", args{"file_path": "conf"})
	r.ok("Read", args{"file_path": "doc"})
	r.fails("Write", args{"file_path": "conf", "content": "key=" + secret.Mark + "\nport=2\n"}, "placeholder")
	r.ok("Edit", args{"file_path": "conf", "old_string": "port=1", "new_string": "# " + secret.Mark})
	r.holds("conf", "key="+token+"\n# "+secret.Mark+"\n")
	r.ok("Write", args{"file_path": "doc", "content": secret.Mark})
}

func TestPatch(t *testing.T) {
	r := newRig(t, map[string]string{"a": "one\n", "b": "b\n"})
	good := []args{
		{"file_path": "a", "old_string": "one", "new_string": "two"},
		{"file_path": "./a", "old_string": "two", "new_string": "three", "content": "", "delete": false},
		{"file_path": "b", "delete": true},
		{"file_path": "new/dir/c", "content": ""},
	}
	for want, bad := range map[string]args{
		"not found":   {"file_path": "a", "old_string": "one", "new_string": "x"},
		"not exist":   {"file_path": "b", "delete": true},
		"secret":      {"file_path": ".env", "content": "x"},
		"exactly one": {"file_path": "a", "content": "x", "delete": true},
		"directory":   {"file_path": "new", "content": "a file where a directory is to be"},
	} {
		r.fails("Patch", args{"edits": append(good[:4:4], bad)}, want)
		r.holds("a", "one\n")
		r.holds("b", "b\n")
		if entries, _ := os.ReadDir(r.dir); len(entries) != 2 {
			t.Errorf("%s: left %v", want, entries)
		}
	}
	res := r.ok("Patch", args{"edits": good}, "Edited a (2 replacements)", "Deleted b", "Created new/dir/c")
	contains(t, res.Diff, "-one\n+three\n", "--- a/b\n+++ /dev/null", "+++ b/new/dir/c")
	r.holds("a", "three\n")
	r.holds("new/dir/c", "")
	r.fails("Read", args{"file_path": "b"}, "no such file")
}

// FuzzReplace holds replace to strings.ReplaceAll, line ends aside.
func FuzzReplace(f *testing.F) {
	f.Add("a\r\nb\nc\r\n", "a\nb", "x\n\ny")
	f.Add("a\r\na\r\n", "\na", "")
	f.Add("abc", "x", "y")
	f.Fuzz(func(t *testing.T, text, old, new string) {
		got, _, err := replace(text, old, new, true)
		if miss, ok := errors.AsType[*mismatch](err); ok {
			miss.explain(old, func(s string) string { return s })
		}
		if err != nil || strings.Contains(toLF(text)+old+new, "\r") {
			return
		}
		if want := strings.ReplaceAll(toLF(text), old, new); toLF(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
