package tui

import (
	"strings"

	"belay/internal/ui/slash"
	"belay/internal/ui/tui/paint"
)

// A screen lays text out for the terminal's size, and prints it into the scrollback.
type screen struct {
	out              scrollback
	width, height    int // zero until the terminal's size is known
	queries, answers int // requests for the cursor's position, and the terminal's replies
}

// marked lays out untrusted text behind a one-cell sign.
func (s *screen) marked(sign string, style paint.Style, text string) []string {
	return paint.Hang(sign+" ", "  ", style.Lines(text, s.width-2))
}

func (s *screen) note(text string) { s.out.item(s.marked(paint.Grey.On("·"), paint.Grey, text)...) }

func (s *screen) warn(text string) { s.out.item(s.marked(paint.Amber.On("!"), paint.Amber, text)...) }

func (s *screen) fail(err error) {
	s.out.block(s.marked(paint.Red.On("✗"), paint.Red, err.Error())...)
}

func (s *screen) announce(text string) {
	s.out.block(s.marked(paint.Purple.On("★"), paint.Purple, text)...)
}

// echo prints what the person sent.
func (s *screen) echo(text string) {
	s.out.block(elide(s.marked(promptSign(), paint.Bold, text), 40, "")...)
}

func promptSign() string { return paint.Bold.And(paint.Blue).On("›") }

// query asks the terminal for its cursor's position, after the lines now queued.
// The answer comes behind every key that was typed before the terminal drew
// them, however slow the link is. A terminal need not answer at all.
func (s *screen) query() {
	if !s.out.query {
		s.out.query = true
		s.queries++
	}
}

// quoted lays out all of an untrusted text behind a bar, character for character.
func (s *screen) quoted(text string, style paint.Style) []string {
	var lines []string
	for line := range strings.Lines(paint.Safe(strings.TrimRight(text, "\n"))) {
		lines = append(lines, paint.Fold(style.On(strings.TrimSuffix(line, "\n")), s.width-4)...)
	}
	return barred(lines)
}

// output lays out an untrusted text behind a bar, broken between words.
func (s *screen) output(text string) []string {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	return barred(paint.Plain.Lines(text, s.width-4))
}

// table lays out untrusted names, each with its text beside it.
func (s *screen) table(rows []slash.Row) []string {
	column := 0
	for _, row := range rows {
		column = max(column, min(paint.Width(row.Name), s.width/3)+2)
	}
	var lines []string
	for _, row := range rows {
		name := paint.Pad(paint.Blue.Line(row.Name)+"  ", column)
		if paint.Width(name) > s.width/2 { // it leaves its value too little room
			lines = append(lines, paint.Wrap(paint.Blue.Line(row.Name), s.width-2)...)
			name = strings.Repeat(" ", column)
		}
		lines = append(lines, paint.Hang(name, strings.Repeat(" ", column), paint.Plain.Lines(row.Value, s.width-2-paint.Width(name)))...)
	}
	return paint.Indent("  ", lines)
}
