package git

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"belay/internal/testenv"
)

func read(t *testing.T, path string) *Index {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	x, err := ParseIndex(data)
	if err != nil {
		t.Fatal(err)
	}
	return x
}

func TestIndexAgainstGit(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		for _, version := range []string{"2", "4"} {
			dir := testenv.Dir(t)
			git := func(args string) string { return testenv.Git(t, dir, strings.Fields(args)...) }
			long := "dir/" + strings.Repeat("x", 200)
			testenv.Write(t, dir, map[string]string{"a": "1", long: "2", "dir-2": "3", "later": ""})
			git("init --object-format=" + format)
			git("add a dir dir-2")
			git("update-index --index-version " + version)
			x := read(t, dir+"/.git/index")
			if x.ID("dir-2") != git("rev-parse :dir-2") || x.ID("dir") != "" || !x.Tracks("dir") || x.Tracks("di") {
				t.Errorf("%s, version %s: %+v", format, version, x)
			}
			if err := os.Chtimes(dir+"/a", time.Time{}, time.Unix(1e9, 0)); err != nil {
				t.Fatal(err)
			}
			git("status")
			git("write-tree")
			if read(t, dir+"/.git/index").Digest() != x.Digest() {
				t.Error("a refresh changed the digest")
			}
			for _, change := range []string{"add -N later", "add later", "update-index --chmod=+x a", "update-index --skip-worktree a"} {
				git(change)
				was := x
				if x = read(t, dir+"/.git/index"); x.Digest() == was.Digest() {
					t.Errorf("%s left the digest", change)
				}
			}
			git("update-index --split-index")
			if !read(t, dir+"/.git/"+read(t, dir+"/.git/index").Shared).Tracks("dir") {
				t.Error("the shared index lacks its entries")
			}
		}
	}
}

func FuzzIndex(f *testing.F) {
	data, err := os.ReadFile(testenv.Repo(f, map[string]string{"a": "1", "d/b": "2"}) + "/.git/index")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	f.Add(append([]byte("DIRC\x00\x00\x00\x04"), data[8:]...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if x, err := ParseIndex(data); err == nil && (int(x.marks[0].left) > len(data)/62 || len(x.Digest()) != 64 || x.Tracks("\x00")) {
			t.Errorf("%d entries from %d bytes", x.marks[0].left, len(data))
		}
	})
}

// Checkpoints store the digest, so it may never change.
func TestTheDigestOfALargeIndex(t *testing.T) {
	const want = "0df10ff100811babb58adfae02d67f89522d9c0a55cf68f1f06cbd62c2e5eaf5"
	dir := testenv.Dir(t)
	files := map[string]string{}
	for i := range 600 {
		files[fmt.Sprintf("dir%d/%s%d", i%7, strings.Repeat("n", i%90), i)] = ""
	}
	testenv.Write(t, dir, files)
	testenv.Git(t, dir, "init", "--object-format=sha1")
	testenv.Git(t, dir, "add", ".")
	testenv.Git(t, dir, "write-tree")
	for _, version := range []string{"2", "4"} {
		testenv.Git(t, dir, "update-index", "--index-version", version)
		if x := read(t, dir+"/.git/index"); x.Digest() != want || !x.Settled {
			t.Errorf("version %s: digest %s, settled %t", version, x.Digest(), x.Settled)
		}
		x := read(t, dir+"/.git/index")
		for name := range files {
			if x.ID(name) == "" || x.ID(name+"-") != "" || !x.Tracks(name[:4]) || x.Tracks(name+"-") {
				t.Fatalf("version %s: a wrong answer about %s", version, name)
			}
		}
		if all, none := x.BlobsNotIn(&Index{}), x.BlobsNotIn(x); len(all) != len(files) || none != nil {
			t.Errorf("version %s: %d blobs are not in an empty index, and %d not in itself", version, len(all), len(none))
		}
	}
}
