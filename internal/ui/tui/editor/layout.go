package editor

import (
	"strings"

	"belay/internal/ui/tui/paint"
)

// A row is the bytes of the text that one line of the screen shows.
type row struct{ start, end int }

// layout wraps the text at spaces. It leaves the last cell of each row free for
// the cursor, and returns the index of the cursor's row.
func (e *Editor) layout(width int) (text string, rows []row, cursor int) {
	text, width = e.Text(), max(width-1, 2)
	start, used, word, usedAtWord := 0, 0, 0, 0
	for at := 0; at < len(text); {
		if text[at] == '\n' {
			rows = append(rows, row{start, at})
			at++
			start, used = at, 0
			continue
		}
		c := cluster(text[at:])
		cells := cellWidth(c)
		if used+cells > width && word > start {
			rows = append(rows, row{start, word})
			start, used = word, used-usedAtWord
		}
		if used+cells > width && at > start {
			rows = append(rows, row{start, at})
			start, used = at, 0
		}
		at, used = at+len(c), used+cells
		if c == " " {
			word, usedAtWord = at, used
		}
	}
	rows = append(rows, row{start, len(text)})
	for cursor+1 < len(rows) && rows[cursor+1].start <= len(e.before) {
		cursor++
	}
	return text, rows, cursor
}

func cellWidth(s string) int {
	if len(s) == 1 && ' ' <= s[0] && s[0] <= '~' {
		return 1
	}
	return paint.Width(paint.Safe(s))
}

// View returns at most height safe lines around the cursor, and the cursor's
// place among them.
func (e *Editor) View(width, height int) (lines []string, x, y int) {
	text, rows, cursor := e.layout(width)
	height = max(height, 1)
	top := max(min(cursor-height/2, len(rows)-height), 0)
	for _, r := range rows[top:min(top+height, len(rows))] {
		lines = append(lines, strings.TrimRight(paint.Safe(text[r.start:r.end]), " "))
	}
	return lines, cellWidth(text[rows[cursor].start:len(e.before)]), cursor - top
}

// MoveRow moves the cursor by rows of the screen, up if by is negative. It
// reports false if there is no such row.
func (e *Editor) MoveRow(by, width int) bool {
	text, rows, cursor := e.layout(width)
	if cursor+by < 0 || cursor+by >= len(rows) {
		return false
	}
	column, to := cellWidth(text[rows[cursor].start:len(e.before)]), rows[cursor+by]
	wraps := to.end < len(text) && text[to.end] != '\n'
	at := to.start
	for at < to.end {
		c := cluster(text[at:])
		if column -= cellWidth(c); column < 0 || wraps && at+len(c) == to.end {
			break
		}
		at += len(c)
	}
	e.move(at - len(e.before))
	return true
}
