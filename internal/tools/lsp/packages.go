package lsp

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"belay/internal/safefile"
)

// installed describes the packages that the server may use, so that a change shows.
// Servers are not told of those files, and their sandbox may go on showing the old ones.
func (s *server) installed() string {
	var b strings.Builder
	stamp := func(dir, patterns string) {
		for pattern := range strings.FieldsSeq(patterns) {
			names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are valid
			for _, name := range names {
				if info, err := os.Lstat(filepath.Join(dir, name)); err == nil {
					fmt.Fprintln(&b, name, info.ModTime().UnixNano())
				}
			}
		}
	}
	for dir := filepath.Dir(s.first); safefile.Within(dir, s.set.Config.Root) && dir != "/"; dir = filepath.Dir(dir) {
		stamp(dir, s.inProject)
	}
	for _, dir := range s.set.Caches() {
		stamp(dir, s.inCaches)
	}
	return b.String()
}

// outdated reports whether packages have been installed since the server started.
func (s *server) outdated() bool { return s.recheck.Swap(false) && s.installed() != s.packages }
