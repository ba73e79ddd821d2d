package protect

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"belay/internal/git"
	"belay/internal/safefile"
)

// maxControl is the largest control file that can be put back. A larger one is known by its stamp alone.
const maxControl = git.MaxConfigSize

// A fileState is a control file as it was at some moment. The zero value is an absent one.
type fileState struct {
	stamp   safefile.Stamp
	content string // or a link's target
	whole   bool
	recent  bool // read so soon after a change that a further one could have left the same stamp
}

func (n fileState) exists() bool  { return n.stamp.ID != safefile.FileID{} }
func (n fileState) regular() bool { return n.exists() && n.stamp.Mode.IsRegular() }
func (n fileState) link() bool    { return n.stamp.Mode&fs.ModeSymlink != 0 }

// empty reports whether this is a directory or an empty file. Nothing can run it yet, and taking it out now
// would lose what is about to be written to it.
func (n fileState) empty() bool { return n.stamp.Mode.IsDir() || n.regular() && n.stamp.Size == 0 }

func (n fileState) same(m fileState) bool {
	if n.stamp.Mode.IsDir() && m.stamp.Mode.IsDir() {
		return true
	}
	if n.whole && m.whole {
		return n.stamp.Mode == m.stamp.Mode && n.content == m.content
	}
	return n.stamp == m.stamp
}

// readState returns what is at path now. It reads the file only if it may differ from old.
func readState(path string, old fileState) fileState {
	info, err := os.Lstat(path)
	if err != nil {
		return fileState{}
	}
	n := fileState{stamp: safefile.StampOf(info)}
	if n.stamp == old.stamp && !old.recent {
		return old
	}
	began := time.Now()
	if n.link() {
		n.content, err = os.Readlink(path)
		n.whole = err == nil
	} else if n.regular() && info.Size() <= maxControl {
		data, opened, err := safefile.ReadHead(path, maxControl)
		if errors.Is(err, fs.ErrNotExist) {
			return fileState{}
		} else if err == nil {
			n.stamp, n.content, n.whole = safefile.StampOf(opened), string(data), opened.Size() <= maxControl
		}
	}
	n.recent = began.UnixNano()-n.stamp.Changed < int64(2*time.Second)
	return n
}
