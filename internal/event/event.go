// Package event defines the one stream through which a session tells its interfaces
// (the terminal, machine output, the course) what is happening. The JSON form of
// an Event is a line of --output-format stream-json.
package event

import (
	"encoding/json"
	"strings"

	"belay/internal/llm"
)

// A Type names a kind of event.
type Type string

// The types, each with the fields that it sets.
const (
	SessionStart Type = "session_start" // Name (the model), Path, Resumed, Headless
	TurnStart    Type = "turn_start"    // Text (the prompt)
	// Context says that something entered or reshaped the model's context. Source
	// is "instructions", "skill", "hook", "steer" or "compaction".
	Context   Type = "context"   // Source, Name, Path, Text, SizeReduced
	TextDelta Type = "text"      // Text
	Reasoning Type = "reasoning" // Text
	// Retry voids the text and reasoning since the last Assistant event.
	Retry Type = "retry" // Text, Count (the attempt)
	// Assistant ends one reply of the model.
	Assistant         Type = "assistant"               // Text, Usage
	ToolCall          Type = "tool_call"               // CallID, Tool, Source, Server, Input, Summary, Path, Name
	ToolOutput        Type = "tool_output"             // CallID, Text (live output)
	ToolResult        Type = "tool_result"             // as ToolCall, and Text, Success, Reason, ExitCode, TimedOut, Diff
	ApprovalRequested Type = "tool_approval_requested" // CallID, Tool, Summary, Reason
	ApprovalResolved  Type = "tool_approval_resolved"  // CallID, Tool, Approved, Reason
	Todos             Type = "todos"                   // Tasks
	Hook              Type = "hook"                    // Name (the hook event), Tool, Success
	// Command is a slash command or a change of mode. Source is "builtin" or "custom".
	Command      Type = "command"       // Name (no slash), Source, Text (the arguments), Success
	Notice       Type = "notice"        // Text
	Warning      Type = "warning"       // Text
	AgentEnd     Type = "agent_end"     // Success, Count (the model's replies), Changes
	TaskComplete Type = "task_complete" // the Report's fields; the last event of a turn
)

// An Event is one thing that happened. Its text has been redacted, but may hold
// escape sequences: an interface makes it safe before it reaches a terminal.
type Event struct {
	Type      Type   `json:"type"`
	SessionID string `json:"session_id,omitempty"`
	// Parent is the call of the subagent or cell in which this happened.
	Parent string `json:"parent,omitempty"`

	Text    string          `json:"text,omitempty"`
	CallID  string          `json:"call_id,omitempty"`
	Tool    string          `json:"tool,omitempty"`
	Source  string          `json:"source,omitempty"` // for tools: "builtin", "toolbox" or "mcp"
	Server  string          `json:"server,omitempty"`
	Name    string          `json:"name,omitempty"` // for tools: the skill or the subagent
	Path    string          `json:"path,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	Summary string          `json:"summary,omitempty"`
	Diff    string          `json:"diff,omitempty"`
	// Reason, on a ToolResult, is the stage of the gate that refused the call.
	Reason string `json:"reason,omitempty"`

	Success     *bool `json:"success,omitempty"`
	Approved    *bool `json:"approved,omitempty"`
	ExitCode    *int  `json:"exit_code,omitempty"`
	TimedOut    bool  `json:"timed_out,omitempty"`
	Count       int   `json:"count,omitempty"`
	Resumed     bool  `json:"resumed,omitempty"`
	Headless    bool  `json:"headless,omitempty"`
	SizeReduced bool  `json:"size_reduced,omitempty"`

	Tasks   []Todo     `json:"tasks,omitempty"`
	Usage   *llm.Usage `json:"usage,omitempty"`
	Changes *Changes   `json:"changes,omitempty"`
	Report  *Report    `json:"-"`
}

// MarshalJSON writes a TaskComplete's report in line with its type.
func (e Event) MarshalJSON() ([]byte, error) {
	if e.Report != nil {
		return json.Marshal(struct {
			Type Type `json:"type"`
			*Report
		}{e.Type, e.Report})
	}
	type plain Event
	return json.Marshal(plain(e))
}

// A Sink receives events one at a time, in order, on any goroutine. A turn waits for it.
type Sink func(Event)

// A Todo is one item of the model's task list.
type Todo struct {
	Content string `json:"content"`
	Status  string `json:"status"` // "pending", "in_progress" or "completed"
}

// Checklist writes a task list for the model, an item a line.
func Checklist(todos []Todo) string {
	var b strings.Builder
	for _, t := range todos {
		b.WriteString("- [" + t.Status + "] " + t.Content + "\n")
	}
	return b.String()
}

// Changes says what a turn changed and how much of it undo covers.
type Changes struct {
	// Files are the changed paths that undo restores, relative to the workspace.
	Files []string `json:"files"`
	// Output lists the files among them that are build output or ignored, and the
	// directories, with a final slash, that hold only such. text.Fold folds them.
	Output []string `json:"output,omitempty"`
	// Git is set when git's own state (index, refs, stash) changed too.
	Git bool `json:"git,omitempty"`
	// Caveats name, a sentence each, what undo cannot take back.
	Caveats []string `json:"caveats,omitempty"`
}
