package undo

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// join and split work on clean absolute paths, so they skip filepath's cleaning.
func join(dir, base string) string { return strings.TrimSuffix(dir, "/") + "/" + base }

func split(path string) (dir, base string) {
	dir, base = filepath.Split(path)
	if len(dir) > 1 {
		dir = dir[:len(dir)-1]
	}
	return dir, base
}

func parentOf(path string) string {
	dir, _ := split(path)
	return dir
}

// A name is a path or a link's target. JSON cannot carry bytes that are not
// UTF-8, so those and "%" are stored as %XX.
type name string

func (n name) MarshalText() ([]byte, error) {
	var out []byte
	for s := string(n); s != ""; {
		r, size := utf8.DecodeRuneInString(s)
		if r == '%' || r == utf8.RuneError && size == 1 {
			out = fmt.Appendf(out, "%%%02X", s[0])
		} else {
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return out, nil
}

func (n *name) UnmarshalText(text []byte) error {
	s, err := url.PathUnescape(string(text))
	*n = name(s)
	return err
}
