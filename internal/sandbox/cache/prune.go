package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"belay/internal/safefile"
)

// Info describes a store.
type Info struct {
	Checkout string    `json:"checkout"`
	Used     time.Time `json:"used"`
	Bytes    int64     `json:"bytes"`
	InUse    bool      `json:"in_use"`

	dir string
}

// Stale reports whether the checkout is gone, or has not been worked on for 30 days.
func (i Info) Stale() bool {
	_, err := os.Lstat(i.Checkout)
	return errors.Is(err, fs.ErrNotExist) || time.Since(i.Used) > 30*24*time.Hour
}

func stores(dataDir string) (list []Info) {
	entries, _ := os.ReadDir(filepath.Join(dataDir, "caches"))
	for _, e := range entries {
		if dir := filepath.Join(dataDir, "caches", e.Name()); e.IsDir() {
			r := readRecord(dir)
			list = append(list, Info{Checkout: r.Checkout, Used: r.Used, dir: dir})
		}
	}
	return list
}

// List measures the stores of every checkout.
func List(dataDir string) []Info {
	list := stores(dataDir)
	for i, info := range list {
		list[i].Bytes, list[i].InUse = sizeOf(info.dir, false), safefile.Locked(info.dir+".lock")
	}
	return list
}

// Prune removes the stores that chosen accepts, and returns them. One that is InUse stays.
func Prune(dataDir string, chosen func(Info) bool) (list []Info, err error) {
	for _, info := range stores(dataDir) {
		if !chosen(info) {
			continue
		}
		lock, failed := safefile.TryLock(info.dir+".lock", 0)
		if info.InUse = errors.Is(failed, safefile.ErrLocked); failed == nil {
			info.Bytes = sizeOf(info.dir, true)
			failed = errors.Join(empty(info.dir), os.Remove(lock.Path()))
			lock.Unlock()
		}
		if !info.InUse {
			err = errors.Join(err, failed)
		}
		list = append(list, info)
	}
	return list, err
}

// sizeOf returns the disk space that a store takes. idle says that no command can change it meanwhile.
func sizeOf(dir string, idle bool) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		info, err := e.Info()
		if err != nil {
			return nil
		}
		if idle && e.IsDir() && info.Mode()&0o500 != 0o500 {
			_ = os.Chmod(path, info.Mode()|0o500) // or a command could hide its files from the limit
		}
		if st, ok := info.Sys().(*syscall.Stat_t); ok {
			size += st.Blocks * 512
		}
		return nil
	})
	return size
}
