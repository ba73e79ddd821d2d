package tui

import (
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/event"
	"belay/internal/text"
	"belay/internal/ui/tui/markdown"
	"belay/internal/ui/tui/paint"
)

// A feed turns the session's events into lines. It holds what is still in progress,
// which each frame draws, and the latest calls.
type feed struct {
	*screen
	reply       markdown.Stream
	replying    bool // some of the reply has been printed
	thought     string
	running     []*call
	finished    []*call // the latest, to expand
	expanded    int     // how many of them Ctrl-O has shown
	approved    string  // the diff that the person has just seen
	todos       []event.Todo
	shellOutput string // the end of a !command's live output
	interrupted bool   // the person has stopped the current work
}

// show takes one event. Of a subagent, only the calls and warnings are shown.
func (f *feed) show(e event.Event) {
	switch e.Type {
	case event.ToolCall:
		f.beginCall(e)
	case event.ToolOutput:
		f.callOutput(e)
	case event.ApprovalResolved:
		f.answered(e)
	case event.ToolResult:
		f.endCall(e)
	case event.Notice:
		f.note(e.Text)
	case event.Warning:
		f.warn(e.Text)
	}
	if e.Parent != "" {
		return
	}
	switch e.Type {
	case event.TextDelta:
		f.foldThought()
		f.printReply(f.reply.Write(e.Text, f.width))
	case event.Reasoning:
		f.thought = text.Tail(f.thought+e.Text, thoughtBytes)
	case event.Assistant:
		f.endReply()
	case event.Retry:
		if f.replying {
			e.Text = "The reply above was cut off, and is void: " + e.Text
		}
		f.reply.Flush(f.width)
		f.replying, f.thought = false, ""
		f.warn(e.Text)
	case event.Todos:
		f.todos = e.Tasks
	case event.Context:
		f.showContext(e)
	}
}

func (f *feed) showContext(e event.Event) {
	switch e.Source {
	case "compaction":
		f.note("Compacted the conversation.")
	case "instructions":
		if e.Name == "nested" {
			f.note("Following " + filepath.Join(filepath.Base(filepath.Dir(e.Path)), filepath.Base(e.Path)) + ".")
		}
	case "steer":
		f.echo(e.Text)
	}
}

func (f *feed) printReply(lines []string) {
	if f.replying {
		f.out.more(lines...)
	} else {
		f.out.block(lines...)
	}
	f.replying = f.replying || len(lines) > 0
}

func (f *feed) endReply() {
	f.printReply(f.reply.Flush(f.width))
	f.replying = false
	f.foldThought()
}

// foldThought leaves one line of the model's reasoning in the scrollback. Ctrl-O shows the rest.
func (f *feed) foldThought() {
	thought := strings.TrimSpace(f.thought)
	f.thought = ""
	if thought == "" {
		return
	}
	f.keep(&call{Event: event.Event{Tool: "Thought", Text: thought}})
	start := strings.Join(strings.Fields(strings.ReplaceAll(text.Head(thought, 400), "**", "")), " ")
	f.out.item(paint.Clip(paint.Grey.And(paint.Italic).Line("∴ Thought: "+start), f.width-len(expandHint)) + paint.Grey.On(expandHint))
}

// settle clears the frame of whatever the work left unfinished.
func (f *feed) settle() {
	f.endReply()
	f.running, f.shellOutput = nil, ""
}

// todoLines shows at most n items of the task list, around the first that is not done.
func (f *feed) todoLines(n int) []string {
	current := slices.IndexFunc(f.todos, func(t event.Todo) bool { return t.Status != "completed" })
	if current < 0 {
		current = len(f.todos)
	}
	top := max(min(current-1, len(f.todos)-n), 0)
	var lines []string
	for _, t := range f.todos[top:min(top+n, len(f.todos))] {
		line := "[ ] " + paint.Plain.Line(t.Content)
		switch t.Status {
		case "completed":
			line = paint.Grey.Line("[x] " + t.Content)
		case "in_progress":
			line = paint.Bold.Line("[>] " + t.Content)
		}
		lines = append(lines, paint.Clip("  "+line, f.width))
	}
	if more := len(f.todos) - top - n; more > 0 {
		lines = append(lines, paint.Grey.On("  … "+text.Count(more, "more item")))
	}
	return lines
}
