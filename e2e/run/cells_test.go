package run_test

import (
	"fmt"
	"strings"
	"testing"

	"belay/e2e/harness"
	"belay/internal/testenv"
)

// BenchmarkRename counts what a rename across 30 files costs in requests and
// tokens. The scripted model counts four bytes as a token.
func BenchmarkRename(b *testing.B) {
	files := map[string]string{}
	const grep = `call Grep {"pattern":"fetch_user"}`
	serial, batched := []string{grep}, []string{grep}
	for i := range 30 {
		name := fmt.Sprintf("src/view%d.py", i)
		files[name] = "from db import fetch_user\n\n\ndef view(id):\n    return fetch_user(id)\n"
		edit := fmt.Sprintf(`call Edit {"file_path":%q,"old_string":"fetch_user","new_string":"load_user","replace_all":true}`, name)
		serial = append(serial, edit)
		if i > 0 {
			edit = "and " + edit
		}
		batched = append(batched, edit)
	}
	cell := []string{`call Python {"code":"for p in {m['path'] for m in workspace.grep('fetch_user')}:\n  workspace.edit(p, 'fetch_user', 'load_user', True)"}`}
	for name, steps := range map[string][]string{"one-edit-a-reply": serial, "all-edits-in-one-reply": batched, "cell": cell} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				e := harness.New(b)
				e.Commit(files)
				e.Play(steps...)
				r := turn(e, "rename fetch_user to load_user")
				if len(r.Changes.Files) != len(files) || strings.Contains(e.Read("src/view7.py"), "fetch_user") {
					b.Fatalf("changed %v", r.Changes.Files)
				}
				b.ReportMetric(float64(r.Turns), "requests")
				b.ReportMetric(float64(r.Usage.InputTokens), "input-tokens")
				b.ReportMetric(float64(r.Usage.OutputTokens), "output-tokens")
			}
		})
	}
}

func TestACellWritesBackTheBytesThatItRead(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	files := map[string]string{
		"bom.txt": "\ufeffold\r\n", "latin1.txt": "caf\xe9 old\n", "utf16.txt": "\xff\xfeo\x00l\x00d\x00\n\x00", "stray.txt": "é é \xff old\n",
	}
	e := harness.New(t)
	e.Commit(files)
	e.Play(`call Python {"code":"for p in workspace.glob('*.txt'):\n  workspace.write(p, workspace.read(p).replace('d', 'x'))"}`)
	e.Run("run", "go").Want(0)
	for name, want := range files {
		want = strings.ReplaceAll(want, "d", "x")
		if got := e.Read(name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}
