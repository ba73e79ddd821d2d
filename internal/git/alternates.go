package git

import (
	"path/filepath"
	"strings"

	"belay/internal/safefile"
)

// Alternates returns the object directories that the one at objects borrows from, as after
// `git clone --shared`. A command can write that list, so it is no reason to grant them.
func Alternates(objects string) (dirs []string) {
	list, _ := safefile.ReadHeadFollow(filepath.Join(objects, "info", "alternates"), MaxPointer) // most have none
	for dir := range strings.SplitSeq(string(list), "\n") {
		if filepath.Base(dir) != "objects" || strings.HasPrefix(dir, "#") {
			continue
		}
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(objects, dir)
		}
		dirs = append(dirs, dir)
	}
	return dirs
}
