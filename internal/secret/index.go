package secret

import (
	"slices"
	"strings"
)

// An index finds any of a fixed set of strings in one pass over a text.
type index struct {
	sorted  []string
	longest int
	starts  [1 << 10]uint64 // a filter over the first four bytes of each string
}

type span struct{ start, end int }

func newIndex(sorted []string) *index {
	x := &index{sorted: sorted}
	for _, s := range sorted {
		h := startHash(s)
		x.starts[h/64] |= 1 << (h % 64)
		x.longest = max(x.longest, len(s))
	}
	return x
}

func startHash(s string) uint32 {
	return (uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24) * 2654435761 >> 16
}

func (x *index) mayStart(s string) bool {
	h := startHash(s)
	return x.starts[h/64]&(1<<(h%64)) != 0
}

// find returns the stretches of s that known strings cover, in order and apart.
func (x *index) find(s string) []span {
	var spans []span
	for i := 0; i+minLength <= len(s); i++ {
		if !x.mayStart(s[i:]) {
			continue
		}
		n := x.longestPrefix(s[i:])
		switch last := len(spans) - 1; {
		case n == 0:
		case last >= 0 && i < spans[last].end:
			spans[last].end = max(spans[last].end, i+n)
		default:
			spans = append(spans, span{i, i + n})
		}
	}
	return spans
}

// longestPrefix returns the length of the longest known string that s starts with.
func (x *index) longestPrefix(s string) int {
	for len(s) >= minLength {
		i, found := slices.BinarySearch(x.sorted, s)
		if found {
			return len(s)
		}
		if i == 0 {
			break
		}
		// Any known prefix of s is also a prefix of the string that sorts just before s.
		before, n := x.sorted[i-1], 0
		for n < len(before) && n < len(s) && before[n] == s[n] {
			n++
		}
		s = s[:n]
	}
	return 0
}

// openEnd returns where the longest end of s starts that more text could turn into a known string.
func (x *index) openEnd(s string) int {
	for i := max(0, len(s)-x.longest+1); i < len(s); i++ {
		tail := s[i:]
		if len(tail) >= 4 && !x.mayStart(tail) {
			continue
		}
		at, found := slices.BinarySearch(x.sorted, tail)
		if found {
			at++
		}
		if at < len(x.sorted) && strings.HasPrefix(x.sorted[at], tail) {
			return i
		}
	}
	return len(s)
}

func replace(s string, spans []span) string {
	if len(spans) == 0 {
		return s
	}
	var b strings.Builder
	done := 0
	for _, sp := range spans {
		b.WriteString(s[done:sp.start])
		b.WriteString(Mark)
		done = sp.end
	}
	b.WriteString(s[done:])
	return b.String()
}
