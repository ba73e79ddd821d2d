package headless

import (
	"cmp"
	"fmt"
	"strings"

	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/text"
)

// The styles of progress lines.
const (
	plain  = ""
	dim    = "2"
	red    = "31"
	yellow = "33"
)

// maxLine bounds a line of progress, in characters.
const maxLine = 240

func (p *Printer) progress(e event.Event) {
	switch e.Type {
	case event.Assistant:
		if e.Parent == "" {
			p.flush()
			p.said.WriteString(e.Text)
		}
	case event.ToolCall:
		p.flush()
		p.line(plain, "%s• %s", indent(e), brief(e.Tool+" "+e.Summary))
	case event.ToolResult:
		switch {
		case e.Reason != "":
			p.line(red, "%s  refused: %s", indent(e), strings.TrimPrefix(brief(e.Text), "Refused: "))
		case !*e.Success:
			p.Output(e)
		}
	case event.Todos:
		for line := range strings.Lines(event.Checklist(e.Tasks)) {
			p.line(dim, "  %s", brief(line))
		}
	case event.Context:
		if e.Source == "compaction" {
			p.line(dim, "belay: %s", e.Text)
		}
	}
}

// Output shows the last lines of a call's result.
func (p *Printer) Output(e event.Event) {
	lines := strings.Split(strings.TrimRight(e.Text, "\n"), "\n")
	for _, line := range lines[max(0, len(lines)-4):] {
		p.line(dim, "%s  %s", indent(e), text.SafeLine(fmt.Sprintf("%.400s", line)))
	}
}

func indent(e event.Event) string {
	if e.Parent != "" {
		return "  "
	}
	return ""
}

// flush shows what the model said on the way, which is not its result.
func (p *Printer) flush() {
	if content := strings.TrimSpace(p.said.String()); content != "" {
		p.line(plain, "%s", text.Safe(content))
	}
	p.said.Reset()
}

// changes says what undo takes back, and what it cannot: a turn that changed no
// file may still have acted elsewhere.
func (p *Printer) changes(c *event.Changes) {
	if c == nil {
		return
	}
	names := text.Fold(c.Files, c.Output)
	if more := len(names) - 5; more > 0 {
		names = append(names[:5], fmt.Sprintf("%d more", more))
	}
	if c.Git {
		names = append(names, "git's state")
	}
	if len(names) > 0 {
		p.line(dim, "belay: changed %s; %s takes that back", text.SafeLine(strings.Join(names, ", ")), cmp.Or(p.Undo, "'belay undo'"))
	}
	for _, caveat := range c.Caveats {
		p.line(dim, "belay: %s", text.SafeLine(caveat))
	}
}

func (p *Printer) cost(r event.Report) {
	switch {
	case r.CostUSD == nil || *r.CostUSD == 0:
	case r.SessionCostUSD != nil && llm.Dollars(*r.SessionCostUSD) != llm.Dollars(*r.CostUSD):
		p.line(dim, "belay: cost %s; the session so far, %s", llm.Dollars(*r.CostUSD), llm.Dollars(*r.SessionCostUSD))
	default:
		p.line(dim, "belay: cost %s", llm.Dollars(*r.CostUSD))
	}
}

func (p *Printer) line(style, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if p.Color && style != plain {
		text = "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	_ = p.write(p.Stderr, text) // there is nowhere else to say so
}

// brief puts text on one safe line of bounded length.
func brief(s string) string {
	s = strings.TrimSpace(s)
	if short := fmt.Sprintf("%.*s", maxLine, s); len(short) < len(s) {
		s = short + "…"
	}
	return text.SafeLine(strings.ReplaceAll(s, "\n", " "))
}
