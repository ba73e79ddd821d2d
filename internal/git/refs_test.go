package git

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/internal/testenv"
)

func TestRefsAreReadAndEditedAsGitDoes(t *testing.T) {
	testenv.EachGit(t, func(t *testing.T, newer bool) {
		for _, hash := range []string{"sha1", "sha256"} {
			dir, args := testenv.Dir(t), []string{"init", "-q", "-b", "main", "--object-format=" + hash}
			if newer {
				args = append(args, "--ref-format=reftable")
			}
			testenv.Git(t, dir, args...)
			testenv.Git(t, dir, "commit", "-q", "--allow-empty", "-m", "one")
			testenv.Git(t, dir, "tag", "-am", "tag", "v1")
			id := testenv.Git(t, dir, "rev-parse", "HEAD")
			fetch := []string{"fetch", "-q", "."}
			for i := range 400 { // enough for several blocks and an index
				fetch = append(fetch, fmt.Sprintf("main:refs/heads/many/%d", i))
			}
			testenv.Git(t, dir, fetch...)
			testenv.Git(t, dir, "pack-refs", "--all")
			read := func(rel string) ([]byte, error) { return os.ReadFile(filepath.Join(dir, ".git", rel)) }

			set := Refs{"refs/tags/v1": "", "refs/heads/many/7": "", "refs/heads/new": id}
			files, err := EditRefs(read, set)
			testenv.Must(t, err)
			for rel, content := range files {
				if content != nil {
					testenv.Must(t, os.WriteFile(filepath.Join(dir, ".git", rel), content, 0o644))
				}
			}
			want := Refs{}
			for line := range strings.Lines(testenv.Git(t, dir, "show-ref", "-d")) {
				want[strings.Fields(line)[1]] = strings.Fields(line)[0]
			}
			got, err := ReadRefs(read, []string{"refs/heads/new"})
			if delete(got, "HEAD"); err != nil || !maps.Equal(got, want) || len(got) != 401 || got["refs/heads/new"] != id {
				t.Errorf("%s: read %d refs, git has %d; %v", hash, len(got), len(want), err)
			}
			testenv.Git(t, dir, "fsck")
		}
	})
}

func FuzzRefs(f *testing.F) {
	s := stack{header: []byte("REFT\x01" + strings.Repeat("\x00", headerSize-5))}
	_, table, err := s.nextTable(Refs{"HEAD": "ref: refs/heads/a", "refs/heads/a": strings.Repeat("a", 40), StashEntry + "00": ""})
	testenv.Must(f, err)
	f.Add(table)
	f.Add([]byte("# pack-refs\nabcd refs/heads/a\n^abcd\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, files := range []map[string][]byte{{PackedRefs: data}, {TableList: []byte("t\n"), "reftable/t": data}} {
			read := func(rel string) ([]byte, error) {
				if files[rel] == nil {
					return nil, fs.ErrNotExist
				}
				return files[rel], nil
			}
			want, err := ReadRefs(read, nil)
			if err != nil {
				continue
			}
			edits, err := EditRefs(read, Refs{"refs/heads/a": ""})
			testenv.Must(t, err)
			maps.Copy(files, edits)
			delete(want, "refs/heads/a")
			if got, err := ReadRefs(read, nil); err != nil || !maps.Equal(got, want) {
				t.Errorf("after a deletion: %q, %v; want %q", got, err, want)
			}
		}
	})
}
