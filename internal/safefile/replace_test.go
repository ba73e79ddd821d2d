package safefile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"belay/internal/testenv"
)

func TestAFailedReplaceLeavesOnlyTheOld(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	path := filepath.Join(dir, "file")
	testenv.Must(t, MkdirAll(dir))
	testenv.Must(t, WriteFile(path, []byte("old"), 0o600))
	full := errors.New("full")
	err := Replace(path, 0o600, func(f *os.File) error {
		_, _ = f.WriteString("half")
		return full
	})
	data, _ := os.ReadFile(path)
	if left, _ := os.ReadDir(dir); !errors.Is(err, full) || string(data) != "old" || len(left) != 1 {
		t.Errorf("got %v, %q and %v", err, data, left)
	}
}

func TestADirectoryThatCannotBeSynced(t *testing.T) {
	if _, err := os.Stat("/proc/self"); err != nil {
		t.Skip("procfs is the one such file system at hand")
	}
	testenv.Must(t, Sync("/proc/self"))
	if Sync(filepath.Join(t.TempDir(), "missing")) == nil {
		t.Error("a missing directory was synced")
	}
}
