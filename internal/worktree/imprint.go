package worktree

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"belay/internal/checkpoint/gitindex"
	"belay/internal/safefile"
)

const maxIndex = 256 << 20

var errDiffers = errors.New("the worktree has changed")

// An imprint is enough of a worktree to tell, without git, that it holds no work:
// no edit, nothing staged, and no new file, ignored or not.
type imprint struct {
	files       map[string]mark
	head, index string
}

type mark struct {
	mode fs.FileMode
	size int64
	sum  [sha256.Size]byte
}

func takeImprint(root, admin string) (*imprint, error) {
	im := &imprint{files: map[string]mark{}}
	im.head, im.index = gitState(admin)
	return im, eachMark(root, func(path string, m mark) (err error) {
		m.sum, err = digest(path, m)
		im.files[path] = m
		return err
	})
}

func (im *imprint) matches(root, admin string) bool {
	if head, index := gitState(admin); head != im.head || index != im.index {
		return false
	}
	count := 0
	err := eachMark(root, func(path string, m mark) error {
		was, ok := im.files[path]
		if count++; !ok || was.mode != m.mode || was.size != m.size {
			return errDiffers
		}
		if sum, err := digest(path, m); err != nil || sum != was.sum {
			return errDiffers
		}
		return nil
	})
	return err == nil && count == len(im.files)
}

func gitState(admin string) (head, index string) {
	text, _ := safefile.ReadHeadFollow(filepath.Join(admin, "HEAD"), 4<<10)
	data, _ := safefile.ReadHeadFollow(filepath.Join(admin, "index"), maxIndex)
	if x, err := gitindex.Parse(data); err == nil {
		index = x.Digest()
	}
	return string(text), index
}

func eachMark(root string, visit func(string, mark) error) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		m := mark{mode: info.Mode()}
		if m.mode.IsRegular() {
			m.size = info.Size()
		}
		return visit(path, m)
	})
}

func digest(path string, m mark) (sum [sha256.Size]byte, err error) {
	if m.mode&fs.ModeSymlink != 0 {
		target, err := os.Readlink(path)
		return sha256.Sum256([]byte(target)), err
	}
	if !m.mode.IsRegular() {
		return sum, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return sum, err
	}
	defer file.Close()
	h := sha256.New()
	_, err = io.CopyN(h, file, m.size)
	return [sha256.Size]byte(h.Sum(nil)), err
}
