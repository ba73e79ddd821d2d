package tui

import (
	"strings"

	"belay/internal/text"
	"belay/internal/ui/tui/paint"
)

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

func barred(lines []string) []string { return paint.Indent("  "+paint.Grey.On("│")+" ", lines) }
