package safefile

import (
	"slices"
	"strings"
)

// Within reports whether the clean absolute path is dir or lies below it. It
// compares names and looks at no file. Nothing is within an empty dir.
func Within(path, dir string) bool {
	return dir != "" && strings.HasPrefix(path, dir) && (len(path) == len(dir) || dir == "/" || path[len(dir)] == '/')
}

// WithinAny reports whether path is within one of dirs.
func WithinAny[S ~string](path string, dirs []S) bool {
	return slices.ContainsFunc(dirs, func(dir S) bool { return Within(path, string(dir)) })
}
