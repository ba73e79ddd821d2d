package tui

import (
	"fmt"
	"strings"

	"belay/internal/text"
	"belay/internal/tui/paint"
)

// amount gives a number of tokens in a few characters.
func amount(n int) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 100_000:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	case n < 1_000_000:
		return fmt.Sprintf("%dk", n/1000)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}

func last(lines []string, n int) []string { return lines[max(len(lines)-max(n, 0), 0):] }

// lastLines gives the end of a command's output as a terminal would leave it:
// of a line that a progress bar has rewritten, only the last state.
func lastLines(output string, n int) []string {
	output = strings.TrimRight(text.Tail(output, liveBytes), " \r\n")
	if output == "" {
		return nil
	}
	lines := last(strings.Split(output, "\n"), n)
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lines[i] = paint.Safe(line[strings.LastIndexByte(line, '\r')+1:])
	}
	return lines
}

// elide keeps about n of lines, and says how many more there are.
func elide(lines []string, n int, how string) []string {
	if len(lines) <= n+1 {
		return lines
	}
	return append(lines[:n], paint.Grey.On("  … "+text.Count(len(lines)-n, "more line")+how))
}

// quoted lays out all of an untrusted text behind a bar, character for character.
func (m *model) quoted(text string, style paint.Style) []string {
	var lines []string
	for line := range strings.Lines(paint.Safe(strings.TrimRight(text, "\n"))) {
		lines = append(lines, paint.Fold(style.On(strings.TrimSuffix(line, "\n")), m.width-4)...)
	}
	return barred(lines)
}

func barred(lines []string) []string { return paint.Indent("  "+paint.Grey.On("│")+" ", lines) }

// table lays out untrusted names, each with its text beside it.
func (m *model) table(rows []item) []string {
	column := 0
	for _, row := range rows {
		column = max(column, min(paint.Width(row.text), m.width/3)+2)
	}
	var lines []string
	for _, row := range rows {
		name := paint.Pad(paint.Blue.Line(row.text)+"  ", column)
		lines = append(lines, paint.Hang(name, strings.Repeat(" ", column), paint.Plain.Lines(row.about, m.width-2-paint.Width(name)))...)
	}
	return paint.Indent("  ", lines)
}
