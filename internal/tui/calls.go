package tui

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"belay/internal/event"
	"belay/internal/text"
	"belay/internal/tui/paint"
)

const (
	liveBytes   = 4 << 10 // of output that is kept while it streams
	keptCalls   = 50      // that can still be expanded
	diffLines   = 24      // of an edit, before it is expanded
	failedLines = 5       // of a failure, likewise
	expandHint  = " (ctrl+o)"
)

// A call is a use of a tool: its ToolCall event, and later its ToolResult.
type call struct {
	event.Event
	started time.Time
	output  string // the end of its live output, or of its nested calls
	// announced is set once its heading is in the scrollback, above a nested call's.
	announced bool
}

func (m *model) findCall(parent, id string) int {
	return slices.IndexFunc(m.running, func(c *call) bool { return c.Parent == parent && c.CallID == id })
}

func (m *model) beginCall(e event.Event) {
	m.running = append(m.running, &call{Event: e, started: time.Now()})
}

func (m *model) callOutput(e event.Event) {
	if i := m.findCall(e.Parent, e.CallID); i >= 0 {
		m.running[i].output = text.Tail(m.running[i].output+e.Text, liveBytes)
	} else if m.work != nil && !m.work.isTurn {
		m.work.output = text.Tail(m.work.output+e.Text, liveBytes)
	}
}

func (m *model) endCall(e event.Event) {
	c := &call{Event: e, started: time.Now()}
	if i := m.findCall(e.Parent, e.CallID); i >= 0 {
		c.started = m.running[i].started
		m.running = slices.Delete(m.running, i, i+1)
	}
	m.keep(c)

	// What a subagent or a cell only looks at passes through the frame. What it
	// runs, changes or is refused stays in the scrollback.
	if e.Parent != "" && e.Diff == "" && e.ExitCode == nil && e.Reason == "" {
		m.callOutput(event.Event{CallID: e.Parent, Text: e.Tool + " " + c.subject() + "\n"})
		return
	}
	if i := m.findCall("", e.Parent); i >= 0 && !m.running[i].announced {
		m.running[i].announced = true
		m.out.item(m.heading(m.running[i], paint.Blue.On("•"), ""))
	}
	if shown := e.Tool == "Todo" || e.Tool == "Ask" || e.Tool == "ExitPlan"; !shown || c.failed() {
		m.out.item(m.result(c)...)
	}
}

func (m *model) keep(c *call) {
	m.finished = append(m.finished[max(len(m.finished)-keptCalls+1, 0):], c)
	m.expanded = 0
}

func (c *call) failed() bool { return c.Success != nil && !*c.Success }

// subject is the call's summary on one line.
func (c *call) subject() string { return text.FirstLine(c.Summary) }

// withoutExit takes out of a result the notes to the model on how a command ended.
func withoutExit(text string, exit *int) string {
	if exit != nil {
		text = strings.NewReplacer("[no output]", "", fmt.Sprintf("[exit code %d]", *exit), "").Replace(text)
	}
	return strings.TrimRight(text, " \n")
}

// heading is the call's one line. The subject is cut to keep room for outcome.
func (m *model) heading(c *call, sign, outcome string) string {
	if c.Parent != "" {
		sign = paint.Grey.On("↳") + " " + sign
	}
	line := strings.TrimRight(sign+" "+paint.Bold.Line(c.Tool)+" "+paint.Plain.Line(c.subject()), " ")
	if outcome == "" {
		return paint.Clip(line, m.width)
	}
	line = paint.Clip(line, m.width-min(paint.Width(outcome)+3, m.width/3))
	return paint.Clip(line+paint.Grey.On(" · ")+outcome, m.width)
}

func (m *model) result(c *call) []string {
	done, failed := paint.Green.On("✓"), paint.Red.On("✗")
	content := withoutExit(c.Text, c.ExitCode)
	switch {
	case c.failed() && m.work != nil && m.work.stopping:
		return []string{m.heading(c, paint.Amber.On("■"), paint.Amber.On("interrupted"))}
	case c.Reason == string(event.StageApproval):
		return []string{m.heading(c, failed, paint.Red.On("not approved"))}
	case c.failed() && c.ExitCode != nil:
		lines := []string{m.heading(c, failed, paint.Red.On(fmt.Sprintf("exit %d", *c.ExitCode)))}
		var end []string
		for _, line := range lastLines(content, failedLines) {
			if strings.TrimSpace(line) != "" {
				end = append(end, paint.Wrap(paint.Grey.On(line), m.width-4)...)
			}
		}
		return append(lines, barred(last(end, 2*failedLines))...)
	case c.failed():
		outcome := "failed"
		if c.Reason != "" {
			outcome = "refused (" + strings.ReplaceAll(c.Reason, "_", " ") + ")"
		}
		why := elide(barred(paint.Grey.Lines(content, m.width-4)), failedLines, expandHint)
		return append([]string{m.heading(c, failed, paint.Red.Line(outcome))}, why...)
	case c.Diff != "":
		d := paint.NewDiff(c.Diff, m.width, false)
		lines := []string{m.heading(c, done, paint.Green.On(fmt.Sprint("+", d.Added))+" "+paint.Red.On(fmt.Sprint("-", d.Removed)))}
		if c.Diff == m.approved {
			return lines
		}
		return append(lines, elide(d.Lines, diffLines, expandHint)...)
	}
	outcome := ""
	switch n := strings.Count(content, "\n") + 1; {
	case content == "":
	case n > 1 && c.ExitCode != nil:
		outcome = "… " + strings.Join(strings.Fields(content[strings.LastIndexByte(content, '\n'):]), " ")
	case n > 1 || c.Tool == "Read":
		outcome = text.Count(n, "line")
	default:
		outcome = strings.Join(strings.Fields(content), " ")
	}
	if took := time.Since(c.started); took >= 2*time.Second && c.ExitCode != nil {
		outcome = strings.TrimSuffix(took.Round(time.Second).String()+" · "+outcome, " · ")
	}
	return []string{m.heading(c, done, paint.Grey.Line(outcome))}
}

func (m *model) outputLines(output string, n int) []string {
	lines := lastLines(output, n)
	for i, line := range lines {
		lines[i] = paint.Clip(paint.Grey.On(line), m.width-4)
	}
	return barred(lines)
}

// expand prints the whole of a call. The scrollback cannot be changed, so it goes below.
func (m *model) expand(c *call) {
	m.out.block(m.heading(c, paint.Blue.On("▾"), ""))
	if c.Diff != "" {
		m.out.more(paint.NewDiff(c.Diff, m.width, false).Lines...)
		return
	}
	var args struct{ Command, Code, Prompt string }
	_ = json.Unmarshal(c.Input, &args) // any other shape has none of these
	input := cmp.Or(args.Command, args.Code, args.Prompt)
	if c.Source == "mcp" || c.Source == "toolbox" {
		input = indentJSON(string(c.Input))
	}
	if input != c.subject() || paint.Width(c.Tool+input)+3 > m.width {
		m.out.more(m.quoted(input, paint.Teal)...)
	}
	m.out.more(m.quoted(cmp.Or(c.Text, "(no output)"), paint.Plain)...)
}

// expandLatest shows the latest call, and on each further press the one before.
func (m *model) expandLatest() {
	if m.expanded == len(m.finished) {
		m.hint = "There is no earlier tool call to expand."
		return
	}
	m.expanded++
	m.expand(m.finished[len(m.finished)-m.expanded])
}

func indentJSON(text string) string {
	var b bytes.Buffer
	if json.Indent(&b, []byte(text), "", "  ") != nil {
		return text
	}
	return b.String()
}
