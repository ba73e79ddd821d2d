package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"belay/internal/text"
)

const (
	defaultLines = 2000
	// maxShownLine bounds a line that is shown among others.
	maxShownLine = 16 << 10
	// notesRoom is kept free for the notes at the end of a page.
	notesRoom = 600
	// maxScanBytes bounds the way to the first line, and maxLineScan that to the
	// end of a line that is shown.
	maxScanBytes = 4 << 30
	maxLineScan  = 32 << 20
)

// page numbers the asked lines of source, as many as fit, and says how to go on.
// It returns how far they were shown with no gap.
func (t *toolset) page(ctx context.Context, source io.Reader, a readArgs, total int64) (_ string, shown stretch, err error) {
	r := bufio.NewReaderSize(source, maxTextBytes)
	first, limit, space := max(a.Offset, 1), cmp.Or(a.Limit, defaultLines), room(a.call)-notesRoom
	before, err := skipLines(ctx, r, first-1, maxScanBytes)
	if errors.Is(err, errScanLimit) {
		err = fmt.Errorf("line %d is more than %s into the file; use tail in Bash", first, size(maxScanBytes))
	}
	if err != nil {
		return "", shown, err
	}
	width, skip := min(space, maxShownLine), max(a.Column-1, 0)
	if limit == 1 {
		width = space
	}
	shown = stretch{placeAt(first-1, skip), endOfFile}
	var b strings.Builder
	undecoded := false
	for n := first; ; n, skip = n+1, 0 {
		raw, err := readLine(r)
		if raw == "" && errors.Is(err, io.EOF) {
			break
		} else if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, errScanLimit) {
			return "", shown, err
		}
		line, next := t.fitLine(raw, skip, width)
		if n-first == limit || n > first && b.Len()+len(line) > space {
			fmt.Fprintf(&b, "[Lines %d-%d of a file of %s. Go on with offset %d.]\n", first, n-1, size(total), n)
			shown.to = min(shown.to, placeAt(n-1, 0))
			break
		}
		if next > 0 {
			line += fmt.Sprintf("… [line cut; go on with offset %d, limit 1 and column %d]", n, next+1)
			shown.to = min(shown.to, placeAt(n-1, next))
		}
		undecoded = undecoded || !utf8.ValidString(raw) && !errors.Is(err, errScanLimit)
		fmt.Fprintf(&b, "%6d\t%s\n", n, line)
		if errors.Is(err, errScanLimit) {
			fmt.Fprintf(&b, "[Line %d is over %s long. Use Bash for the rest of the file.]\n", n, size(maxLineScan))
			shown.to = min(shown.to, placeAt(n-1, 0))
			break
		}
	}
	if undecoded {
		b.WriteString("[The file is not UTF-8: each \uFFFD stands for one byte, which Edit keeps. To see its text, name its encoding.]\n")
	}
	switch {
	case b.Len() > 0:
		return b.String(), shown, nil
	case before == 0:
		return "[The file is empty.]", shown, nil
	}
	return fmt.Sprintf("[The file has %s, so offset %d is past its end.]", text.Count(before, "line"), first), shown, nil
}

func afterRunes(s string, n int) string {
	for ; n > 0 && s != ""; n-- {
		_, size := utf8.DecodeRuneInString(s)
		s = s[size:]
	}
	return s
}

// fitLine returns up to width bytes of a line, after skip characters. If some is
// left, next is the number of characters before that.
func (t *toolset) fitLine(line string, skip, width int) (part string, next int) {
	line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
	if skip > 0 || len(line) > width/3 {
		start := len(line) - len(afterRunes(line, skip))
		line = t.w.RedactAround(line, start, start+width) // It would not know a value that a cut has split.
	}
	line = afterRunes(line, skip)
	if part = text.Valid(text.Head(line, width)); len(line) <= width && len(part) <= width {
		return part, 0
	}
	part = text.Head(part, width)
	return part, skip + utf8.RuneCountInString(part)
}

// readLine returns the next line with its end, or the start of one that is over maxLineScan.
func readLine(r *bufio.Reader) (string, error) {
	var line strings.Builder
	for line.Len() < maxLineScan {
		piece, err := r.ReadSlice('\n')
		if line.Write(piece); !errors.Is(err, bufio.ErrBufferFull) {
			return line.String(), err
		}
	}
	return line.String(), errScanLimit
}

var errScanLimit = errors.New("scan limit")

// skipLines passes over up to n lines in up to budget bytes, and counts them.
func skipLines(ctx context.Context, r *bufio.Reader, n int, budget int64) (skipped int, err error) {
	for open := 0; skipped < n; {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		if budget <= 0 {
			return 0, errScanLimit
		}
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			return skipped + open, nil
		} else if err != nil {
			return 0, err
		}
		b, _ := r.Peek(r.Buffered())
		end := len(b)
		if lines := bytes.Count(b, []byte{'\n'}); skipped+lines < n {
			skipped += lines
		} else {
			for end = 0; skipped < n; skipped++ {
				end += bytes.IndexByte(b[end:], '\n') + 1
			}
		}
		if open = 1; b[end-1] == '\n' {
			open = 0
		}
		budget -= int64(end)
		if _, err := r.Discard(end); err != nil {
			return 0, err
		}
	}
	return skipped, nil
}
