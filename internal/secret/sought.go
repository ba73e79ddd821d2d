package secret

import (
	"context"
	"maps"
	"slices"
	"strings"

	"belay/internal/safefile"
	"belay/internal/text"
)

// Tokens returns the values in a text that look like credentials wherever they stand, and that a Redactor can take.
// What an app hands out for its own sessions is not among them.
func Tokens(content string) (values []string) {
	for _, f := range unmistakableIn(content, false) {
		for _, line := range f.linesOf(content) {
			if line = strings.TrimSpace(line); distinctive(line) {
				values = append(values, line)
			}
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// Sought is a set of values to look for in files of any size. It is for one goroutine.
type Sought struct {
	values map[string]string // by each of their forms
	index  *index
	buf    []byte
}

// Seek prepares a search for values that Tokens gave.
func Seek(values []string) *Sought {
	const chunk = 256 << 10
	forms := map[string]string{}
	for _, value := range values {
		for _, form := range spellings(value[:min(len(value), maxLength)]) {
			if len(form) >= minLength {
				forms[form] = value
			}
		}
	}
	x := newIndex(slices.Sorted(maps.Keys(forms)))
	return &Sought{values: forms, index: x, buf: make([]byte, chunk+x.longest)}
}

// In returns the values that the text file at path holds, in any of the forms that are redacted. It stops early
// when ctx ends. What belay cannot read holds none.
func (s *Sought) In(ctx context.Context, path string) (found []string) {
	f, err := safefile.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	if n, _ := f.ReadAt(s.buf[:text.HeadSize], 0); text.IsBinary(s.buf[:n]) {
		return nil
	}
	for at := int64(0); err == nil && ctx.Err() == nil; at += int64(len(s.buf) - s.index.longest) {
		var n int
		n, err = f.ReadAt(s.buf, at)
		chunk := string(s.buf[:n])
		for _, hit := range s.index.find(chunk) {
			for form, value := range s.values {
				if strings.Contains(chunk[hit.start:hit.end], form) && !slices.Contains(found, value) {
					found = append(found, value)
				}
			}
		}
	}
	return found
}
