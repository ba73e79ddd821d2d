package tui

import (
	"slices"

	"belay/internal/event"
	"belay/internal/text"
	"belay/internal/tui/paint"
)

// show takes one event. Of a subagent, only the calls and warnings are shown.
func (m *model) show(e event.Event) {
	switch e.Type {
	case event.ToolCall:
		m.beginCall(e)
	case event.ToolOutput:
		m.callOutput(e)
	case event.ToolResult:
		m.endCall(e)
	case event.Notice:
		m.note(e.Text)
	case event.Warning:
		m.warn(e.Text)
	}
	if e.Parent != "" {
		return
	}
	switch e.Type {
	case event.TextDelta:
		m.thought = ""
		m.printReply(m.reply.Write(e.Text, m.width))
	case event.Reasoning:
		m.thought = text.Tail(m.thought+e.Text, liveBytes)
	case event.Assistant:
		m.endReply()
	case event.Retry:
		if m.replying {
			e.Text = "The reply above was cut off, and is void: " + e.Text
		}
		m.reply.Flush(m.width)
		m.replying, m.thought = false, ""
		m.warn(e.Text)
	case event.Todos:
		m.todos = e.Tasks
	case event.Context:
		m.showContext(e)
	}
}

func (m *model) showContext(e event.Event) {
	switch e.Source {
	case "compaction":
		m.note("Compacted the conversation.")
	case "steer":
		m.echo(e.Text)
		m.steers = m.steers[min(len(m.steers), 1):]
	}
}

func (m *model) printReply(lines []string) {
	if m.replying {
		m.out.more(lines...)
	} else {
		m.out.block(lines...)
	}
	m.replying = m.replying || len(lines) > 0
}

func (m *model) endReply() {
	m.printReply(m.reply.Flush(m.width))
	m.replying, m.thought = false, ""
}

// settle clears the frame of whatever the work left unfinished.
func (m *model) settle() {
	m.endReply()
	m.running = nil
}

// todoLines shows at most n items of the task list, around the first that is not done.
func (m *model) todoLines(n int) []string {
	current := slices.IndexFunc(m.todos, func(t event.Todo) bool { return t.Status != "completed" })
	if current < 0 {
		current = len(m.todos)
	}
	top := max(min(current-1, len(m.todos)-n), 0)
	var lines []string
	for _, t := range m.todos[top:min(top+n, len(m.todos))] {
		line := "[ ] " + paint.Plain.Line(t.Content)
		switch t.Status {
		case "completed":
			line = paint.Grey.Line("[x] " + t.Content)
		case "in_progress":
			line = paint.Bold.Line("[>] " + t.Content)
		}
		lines = append(lines, paint.Clip("  "+line, m.width))
	}
	if more := len(m.todos) - top - n; more > 0 {
		lines = append(lines, paint.Grey.On("  … "+text.Count(more, "more item")))
	}
	return lines
}
