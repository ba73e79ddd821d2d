package markdown

import (
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"

	"belay/internal/ui/tui/paint"
)

const (
	maxColumns = 32
	columnGap  = 2
	// Columns narrower than this are unreadable, so the table becomes a list.
	minColumn = 8
)

// table lays out a paragraph that is a pipe table. goldmark's extension for
// tables is not used, because its package compiles patterns at every start.
func (r renderer) table(source []string, width int) ([]string, bool) {
	if len(source) < 2 || !isDelimiterRow(source[1]) {
		return nil, false
	}
	aligns := splitRow(source[1])
	if len(aligns) > maxColumns || len(splitRow(source[0])) != len(aligns) {
		return nil, false
	}
	widths := make([]int, len(aligns))
	var rows [][]string
	style := paint.Bold
	for _, line := range slices.Delete(source, 1, 2) {
		row := make([]string, len(aligns))
		for i, cell := range splitRow(line) {
			i = min(i, len(row)-1) // a stray pipe loses no text
			if row[i] != "" {
				row[i] += " | "
			}
			row[i] += r.cell(cell, style)
			widths[i] = max(widths[i], paint.Width(row[i]))
		}
		rows, style = append(rows, row), paint.Plain
	}
	if !shrink(widths, width-columnGap*(len(widths)-1)) {
		return records(rows, width), true
	}

	rule := make([]string, len(widths))
	for i, w := range widths {
		rule[i] = paint.Grey.On(strings.Repeat("─", w))
	}
	var lines []string
	for _, row := range slices.Insert(rows, 1, rule) {
		lines = append(lines, tableRow(row, widths, aligns)...)
	}
	return lines, true
}

func isDelimiterRow(line string) bool {
	return strings.Contains(line, "|") && strings.Contains(line, "-") && strings.Trim(line, "|-: \n") == ""
}

func splitRow(line string) []string {
	const escapedPipe = "\x00" // safe text holds none
	line = strings.ReplaceAll(strings.TrimSpace(line), `\|`, escapedPipe)
	cells := strings.Split(strings.TrimSuffix(strings.TrimPrefix(line, "|"), "|"), "|")
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(strings.ReplaceAll(cell, escapedPipe, "|"))
	}
	return cells
}

func (r renderer) cell(source string, style paint.Style) string {
	if doc, ok := r.parse(source); ok && ast.IsParagraph(doc.FirstChild()) {
		return r.inline(doc.FirstChild(), style)
	}
	return style.On(source)
}

// shrink narrows the widest columns until all fit in room, if they can.
func shrink(widths []int, room int) bool {
	for limit := min(slices.Max(widths), room); limit >= 0; limit-- {
		total := 0
		for i := range widths {
			widths[i] = min(widths[i], max(limit, minColumn))
			total += widths[i]
		}
		if total <= room {
			return true
		}
	}
	return false
}

func tableRow(row []string, widths []int, aligns []string) []string {
	cells := make([][]string, len(row))
	height := 0
	for i, cell := range row {
		cells[i] = paint.Wrap(cell, widths[i])
		height = max(height, len(cells[i]))
	}
	lines := make([]string, height)
	for y := range lines {
		for i, cell := range cells {
			part := ""
			if y < len(cell) {
				part = cell[y]
			}
			if strings.HasSuffix(aligns[i], ":") && !strings.HasPrefix(aligns[i], ":") {
				part = paint.Pad("", widths[i]-paint.Width(part)) + part
			}
			lines[y] += paint.Pad(part, widths[i]+columnGap)
		}
		lines[y] = strings.TrimRight(lines[y], " ")
	}
	return lines
}

// records shows each row as "heading: value" lines.
func records(rows [][]string, width int) []string {
	if len(rows) == 1 {
		return paint.Wrap(strings.Join(rows[0], " | "), width)
	}
	var lines []string
	for _, row := range rows[1:] {
		lines = append(lines, "")
		for i, cell := range row {
			lines = append(lines, paint.Hang("", "  ", paint.Wrap(rows[0][i]+": "+cell, width-2))...)
		}
	}
	return lines[1:]
}
