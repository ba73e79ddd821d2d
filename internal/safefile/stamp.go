package safefile

import (
	"io/fs"
	"os"
	"syscall"
	"time"
)

// A FileID names an inode.
type FileID struct{ Dev, Ino uint64 }

// A Stamp changes whenever a file does. Its owner can set the modification time, but not the change time.
type Stamp struct {
	ID                FileID
	Size              int64
	Mode              fs.FileMode
	Modified, Changed int64 // in nanoseconds
}

func sysOf(info fs.FileInfo) *syscall.Stat_t {
	if st, ok := info.Sys().(*syscall.Stat_t); ok {
		return st
	}
	return &syscall.Stat_t{}
}

// IDOf returns the inode that info describes.
func IDOf(info fs.FileInfo) FileID {
	st := sysOf(info)
	return FileID{uint64(st.Dev), st.Ino} //nolint:unconvert // Dev is narrower on macOS
}

// StampOf returns the stamp of the file that info describes.
func StampOf(info fs.FileInfo) Stamp {
	return Stamp{IDOf(info), info.Size(), info.Mode(), info.ModTime().UnixNano(), changeTime(sysOf(info))}
}

// Settled reports whether the file system's clock has ticked since, so that any further change gives another stamp.
func (s Stamp) Settled() bool { return !Racy(s.Changed, time.Now().UnixNano()) }

// Racy reports whether a file could still change without its times changing,
// because the file system's clock may not have ticked since.
func Racy(ctime, now int64) bool {
	tick := 20 * time.Millisecond
	if ctime%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return ctime+int64(tick) > now
}

// Links returns how many names the file has.
func Links(info fs.FileInfo) int { return int(sysOf(info).Nlink) }

// Owned reports whether the file belongs to the user that belay runs as.
func Owned(info fs.FileInfo) bool { return int(sysOf(info).Uid) == os.Geteuid() }

// Hold opens any kind of file without reading it, so that no new file can get its FileID. It returns nil if it cannot.
func Hold(path string) *os.File {
	f, _ := os.OpenFile(path, holdFlags|syscall.O_NOFOLLOW, 0)
	return f
}
