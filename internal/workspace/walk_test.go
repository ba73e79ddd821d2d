package workspace

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"belay/internal/testenv"
)

func walked(t *testing.T, w *Workspace, name string) []string {
	t.Helper()
	root, err := w.ForRead(name)
	must(t, err)
	var mu sync.Mutex
	var found []string
	_, err = w.Walk(t.Context(), root, Visitor{File: func(e Entry) error {
		mu.Lock()
		defer mu.Unlock()
		found = append(found, e.Rel)
		return nil
	}})
	must(t, err)
	slices.Sort(found)
	return found
}

func TestWalkIgnoresWhatGitDoes(t *testing.T) {
	testenv.Need(t, "git")
	files := map[string]string{}
	for _, dir := range []string{"", "a/", "a/b/", "a/b/a/", "b/", "c d/"} {
		for _, name := range []string{"x.go", "y.o", "c", "#n", "1.txt", "{x}", "!z"} {
			files["ws/"+dir+name] = ""
		}
	}
	w, base := newWorkspace(t, files)
	testenv.Git(t, base+"/ws", "init", "-q")
	patterns := []string{"*.o", "a", "a/", "/a", "b/", "c/", "a/b", "a/*", "a/**", "**/b", "a/**/c", "**/a/*.go", "*", "*/", "/*", "?.go", "[xy].*", "[!x].*",
		"[[:digit:]].txt", `\#n`, "#n", "{x}", "{x}*", `\!z`, "c d", "c  ", "/c", "*.go\r", "b/*/x.go", "[", "", "**", "**/", "x**o", "a/**/"}
	rng := rand.New(rand.NewPCG(3, 4))
	for range 150 {
		ignores := map[string]string{}
		for _, name := range []string{".gitignore", "a/.gitignore", ".git/info/exclude"} {
			ignores[name] = ""
			for range rng.IntN(4) {
				ignores[name] += []string{"", "", "!"}[rng.IntN(3)] + patterns[rng.IntN(len(patterns))] + "\n"
			}
		}
		testenv.Write(t, base+"/ws", ignores)
		for _, dir := range []string{".", "a/b"} {
			want := strings.FieldsFunc(testenv.Git(t, base+"/ws/"+dir, "ls-files", "-z", "--others", "--exclude-standard"), func(r rune) bool { return r == 0 })
			// An ignored directory is walked when it is asked for by name.
			if got := walked(t, w, dir); !slices.Equal(got, want) && (dir == "." || len(want) > 0) {
				t.Fatalf("in %s with %q:\n got %q\nwant %q", dir, ignores, got, want)
			}
		}
	}
}

func TestWalkStaysInside(t *testing.T) {
	w, base := newWorkspace(t, map[string]string{
		"ws/.gitignore": "*.o\n", "ws/a.o": "", "ws/.env": "", "ws/credentials/a.go": "", "ws/sub/.git/HEAD": "", "ws/sub/kept.o": "", "out/o": "", "out/all": "*\n",
	})
	must(t, os.Symlink("../out", base+"/ws/link"))
	must(t, os.Symlink("../../out/all", base+"/ws/sub/.gitignore"))
	want := []string{".gitignore", "credentials/a.go", "link", "sub/.gitignore", "sub/kept.o"}
	if got := walked(t, w, "."); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	w.opts.Hide = func(path string) bool { return path == base+"/ws/sub/kept.o" }
	if got := walked(t, w, "."); !slices.Equal(got, want[:4]) {
		t.Errorf("got %q, want %q", got, want[:4])
	}
	if got, err := w.List(t.Context(), 2); len(got) != 2 || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
