package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const intentVersion = 1

// An intent is the stored plan of one Apply. It is whole on disk before any
// file is touched, and its writer holds a lock on it for as long as it lives.
type intent struct {
	Version int `json:"version"`
	// Dirs are the directories to be made, parents first.
	Dirs  []string `json:"dirs,omitempty"`
	Steps []step   `json:"steps"`
	// begun counts the steps whose rename may have happened.
	begun int
}

type step struct {
	// Name is the path as a command sees it, and Host as belay does.
	Name string `json:"name"`
	Host string `json:"host"`
	// Temp is the name, beside the file, where its next content is staged.
	Temp   string `json:"temp"`
	Before Image  `json:"before"`
	// After is the SHA-256 of the new content, and empty for a deletion.
	After string `json:"after,omitempty"`
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// state reports whether the file is as the step found it or as it leaves it.
// If neither, somebody else has changed it.
func (s step) state() (before, after bool) {
	now, err := load(s.Host, s.Name, nil)
	switch {
	case err != nil:
		return false, false
	case !now.Exists:
		return !s.Before.Exists, s.After == ""
	}
	return now.same(s.Before), !now.Link && digest(now.Data) == s.After
}

func (in *intent) finished() bool {
	return !slices.ContainsFunc(in.Steps, func(s step) bool {
		_, after := s.state()
		return !after
	})
}

// rollBack removes what was staged and restores each file that stands as the
// intent left it. It returns the files that somebody else has changed. It can
// be cut off and run again.
func (in *intent) rollBack(reached func(step string) error) (foreign []string, err error) {
	// First, so that the room they take is free for the pre-images.
	for _, s := range in.Steps {
		unlink(filepath.Join(filepath.Dir(s.Host), s.Temp), 0)
	}
	for _, s := range in.Steps[:in.begun] {
		before, after := s.state()
		if !before && !after {
			foreign = append(foreign, s.Name)
		}
		if before || !after {
			continue
		}
		failed := inParent(s.Host, func(dir handle, base string) error {
			if s.Before.Exists {
				defer unlink(filepath.Join(filepath.Dir(s.Host), s.Temp), 0)
				if err := dir.stage(s.Temp, s.Before.Data, s.Before); err != nil {
					return err
				}
			}
			if err := reached("restoring"); err != nil {
				return err
			}
			return dir.commit(s.Temp, base, !s.Before.Exists)
		})
		if errors.Is(failed, fs.ErrNotExist) {
			foreign = append(foreign, s.Name) // Its directory has been removed.
		} else if failed != nil {
			err = errors.Join(err, pathError(s.Name, failed))
		}
	}
	for _, dir := range slices.Backward(in.Dirs) {
		unlink(dir, unix.AT_REMOVEDIR)
	}
	return foreign, err
}

// unlink removes what may be absent, or a directory that may be in use.
func unlink(host string, flags int) {
	_ = inParent(host, func(dir handle, base string) error { return unix.Unlinkat(int(dir), base, flags) })
}
