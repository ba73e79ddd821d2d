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
	"belay/internal/ui/tui/paint"
)

const (
	liveBytes    = 4 << 10  // of output that is kept while it streams
	thoughtBytes = 64 << 10 // of reasoning, likewise
	keptCalls    = 50       // that can still be expanded
	diffLines    = 24       // of an edit, before it is expanded
	failedLines  = 5        // of a failure, likewise
	expandHint   = " (ctrl+o)"
)

// A call is a use of a tool: its ToolCall event, and later its ToolResult.
type call struct {
	event.Event
	started time.Time
	output  string // the end of its live output, or of its nested calls
	// announced is set once its heading is in the scrollback, above a nested call's.
	announced bool
	refused   bool // the person said no to it, or to a request that it made
}

func (f *feed) findCall(parent, id string) int {
	return slices.IndexFunc(f.running, func(c *call) bool { return c.Parent == parent && c.CallID == id })
}

func (f *feed) beginCall(e event.Event) {
	f.running = append(f.running, &call{Event: e, started: time.Now()})
}

func (f *feed) callOutput(e event.Event) {
	if i := f.findCall(e.Parent, e.CallID); i >= 0 {
		f.running[i].output = text.Tail(f.running[i].output+e.Text, liveBytes)
	} else if e.CallID == "" {
		f.shellOutput = text.Tail(f.shellOutput+e.Text, liveBytes)
	}
}

func (f *feed) answered(e event.Event) {
	if i := f.findCall(e.Parent, e.CallID); i >= 0 && !*e.Approved {
		f.running[i].refused = true
	}
}

func (f *feed) endCall(e event.Event) {
	c := &call{Event: e, started: time.Now()}
	if i := f.findCall(e.Parent, e.CallID); i >= 0 {
		c.started, c.refused = f.running[i].started, f.running[i].refused
		f.running = slices.Delete(f.running, i, i+1)
	}
	f.keep(c)

	// What a subagent or a cell only looks at passes through the frame. What it
	// runs, changes or is refused stays in the scrollback.
	if e.Parent != "" && e.Diff == "" && e.ExitCode == nil && e.Reason == "" {
		f.callOutput(event.Event{CallID: e.Parent, Text: e.Tool + " " + c.subject() + "\n"})
		return
	}
	if i := f.findCall("", e.Parent); i >= 0 && !f.running[i].announced {
		f.running[i].announced = true
		f.out.item(f.heading(f.running[i], paint.Blue.On("•"), ""))
	}
	if shown := e.Tool == "Todo" || e.Tool == "Ask" || e.Tool == "ExitPlan"; !shown || c.failed() {
		f.out.item(f.result(c)...)
	}
}

func (f *feed) keep(c *call) {
	f.finished = append(f.finished[max(len(f.finished)-keptCalls+1, 0):], c)
	f.expanded = 0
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
func (f *feed) heading(c *call, sign, outcome string) string {
	if c.Parent != "" {
		sign = paint.Grey.On("↳") + " " + sign
	}
	line := strings.TrimRight(sign+" "+paint.Bold.Line(c.Tool)+" "+paint.Plain.Line(c.subject()), " ")
	if outcome == "" {
		return paint.Clip(line, f.width)
	}
	line = paint.Clip(line, f.width-min(paint.Width(outcome)+3, f.width/3))
	return paint.Clip(line+paint.Grey.On(" · ")+outcome, f.width)
}

func (f *feed) result(c *call) []string {
	done, failed := paint.Green.On("✓"), paint.Red.On("✗")
	content := withoutExit(c.Text, c.ExitCode)
	switch {
	case c.failed() && f.interrupted:
		return []string{f.heading(c, paint.Amber.On("■"), paint.Amber.On("interrupted"))}
	case c.Reason == string(event.StageApproval):
		return []string{f.heading(c, failed, paint.Red.On("not approved"))}
	case c.refused && !c.failed():
		return []string{f.heading(c, failed, paint.Red.On("a request was not approved"))}
	case c.failed() && c.ExitCode != nil:
		outcome := fmt.Sprintf("exit %d", *c.ExitCode)
		if c.TimedOut {
			outcome = "timed out"
		}
		lines := []string{f.heading(c, failed, paint.Red.On(outcome))}
		var end []string
		for _, line := range lastLines(content, failedLines) {
			if strings.TrimSpace(line) != "" {
				end = append(end, paint.Wrap(paint.Grey.On(line), f.width-4)...)
			}
		}
		return append(lines, barred(last(end, 2*failedLines))...)
	case c.failed():
		outcome := "failed"
		if c.Reason != "" {
			outcome = "refused (" + strings.ReplaceAll(c.Reason, "_", " ") + ")"
		}
		why := elide(barred(paint.Grey.Lines(content, f.width-4)), failedLines, expandHint)
		return append([]string{f.heading(c, failed, paint.Red.Line(outcome))}, why...)
	case c.Diff != "":
		d := paint.NewDiff(c.Diff, f.width, false)
		lines := []string{f.heading(c, done, paint.Green.On(fmt.Sprint("+", d.Added))+" "+paint.Red.On(fmt.Sprint("-", d.Removed)))}
		if c.Diff == f.approved {
			return lines
		}
		return append(lines, elide(d.Lines, diffLines, expandHint)...)
	}
	outcome := ""
	switch n := strings.Count(content, "\n") + 1; {
	case content == "":
	case c.Tool == "Bash" && c.ExitCode == nil:
		outcome = "in the background"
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
	return []string{f.heading(c, done, paint.Grey.Line(outcome))}
}

func (f *feed) outputLines(output string, n int) []string {
	lines := lastLines(output, n)
	for i, line := range lines {
		lines[i] = paint.Clip(paint.Grey.On(line), f.width-4)
	}
	return barred(lines)
}

// expand prints the whole of a call. The scrollback cannot be changed, so it goes below.
func (f *feed) expand(c *call) {
	f.out.block(f.heading(c, paint.Blue.On("▾"), ""))
	if c.Diff != "" {
		f.out.more(paint.NewDiff(c.Diff, f.width, false).Lines...)
		return
	}
	var args struct{ Command, Code, Prompt string }
	_ = json.Unmarshal(c.Input, &args) // any other shape has none of these
	input := cmp.Or(args.Command, args.Code, args.Prompt)
	if c.Source == "mcp" || c.Source == "toolbox" {
		input = indentJSON(string(c.Input))
	}
	if input != c.subject() || paint.Width(c.Tool+input)+3 > f.width {
		f.out.more(f.quoted(input, paint.Teal)...)
	}
	f.out.more(f.output(cmp.Or(c.Text, "(no output)"))...)
}

// expandLatest shows the latest call, and on each further press the one before.
// It reports whether there was one.
func (f *feed) expandLatest() bool {
	if f.expanded == len(f.finished) {
		return false
	}
	f.expanded++
	f.expand(f.finished[len(f.finished)-f.expanded])
	return true
}

func indentJSON(text string) string {
	var b bytes.Buffer
	if json.Indent(&b, []byte(text), "", "  ") != nil {
		return text
	}
	return b.String()
}
