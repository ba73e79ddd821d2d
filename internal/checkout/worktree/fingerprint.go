package worktree

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"belay/internal/git"
	"belay/internal/safefile"
)

var errDiffers = errors.New("the worktree has changed")

// A fingerprint is enough of a worktree to tell, without git, that it holds no work:
// no edit, nothing staged, and no new file, ignored or not.
type fingerprint struct {
	files       map[string]fileState
	head, index string
}

type fileState struct {
	mode fs.FileMode
	size int64
	sum  [sha256.Size]byte
}

func takeFingerprint(root, gitDir string) (*fingerprint, error) {
	f := &fingerprint{files: map[string]fileState{}}
	f.head, f.index = gitState(gitDir)
	return f, walkFiles(root, func(path string, m fileState) (err error) {
		m.sum, err = digest(path, m)
		f.files[path] = m
		return err
	})
}

func (f *fingerprint) matches(root, gitDir string) bool {
	if head, index := gitState(gitDir); head != f.head || index != f.index {
		return false
	}
	count := 0
	err := walkFiles(root, func(path string, m fileState) error {
		was, ok := f.files[path]
		if count++; !ok || was.mode != m.mode || was.size != m.size {
			return errDiffers
		}
		if sum, err := digest(path, m); err != nil || sum != was.sum {
			return errDiffers
		}
		return nil
	})
	return err == nil && count == len(f.files)
}

func gitState(gitDir string) (head, index string) {
	text, _ := safefile.ReadHeadFollow(filepath.Join(gitDir, "HEAD"), git.MaxPointer)
	data, _ := safefile.ReadHeadFollow(filepath.Join(gitDir, "index"), git.MaxIndexSize)
	if x, err := git.ParseIndex(data); err == nil {
		index = x.Digest()
	}
	head = string(text)
	// A submodule's commits live here, and would go with the worktree.
	_ = walkFiles(filepath.Join(gitDir, "modules"), func(path string, m fileState) error { // most worktrees have none
		if rel := strings.TrimPrefix(path, gitDir); m.mode.IsRegular() && (strings.Contains(rel, "/logs/") || strings.Contains(rel, "/refs/")) {
			head += fmt.Sprintln(rel, m.size)
		}
		return nil
	})
	return head, index
}

func walkFiles(root string, visit func(string, fileState) error) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		m := fileState{mode: info.Mode()}
		if m.mode.IsRegular() {
			m.size = info.Size()
		}
		return visit(path, m)
	})
}

func digest(path string, m fileState) (sum [sha256.Size]byte, err error) {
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
