package safefile

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"belay/internal/testenv"
)

// linkedTree has the file real/file, with a link to it and a link to its directory.
func linkedTree(t *testing.T) string {
	top := testenv.Dir(t)
	testenv.Write(t, top, map[string]string{"real/file": "content"})
	testenv.Must(t, errors.Join(os.Symlink("real", top+"/dir-link"), os.Symlink("file", top+"/real/link")))
	return top
}

func TestOnlyFollowFollowsALink(t *testing.T) {
	top := linkedTree(t)
	if data, _, err := ReadHead(top+"/real/file", 4); string(data) != "cont" || err != nil {
		t.Errorf("with no link: %q, %v", data, err)
	}
	for _, path := range []string{top + "/dir-link/file", top + "/real/link"} {
		if data, _, err := ReadHead(path, 99); !errors.Is(err, unix.ELOOP) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %q, %v", path, data, err)
		}
		if data, err := ReadHeadFollow(path, 99); string(data) != "content" || err != nil {
			t.Errorf("following %s: %q, %v", path, data, err)
		}
	}
	err := InParent(top+"/real/link", func(dir Dir, name string) error {
		_ = dir.Chmod(name, 0) // macOS changes the link, and Linux refuses
		_, err := dir.OpenListed(name, name)
		return err
	})
	if info, _ := os.Stat(top + "/real/file"); !errors.Is(err, unix.ELOOP) || info.Mode().Perm() == 0 {
		t.Errorf("a link that came after the listing: %v, %v", err, info.Mode())
	}
}

func TestOpenRefusesWhatIsNotAFile(t *testing.T) {
	top := linkedTree(t)
	testenv.Must(t, unix.Mkfifo(top+"/fifo", 0o600))
	for path, want := range map[string]error{top + "/fifo": ErrNotRegular, top + "/real": ErrNotRegular, top + "/missing": fs.ErrNotExist} {
		for _, open := range []func(string) (*File, error){Open, OpenFollow} {
			if _, err := open(path); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", path, err, want)
			}
		}
	}
}

func TestCursorKeepsToTheDirectoriesThatItOpened(t *testing.T) {
	top := linkedTree(t)
	testenv.Write(t, top, map[string]string{"real2/other": ""})
	var c Cursor
	defer c.Close()
	lstat := func(dir Dir, name string) error { _, err := dir.Lstat(name); return err }
	for _, step := range []struct {
		path string
		want error
	}{{"/real/file", nil}, {"/real2/other", nil}, {"/real2/../real/file", unix.EINVAL}, {"/dir-link/file", unix.ELOOP}, {"/real/file", nil}} {
		if err := c.InParent(top+step.path, lstat); !errors.Is(err, step.want) {
			t.Errorf("%s: got %v, want %v", step.path, err, step.want)
		}
	}
}

func TestReplaceTakesThePlaceOfALink(t *testing.T) {
	top := linkedTree(t)
	testenv.Must(t, WriteFile(top+"/dir-link/link", []byte("new"), 0o646))
	old, _, _ := ReadHead(top+"/real/file", 99)
	if data, info, err := ReadHead(top+"/real/link", 99); err != nil || string(data) != "new" || info.Mode() != 0o646 || string(old) != "content" {
		t.Errorf("got %q, %v; the link's target has %q", data, err, old)
	}
}
