package guard

import (
	"io/fs"
	"os"
	"syscall"
)

// A fileID names an inode.
type fileID struct{ dev, ino uint64 }

func sysOf(info fs.FileInfo) *syscall.Stat_t {
	if st, ok := info.Sys().(*syscall.Stat_t); ok {
		return st
	}
	return &syscall.Stat_t{}
}

func idOf(info fs.FileInfo) fileID {
	st := sysOf(info)
	return fileID{uint64(st.Dev), st.Ino} //nolint:unconvert // Dev is narrower on macOS
}

func owned(info fs.FileInfo) bool { return int(sysOf(info).Uid) == os.Geteuid() }

// A stamp changes whenever a file does. Its owner can set the modification time, but not the change time.
type stamp struct {
	id             fileID
	size           int64
	mode           fs.FileMode
	mtime, changed int64
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{idOf(info), info.Size(), info.Mode(), info.ModTime().UnixNano(), changeTime(sysOf(info))}
}
