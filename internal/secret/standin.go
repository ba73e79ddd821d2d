package secret

import (
	"path/filepath"
	"strings"
)

// StandIn returns what commands see in place of a secret file. Settings lose only their credentials, so that
// the tool still works. Any other file becomes a Placeholder.
func StandIn(path string, kind Kind, content []byte) []byte {
	if kind == Settings && CanScrub(content) {
		clean, _ := Scrub(string(content))
		return []byte(clean)
	}
	return Placeholder(path)
}

// Placeholder says that a file is hidden. It is valid in the file's format, so that a program that loads it still starts.
func Placeholder(path string) []byte {
	const text = "This file is hidden by belay's sandbox because it may hold secrets. The real file is unchanged."
	if strings.EqualFold(filepath.Ext(path), ".json") {
		return []byte(`{"belay": "` + text + `"}` + "\n")
	}
	return []byte("# " + text + "\n")
}
