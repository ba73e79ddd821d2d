package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"

	"belay/internal/text"
)

const (
	maxPatternBytes = 8 << 10
	chunkBytes      = 128 << 10
	// maxSearchLine is the length past which a line is searched in pieces.
	maxSearchLine = 8 << 20
)

// A query is a compiled Grep pattern.
type query struct {
	re      *regexp.Regexp
	prog    *syntax.Prog
	needles []needle
	fold    bool
}

func compileQuery(pattern string) (*query, error) {
	if len(pattern) > maxPatternBytes {
		return nil, fmt.Errorf("the pattern is over the limit of %s", size(maxPatternBytes))
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf(`%w; the syntax is RE2, with no look-around or back-references, and \Q...\E quotes literal text`, err)
	}
	q := &query{fold: folds(tree)}
	if q.re, err = regexp.Compile(pattern); err != nil {
		return nil, err
	}
	if q.prog, err = syntax.Compile(tree.Simplify()); err != nil {
		return nil, err
	}
	// A needle as common as a space would only slow the dfa down.
	if set := required(tree, q.fold); worth(set) > 45*maxNeedles {
		for _, s := range set {
			q.needles = append(q.needles, newNeedle(s))
		}
	}
	return q, nil
}

// A searcher holds what one goroutine needs to run a query over many files.
type searcher struct {
	*query
	dfa          *dfa
	buf, lowered []byte
}

func newSearcher(q *query) *searcher {
	return &searcher{query: q, dfa: newDFA(q.prog), buf: make([]byte, chunkBytes)}
}

// search calls found, until it returns false, with each matching line of r and
// its number. It returns errBinary for what is not text.
func (s *searcher) search(ctx context.Context, r io.Reader, found func(number int, line []byte) bool) error {
	number, held := 1, 0
	for first := true; ; first = false {
		n, err := io.ReadFull(r, s.buf[held:])
		last := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !last {
			return err
		}
		data := s.buf[:held+n]
		if first {
			if text.IsBinary(data) {
				return errBinary
			}
			if text.BOM(data) != "" {
				r = text.NewReader(io.MultiReader(bytes.NewReader(bytes.Clone(data)), r))
				continue
			}
		}
		end := len(data)
		if !last {
			if i := bytes.LastIndexByte(data, '\n'); i >= 0 {
				end = i + 1
			} else if len(s.buf) < maxSearchLine {
				s.buf = make([]byte, 4*len(s.buf))
				held = copy(s.buf, data)
				continue
			}
		}
		block := data[:end]
		counted := 0
		for start, stop := range s.lines(block) {
			number += bytes.Count(block[counted:start], []byte{'\n'})
			counted = start
			if !found(number, bytes.TrimSuffix(block[start:stop], []byte{'\r'})) {
				return nil
			}
		}
		if last {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		number += bytes.Count(block[counted:], []byte{'\n'})
		held = copy(s.buf, data[end:])
	}
}

// lines yields the bounds, without the LF, of each line of b that matches.
func (s *searcher) lines(b []byte) func(yield func(start, end int) bool) {
	return func(yield func(start, end int) bool) {
		needles, text := s.needles, b
		if s.fold && len(needles) > 0 {
			// These two fold to "k" and "s", which lower does not know.
			if bytes.Contains(b, []byte("\u212a")) || bytes.Contains(b, []byte("\u017f")) {
				needles = nil
			} else {
				s.lowered = lower(s.lowered, b)
				text = s.lowered
			}
		}
		var next [maxNeedles]int
		for at := 0; at < len(b); {
			// The dfa runs over the next line with a needle, or else over all that is left.
			limit := len(b)
			if len(needles) > 0 {
				hit := len(b)
				for i, n := range needles {
					if next[i] <= at {
						next[i] = n.index(text, at)
					}
					hit = min(hit, next[i])
				}
				if hit == len(b) {
					return
				}
				at, limit = lineAround(b, at, hit)
				limit = min(limit+1, len(b))
			}
			i, sure := s.dfa.scan(b[at:limit])
			if i < 0 {
				at = limit
				continue
			}
			start, end := lineAround(b, at, at+i)
			if (sure || s.re.Match(bytes.TrimSuffix(b[start:end], []byte{'\r'}))) && !yield(start, end) {
				return
			}
			at = end + 1
		}
	}
}

// lineAround returns the bounds of the line that holds i and starts at or after from.
func lineAround(b []byte, from, i int) (start, end int) {
	start = from + bytes.LastIndexByte(b[from:i], '\n') + 1
	if n := bytes.IndexByte(b[i:], '\n'); n >= 0 {
		return start, i + n
	}
	return start, len(b)
}
