package paint

import (
	"fmt"
	"strconv"
	"strings"
)

// A Diff is a unified diff, laid out for reading.
type Diff struct {
	Lines          []string
	Added, Removed int
	Files          int
}

// NewDiff lays out an untrusted unified diff with line numbers. No line is
// dropped but the headers, and none is cut: what is not part of a hunk is shown
// as plain text. The name of each file is shown if named is set or there are several.
func NewDiff(text string, width int, named bool) Diff {
	source := strings.Split(Safe(strings.TrimRight(text, "\n")), "\n")
	var (
		d         Diff
		old, next span
		firstName = -1
		afterHunk bool
	)
	row := func(style Style, number int, line string) {
		gutter := fmt.Sprintf("%4d ", number)
		rows := Fold(style.On(line[1:]), width-len(gutter)-2)
		sign := style.On(line[:1]) + " "
		d.Lines = append(d.Lines, Hang(Grey.On(gutter)+sign, strings.Repeat(" ", len(gutter))+sign, rows)...)
	}
	for i := 0; i < len(source); i++ {
		line := source[i]
		switch {
		case strings.HasPrefix(line, "-") && old.left > 0:
			d.Removed++
			row(Red, old.take(), line)
		case strings.HasPrefix(line, "+") && next.left > 0:
			d.Added++
			row(Green, next.take(), line)
		case strings.HasPrefix(line, " ") && old.left > 0 && next.left > 0:
			old.take()
			row(Plain, next.take(), line)
		case strings.HasPrefix(line, "diff ") && i+2 < len(source) && strings.HasPrefix(source[i+1], "--- ") && strings.HasPrefix(source[i+2], "+++ "):
			// The next two lines name the file.
		case strings.HasPrefix(line, "--- ") && i+1 < len(source) && strings.HasPrefix(source[i+1], "+++ "):
			i++
			if d.Files++; d.Files == 1 {
				firstName = len(d.Lines)
			}
			d.Lines = append(d.Lines, Bold.On(fileName(line[4:], source[i][4:])))
			afterHunk = false
		case line == `\ No newline at end of file`:
			d.Lines = append(d.Lines, Grey.On("       (no newline at the end)"))
		case parseHunk(line, &old, &next):
			if afterHunk {
				d.Lines = append(d.Lines, Grey.On("   ⋮"))
			}
			afterHunk = true
		default:
			d.Lines = append(d.Lines, Fold(Grey.On(line), width)...)
		}
	}
	if d.Files == 1 && !named {
		d.Lines = append(d.Lines[:firstName], d.Lines[firstName+1:]...)
	}
	return d
}

// A span is one side of a hunk: the next line's number, and how many are left.
type span struct{ line, left int }

func (s *span) take() int {
	s.line, s.left = s.line+1, s.left-1
	return s.line - 1
}

func parseHunk(line string, old, next *span) bool {
	fields := strings.SplitN(line, " ", 5)
	if len(fields) < 4 || fields[0] != "@@" || fields[3] != "@@" {
		return false
	}
	for i, s := range []*span{old, next} {
		first, count, found := strings.Cut(strings.TrimLeft(fields[i+1], "+-"), ",")
		if !found {
			count = "1"
		}
		s.line, _ = strconv.Atoi(first)
		s.left, _ = strconv.Atoi(count)
	}
	return true
}

func fileName(old, next string) string {
	switch {
	case next == "/dev/null":
		return strings.TrimPrefix(old, "a/") + " (deleted)"
	case old == "/dev/null":
		return strings.TrimPrefix(next, "b/") + " (new)"
	case old == next:
		return next
	}
	return strings.TrimPrefix(next, "b/")
}
