package undo

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"belay/internal/safefile"
)

// Waived lists the paths under which a change goes ahead even if undo cannot keep what it destroys.
func (s *Store) Waived() (paths []string) {
	list, _ := os.ReadFile(s.archive.file("waived")) // with none, nothing is waived
	for line := range strings.SplitSeq(string(list), "\x00") {
		if strings.HasPrefix(line, "/") {
			paths = append(paths, line)
		} else if line != "" {
			paths = append(paths, strings.TrimSuffix(join(s.root, line), "/."))
		}
	}
	return paths
}

// Waive adds an absolute path to those that Waived lists, or with revoke removes it. It holds at once in every session.
func (s *Store) Waive(path string, revoke bool) error {
	lock, err := s.archive.lock()
	if err != nil {
		return explain(err)
	}
	defer lock.Unlock()
	paths := s.Waived()
	if revoke && !slices.Contains(paths, path) {
		return fmt.Errorf("%s is not waived; `belay waive` alone lists what is", path)
	}
	if paths = slices.DeleteFunc(paths, func(p string) bool { return p == path }); !revoke {
		paths = append(paths, path)
	}
	s.archive.noteCheckout(s.root)
	return explain(safefile.WriteFile(s.archive.file("waived"), []byte(strings.Join(layout{Root: name(s.root)}.showAll(paths), "\x00")), 0o600))
}
