package acp

import (
	"cmp"
	"encoding/json"
	"strings"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"belay/internal/event"
	"belay/internal/llm"
	"belay/internal/text"
)

const (
	// Each update of a call replaces its content, so live output is a tail, sent now and then.
	liveBytes = 8 << 10
	liveEvery = 250 * time.Millisecond
	maxAsides = 50
)

// A feed turns a session's events into updates.
type feed struct {
	*thread
	dir string

	mu      sync.Mutex
	working bool
	asides  []string // said while no prompt ran, for the next one
	midText bool     // the last update was a piece of the agent's message
	calls   map[string]*call
}

// A call is a tool call that has not ended.
type call struct {
	event.Event
	output string
	sent   time.Time
}

func (f *feed) setWorking(on bool) {
	f.mu.Lock()
	asides := f.asides
	f.working, f.asides, f.midText = on, nil, false
	f.mu.Unlock()
	for _, s := range asides {
		f.aside(s)
	}
}

// aside says something in belay's own voice.
func (f *feed) aside(s string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.working {
		if len(f.asides) < maxAsides {
			f.asides = append(f.asides, s)
		}
		return
	}
	s = "> belay: " + strings.ReplaceAll(text.Safe(strings.TrimSpace(s)), "\n", "\n> ") + "\n\n"
	if f.midText {
		s = "\n\n" + s
	}
	f.midText = false
	f.send(sdk.UpdateAgentMessageText(s))
}

// show is the session's sink.
func (f *feed) show(e event.Event) {
	switch {
	case e.Type == event.Warning, e.Type == event.Notice, e.Type == event.Retry:
		f.aside(e.Text)
	case e.Type == event.Context && e.Source == "compaction":
		f.aside("The conversation was summarised to free context.")
	default:
		f.mu.Lock()
		defer f.mu.Unlock()
		if update, ok := f.update(e); ok {
			f.midText = update.AgentMessageChunk != nil || f.midText && update.ToolCall == nil
			f.send(update)
		}
	}
}

func (f *feed) update(e event.Event) (_ sdk.SessionUpdate, ok bool) {
	id, own := sdk.ToolCallId(e.CallID), e.Parent == ""
	switch running := f.calls[e.CallID]; {
	case e.Type == event.TurnStart && e.Count == 1:
		return sdk.SessionUpdate{SessionInfoUpdate: &sdk.SessionSessionInfoUpdate{Title: sdk.PatchSet(title(e.Text))}}, true
	case e.Type == event.TextDelta && own:
		return sdk.UpdateAgentMessageText(e.Text), true
	case e.Type == event.Reasoning && own:
		return sdk.UpdateAgentThoughtText(e.Text), true
	case e.Type == event.Assistant && own, e.Type == event.AgentEnd:
		return f.usage(), true
	case e.Type == event.Todos:
		return plan(e.Tasks), true
	case e.Type == event.Command && e.Name == "mode" && e.Success != nil && *e.Success:
		return sdk.SessionUpdate{CurrentModeUpdate: &sdk.SessionCurrentModeUpdate{CurrentModeId: sdk.SessionModeId(e.Text)}}, true
	case e.Type == event.ToolCall:
		f.calls[e.CallID] = &call{Event: e}
		return startCall(e), true
	case e.Type == event.ApprovalResolved && *e.Approved:
		return sdk.UpdateToolCall(id, sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress)), true
	case e.Type == event.ToolOutput && running != nil:
		running.output = text.Tail(running.output+e.Text, liveBytes)
		if time.Since(running.sent) >= liveEvery {
			running.sent = time.Now()
			return sdk.UpdateToolCall(id, sdk.WithUpdateContent(verbatim(running.output))), true
		}
	case e.Type == event.ToolResult:
		delete(f.calls, e.CallID)
		return f.endCall(e), true
	}
	return sdk.SessionUpdate{}, false
}

func (f *feed) usage() sdk.SessionUpdate {
	info := f.session.Info()
	usage := &sdk.SessionUsageUpdate{Used: int64(info.ContextUsed), Size: int64(info.ContextWindow)}
	if info.CostUSD != nil {
		usage.Cost = &sdk.Cost{Amount: *info.CostUSD, Currency: "USD"}
	}
	return sdk.SessionUpdate{UsageUpdate: usage}
}

func plan(todos []event.Todo) sdk.SessionUpdate {
	entries := []sdk.PlanEntry{}
	for _, todo := range todos {
		entries = append(entries, sdk.PlanEntry{Content: todo.Content, Priority: sdk.PlanEntryPriorityMedium, Status: sdk.PlanEntryStatus(todo.Status)})
	}
	return sdk.UpdatePlan(entries...)
}

func kind(tool string) sdk.ToolKind {
	switch tool {
	case "Read", "Skill":
		return sdk.ToolKindRead
	case "Write", "Edit", "Patch":
		return sdk.ToolKindEdit
	case "Grep", "Glob", "Symbol":
		return sdk.ToolKindSearch
	case "Bash", "Job", "Python":
		return sdk.ToolKindExecute
	case "WebFetch":
		return sdk.ToolKindFetch
	case "Todo", "Task":
		return sdk.ToolKindThink
	case "ExitPlan":
		return sdk.ToolKindSwitchMode
	}
	return sdk.ToolKindOther
}

// heading names a call. Editors show the heading of a command as the command.
func heading(tool, summary string) string {
	if tool != "Bash" {
		summary = strings.TrimSpace(tool + " " + text.Shorten(summary, 200))
	}
	return text.Safe(cmp.Or(summary, tool))
}

func startCall(e event.Event) sdk.SessionUpdate {
	start := &sdk.SessionUpdateToolCall{
		ToolCallId: sdk.ToolCallId(e.CallID), Title: heading(e.Tool, e.Summary), Kind: kind(e.Tool), Status: sdk.ToolCallStatusInProgress,
	}
	if json.Valid(e.Input) {
		start.RawInput = e.Input
	}
	if strings.HasPrefix(e.Path, "/") {
		start.Locations = []sdk.ToolCallLocation{{Path: e.Path}}
	}
	return sdk.SessionUpdate{ToolCall: start}
}

func (f *feed) endCall(e event.Event) sdk.SessionUpdate {
	status := sdk.ToolCallStatusCompleted
	if !*e.Success {
		status = sdk.ToolCallStatusFailed
	}
	content := append(diffContent(e.Diff, f.dir, e), verbatim(e.Text)...)
	return sdk.UpdateToolCall(sdk.ToolCallId(e.CallID), sdk.WithUpdateStatus(status), sdk.WithUpdateContent(content))
}

// fenced keeps a client from reading s as Markdown.
func fenced(language, s string) string {
	fence := "```"
	for strings.Contains(s, fence) {
		fence += fence
	}
	return fence + language + "\n" + strings.TrimRight(text.Safe(s), "\n") + "\n" + fence + "\n"
}

func verbatim(s string) []sdk.ToolCallContent {
	if s == "" {
		return []sdk.ToolCallContent{}
	}
	return []sdk.ToolCallContent{sdk.ToolContent(sdk.TextBlock(fenced("", s)))}
}

// replay sends a stored conversation as the updates that it once was.
func (t *thread) replay() {
	t.working.Lock()
	defer t.working.Unlock()
	for _, m := range t.session.History() {
		if typed := t.session.Typed(m); typed != "" {
			t.send(sdk.UpdateUserMessageText(typed))
		} else if m.Role == llm.Assistant && m.Text != "" {
			t.send(sdk.UpdateAgentMessageText(m.Text))
		}
		for _, c := range m.Calls {
			var args struct {
				Command, Pattern, URL, Name string
				Path                        string `json:"file_path"`
			}
			_ = json.Unmarshal([]byte(c.Args), &args) // broken arguments leave the tool's name alone
			summary := cmp.Or(args.Command, args.Path, args.Pattern, args.URL, args.Name)
			t.send(startCall(event.Event{CallID: c.ID, Tool: c.Name, Input: []byte(c.Args), Summary: summary}))
		}
		for _, r := range m.Results {
			t.send(t.feed.endCall(event.Event{CallID: r.ID, Text: r.Text, Success: new(!r.Failed)}))
		}
	}
	if todos := t.session.Todos(); len(todos) > 0 {
		t.send(plan(todos))
	}
	t.send(t.feed.usage())
}
