package files

import (
	"errors"
	"fmt"
	"strings"
)

const maxReplacements = 1_000_000

// A span is a range of bytes in a file's text.
type span struct{ start, end int }

func toLF(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

// A mismatch is an old_string that does not pick one place in the file.
type mismatch struct {
	text string
	// starts holds the offset of each match in text.
	starts []int
}

func (m *mismatch) Error() string {
	if len(m.starts) == 0 {
		return "old_string was not found"
	}
	return fmt.Sprintf("old_string matches %d times; add the lines around it to pick one, or set replace_all", len(m.starts))
}

// replace puts new where text has old, and returns how often it did. LF and
// CRLF match each other, and the result keeps the line ends that the file had.
func replace(text, old, new string, all bool) (string, int, error) {
	if old == "" {
		return "", 0, errors.New("old_string is empty; give the text to replace, or use Write for the whole file")
	}
	if old == new {
		return "", 0, errors.New("old_string and new_string are the same")
	}
	haystack, needle := toLF(text), toLF(old)
	// An edit of nothing but line ends means them literally.
	literal := needle == toLF(new) || !strings.Contains(haystack, needle)
	if literal {
		haystack, needle = text, old
	}
	if strings.Count(haystack, needle) > maxReplacements {
		return "", 0, fmt.Errorf("old_string matches more than %d times, which is the limit", maxReplacements)
	}
	starts := indexAll(haystack, needle)
	if len(starts) == 1 && !all {
		// "aa" stands in two places in "aaa".
		if i := strings.Index(haystack[starts[0]+1:], needle); i >= 0 {
			starts = append(starts, starts[0]+1+i)
		}
	}
	if len(starts) == 0 || len(starts) > 1 && !all {
		return "", 0, &mismatch{haystack, starts}
	}
	if grown := len(text) + len(starts)*(len(new)-len(old)); grown > maxEditBytes {
		return "", 0, fmt.Errorf("the result would be %s, over the limit of %s", size(int64(grown)), size(maxEditBytes))
	}
	if literal || len(haystack) == len(text) {
		if !literal && strings.Contains(old, "\r\n") {
			new = toLF(new)
		}
		return strings.ReplaceAll(text, needle, new), len(starts), nil
	}

	var b strings.Builder
	done, newline := 0, -1
	for _, s := range withCR(text, starts, len(needle)) {
		if newline < s.start {
			newline = len(text)
			if i := strings.IndexByte(text[s.start:], '\n'); i >= 0 {
				newline = s.start + i
			}
		}
		b.WriteString(text[done:s.start])
		b.WriteString(keepEnds(text[s.start:s.end], new, endAt(text, newline)))
		done = s.end
	}
	b.WriteString(text[done:])
	return b.String(), len(starts), nil
}

func indexAll(s, sub string) []int {
	var starts []int
	for at := 0; ; at += len(sub) {
		i := strings.Index(s[at:], sub)
		if i < 0 {
			return starts
		}
		at += i
		starts = append(starts, at)
	}
}

// withCR turns matches of length n in toLF(text) into spans of text.
func withCR(text string, starts []int, n int) []span {
	at, plain := 0, 0
	advance := func(to int) int {
		for ; plain < to; plain++ {
			if strings.HasPrefix(text[at:], "\r\n") {
				at++
			}
			at++
		}
		return at
	}
	spans := make([]span, len(starts))
	for i, s := range starts {
		spans[i].start = advance(s)
		spans[i].end = advance(s + n)
	}
	return spans
}

// endAt returns the line end whose LF is at i. The last line, which has none,
// takes the one before it.
func endAt(text string, i int) string {
	if i == len(text) {
		i = strings.LastIndexByte(text, '\n')
	}
	if i > 0 && text[i-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}

// keepEnds gives the lines of new the line ends of old. A line that stays keeps
// its own; any other takes that of the line in its place, or else fallback.
func keepEnds(old, new, fallback string) string {
	if !strings.Contains(new, "\n") {
		return new
	}
	oldLines, oldEnds := splitEnds(old)
	newLines, _ := splitEnds(new)
	ends := make([]string, len(newLines))
	if len(oldLines) == len(newLines) {
		copy(ends, oldEnds)
	} else {
		head, tail := 0, 0
		shared := min(len(oldLines), len(newLines))
		for ; head < shared && oldLines[head] == newLines[head]; head++ {
			ends[head] = oldEnds[head]
		}
		for ; head+tail < shared && oldLines[len(oldLines)-1-tail] == newLines[len(newLines)-1-tail]; tail++ {
			ends[len(ends)-1-tail] = oldEnds[len(oldEnds)-1-tail]
		}
		byLine := map[string][]string{}
		for i := head; i < len(oldLines)-tail; i++ {
			byLine[oldLines[i]] = append(byLine[oldLines[i]], oldEnds[i])
		}
		for i := head; i < len(newLines)-tail; i++ {
			if queue := byLine[newLines[i]]; len(queue) > 0 {
				ends[i], byLine[newLines[i]] = queue[0], queue[1:]
			} else if len(oldEnds) > 0 {
				ends[i] = oldEnds[min(i, len(oldEnds)-1)]
			}
		}
	}
	var b strings.Builder
	for i, line := range newLines {
		b.WriteString(line)
		if ends[i] == "" {
			ends[i] = fallback
		}
		b.WriteString(ends[i])
	}
	b.WriteString(new[strings.LastIndexByte(new, '\n')+1:])
	return b.String()
}

// splitEnds returns the finished lines of s and the end of each.
func splitEnds(s string) (lines, ends []string) {
	for line := range strings.Lines(s) {
		body, finished := strings.CutSuffix(line, "\n")
		if !finished {
			break
		}
		body = strings.TrimSuffix(body, "\r")
		lines, ends = append(lines, body), append(ends, line[len(body):])
	}
	return lines, ends
}
