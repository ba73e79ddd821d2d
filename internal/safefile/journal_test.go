package safefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"belay/internal/testenv"
)

func open(t *testing.T, path string) *Journal {
	t.Helper()
	l, err := OpenJournal(path)
	testenv.Must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func records(t *testing.T, path string) (string, int) {
	t.Helper()
	var lines [][]byte
	skipped, err := ReadJournal(path, func(line []byte) error { lines = append(lines, line); return nil })
	testenv.Must(t, err)
	return string(bytes.Join(lines, []byte(" "))), skipped
}

func TestAppendAfterDamage(t *testing.T) {
	for _, c := range []struct {
		name, stored, want string
		skipped            int
	}{
		{"whole", "[1]\n", "[1] [9]", 0},
		{"half a line", "[1]\n[2,", "[1] [9]", 1},
		{"no last newline", "[1]", "[1] [9]", 0},
		{"NULs at the end", "[1]\n\x00\x00", "[1] [9]", 0},
		{"NULs between", "[1]\n[2,\x00\x00[3]\n", "[1] [3] [9]", 1},
		{"CRLF and empty lines", "[1]\r\n\r\n", "[1] [9]", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "log")
			testenv.Must(t, os.WriteFile(path, []byte(c.stored), 0o600))
			testenv.Must(t, open(t, path).Append([]int{9}))
			if got, skipped := records(t, path); got != c.want || skipped != c.skipped {
				t.Errorf("got %q, %d skipped; want %q, %d", got, skipped, c.want, c.skipped)
			}
		})
	}
}

func TestOwnerOnly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "log")
	if _, err := ReadJournal(path, nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading a missing journal: %v", err)
	}
	testenv.Must(t, open(t, path).Sync())
	for _, p := range []string{path, filepath.Dir(path)} {
		info, err := os.Stat(p)
		testenv.Must(t, err)
		if info.Mode()&0o077 != 0 {
			t.Errorf("%s has mode %v", p, info.Mode())
		}
	}
}

func TestFailedWriteLeavesNoHalfLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	l := open(t, path)
	testenv.Must(t, l.Append(1))
	var old unix.Rlimit
	testenv.Must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &old))
	testenv.Must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: old.Max}))
	err := l.Append(strings.Repeat("x", 2<<20))
	testenv.Must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &old))
	if err == nil {
		t.Fatal("no error past the file size limit")
	}
	testenv.Must(t, l.Append(2))
	if got, skipped := records(t, path); got != "1 2" || skipped != 0 {
		t.Errorf("got %.20q, %d skipped", got, skipped)
	}
}

func TestConcurrentWriters(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	logs := []*Journal{open(t, path), open(t, path)}
	var wg sync.WaitGroup
	for i := range 40 {
		wg.Go(func() {
			if err := logs[i%2].Append(strings.Repeat("x", 100<<10)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if got, skipped := records(t, path); len(strings.Fields(got)) != 40 || skipped != 0 {
		t.Errorf("%d records, %d skipped", len(strings.Fields(got)), skipped)
	}
}

func FuzzReadJournal(f *testing.F) {
	f.Add([]byte("{}\n[1,\x00\x00\"a\"\n"))
	f.Add([]byte(`"` + strings.Repeat("x", 200<<10) + `"`))
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 100
		var last string
		_, err := readRecords(bytes.NewReader(append(data, "\n[9]\n"...)), limit, func(line []byte) error {
			if last = string(line); !json.Valid(line) || len(line) > limit {
				t.Errorf("passed on %.40q", line)
			}
			return nil
		})
		if err != nil || last != "[9]" {
			t.Errorf("the record after the damage was lost: %.40q, %v", last, err)
		}
	})
}
