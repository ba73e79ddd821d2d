package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"belay/internal/llm"
	"belay/internal/text"
	"belay/internal/ui/report"
	"belay/internal/ui/tui/editor"
	"belay/internal/ui/tui/paint"
)

// Work that ends sooner than this is never drawn, so that the frame does not flicker.
const settleTime = 150 * time.Millisecond

// A frame is the lines below the scrollback, and the cursor if there is one.
type frame struct {
	lines  []string
	cursor *tea.Cursor
}

func (f *frame) add(lines ...string) { f.lines = append(f.lines, lines...) }

// section adds lines, if there are any, after an empty one.
func (f *frame) section(lines ...string) {
	if len(lines) > 0 {
		f.add("")
		f.add(lines...)
	}
}

// field adds a text field that has the cursor.
func (f *frame) field(sign string, e *editor.Editor, placeholder string, width, height int) {
	indent := paint.Width(sign) + 1
	lines, x, y := e.View(width-indent, height)
	if e.Empty() {
		lines[0] = paint.Grey.On(placeholder)
	}
	f.cursor = tea.NewCursor(x+indent, len(f.lines)+y)
	f.add(paint.Hang(sign+" ", strings.Repeat(" ", indent), lines)...)
}

// View implements tea.Model. No line is padded to the margin: a terminal that
// is made narrower would wrap it, and leave a copy of the frame behind.
func (m *model) View() tea.View {
	if m.width == 0 || m.leaving {
		return tea.View{}
	}
	var f frame
	m.drawReply(&f)
	if m.form != nil {
		m.form.draw(&f, m)
	} else {
		m.drawWork(&f)
		m.drawInput(&f)
	}
	// The renderer does not scroll to make room for empty rows at the end, and
	// then prints over the rows above as if it had.
	for n := len(f.lines); n > 1 && f.lines[n-1] == ""; n-- {
		f.lines = f.lines[:n-1]
	}
	// The frame stays off the top row: tmux copies a screen that is erased from
	// there into the scrollback.
	height := max(m.height-1, 1)
	cut := max(len(f.lines)-height, 0)
	if f.cursor != nil {
		cut = min(cut, f.cursor.Y)
		f.cursor.Y -= cut
	}
	lines := f.lines[cut:min(cut+height, len(f.lines))]
	for i, line := range lines {
		lines[i] = paint.Clip(line, m.width)
	}
	return tea.View{Content: strings.Join(lines, "\n"), Cursor: f.cursor, ReportFocus: true}
}

func (m *model) drawReply(f *frame) {
	if lines := m.feed.reply.Pending(m.width); m.feed.replying {
		f.add(lines...)
	} else {
		f.section(lines...)
	}
}

func (m *model) drawWork(f *frame) {
	w := m.work
	if w == nil || !w.isTurn && time.Since(w.started) < settleTime {
		return
	}
	f.add(m.feed.outputLines(m.feed.shellOutput, m.height/3)...)
	var calls []string
	for _, c := range m.feed.running {
		if time.Since(c.started) >= settleTime {
			calls = append(calls, m.feed.heading(c, paint.Blue.On("•"), ""))
			calls = append(calls, m.feed.outputLines(c.output, max(m.height/4/len(m.feed.running), 1))...)
		}
	}
	if m.out.inList {
		f.add(calls...)
	} else {
		f.section(calls...)
	}

	const spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
	took := time.Since(w.started)
	label := w.label
	if w.stopping {
		label = "Stopping"
	} else if m.feed.thought != "" {
		label = "Thinking"
	}
	spokes := []rune(spinner)
	parts := []string{
		paint.Blue.On(string(spokes[int(took/spinnerStep)%len(spokes)])) + " " + label,
		paint.Grey.On(took.Truncate(time.Second).String()), paint.Grey.On("esc interrupts"),
	}
	if slices.ContainsFunc(m.feed.running, func(c *call) bool { return c.Tool == "Bash" && time.Since(c.started) > 3*time.Second }) {
		parts = append(parts, paint.Grey.On("ctrl+b backgrounds"))
	}
	f.section(paint.Hang("", "  ", flow(m.width-2, paint.Grey.On(" · "), parts...))...)
	if m.feed.thought != "" {
		f.add(paint.Indent("  ", last(paint.Grey.And(paint.Italic).Lines(text.Tail(m.feed.thought, liveBytes), m.width-2), 2))...)
	}
	f.add(m.feed.todoLines(max(m.height/4, 2))...)
	for _, content := range last(slices.Concat(m.steers, m.queue), 3) {
		f.add(paint.Grey.Line("  ↳ next: " + text.FirstLine(content)))
	}
}

func (m *model) drawInput(f *frame) {
	f.add("")
	if m.opts.Banner != nil {
		if banner := m.opts.Banner(); banner != "" {
			f.add(paint.Purple.Line(banner))
		}
	}
	if m.draft.search != nil {
		m.draft.search.draw(f, m)
		return
	}
	placeholder := "Say what to do, or / for commands"
	if m.work != nil && m.work.isTurn {
		placeholder = "Type to steer"
	}
	f.field(promptSign(), &m.draft.input, placeholder, m.width, m.height/2)
	m.drawHeld(f)
	f.add("")
	switch {
	case len(m.draft.menu.items) > 0:
		f.add(m.draft.menu.lines(min(6, m.height/3))...)
	case m.hint != "":
		f.add("  " + paint.Amber.Line(m.hint))
	case m.session != nil:
		f.add(m.statusLines()...)
	default:
		f.add(paint.Grey.On("  …"))
	}
}

// statusLines wrap rather than lose a field: each may matter for safety.
func (m *model) statusLines() []string {
	info := m.info
	mode, policy, used := paint.Grey.On("build"), paint.Grey, paint.Grey
	if info.Plan {
		mode = paint.Bold.And(paint.Purple).On("plan")
	}
	if info.Auto {
		mode += paint.Amber.On(" auto")
	}
	if info.Policy == "danger-full-access" {
		policy = paint.Bold.And(paint.Red)
	}
	window := max(info.ContextWindow, 1)
	percent := (100*info.ContextUsed + window - 1) / window // 0% only when empty
	if percent >= 75 {
		used = paint.Amber
	}
	spent := fmt.Sprintf("tokens ↑%s ↓%s", report.Tokens(info.Usage.InputTokens), report.Tokens(info.Usage.OutputTokens))
	if info.CostUSD != nil {
		spent += " · " + llm.Dollars(*info.CostUSD)
	}
	fields := []string{
		paint.Grey.Line(strings.TrimSpace(info.Model + " " + info.Effort)), mode, policy.Line(info.Policy),
		used.On(fmt.Sprintf("context %d%%", percent)), paint.Grey.On(spent),
	}
	if m.jobs > 0 {
		fields = append(fields, paint.Blue.On(text.Count(m.jobs, "job")+" running"))
	}
	lines := flow(m.width-2, paint.Grey.On(" · "), fields...)
	var warnings []string
	for _, w := range info.Warnings {
		warnings = append(warnings, paint.Amber.Line("! "+w))
	}
	return paint.Indent("  ", append(lines, flow(m.width-2, "  ", warnings...)...))
}

// flow joins parts into as few lines as fit width.
func flow(width int, separator string, parts ...string) []string {
	var lines []string
	for _, part := range parts {
		if n := len(lines) - 1; n >= 0 && paint.Width(lines[n]+separator+part) <= width {
			lines[n] += separator + part
		} else {
			lines = append(lines, paint.Wrap(part, width)...)
		}
	}
	return lines
}
