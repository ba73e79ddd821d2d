// Package slash holds the slash commands, for any interface that drives a session.
// A command returns a [Reply], and the interface decides how to show it.
package slash

import (
	"context"
	"fmt"
	"slices"

	"belay/internal/event"
	"belay/internal/session"
)

// A Command is a slash command that belay runs itself. A custom command is a
// prompt, and goes to [session.Session.Turn] as it was typed.
type Command struct {
	// Args shows the arguments. It is empty if the command takes none.
	Name, Args, About string
	// Busy labels the wait for Run. It is empty if Run returns at once.
	Busy string
	// AnyTime is set if the command may run during a turn.
	AnyTime bool
	// Run may return a reply together with an error, and both are to be shown.
	Run func(ctx context.Context, s *session.Session, args string) (Reply, error)
}

// A Reply is what a command has to show, or wants the interface to do next. Its
// text may hold escape sequences.
type Reply struct {
	Table  []Row
	Text   string
	Format Format
	// Question, if set, asks the person to pick one of Choices. The interface then
	// runs the command again with that choice's Args.
	Question string
	Choices  []Choice
	// Hint, if set, says what the person can do next.
	Hint string
	// Draft, if set, is text for the person to edit and send again.
	Draft string
	// Open, if set, asks the interface to close the session and open the stored one
	// with that id, or a new one for "".
	Open *string
}

// A Row is a line of a table.
type Row struct{ Name, Value string }

// A Choice is one answer to a reply's question.
type Choice struct{ Label, About, Args string }

// A Format says how a reply's text is to be read.
type Format int

// The formats.
const (
	Plain Format = iota
	Note         // a short confirmation
	Markdown
	Diff
)

// Builtins returns belay's own commands.
func Builtins() []Command {
	return []Command{
		{Name: "undo", Args: "[PATH...] [--force]", About: "take back the last turn's changes, or some files", Busy: "Restoring", Run: inSession(undo)},
		{Name: "redo", Args: "[--force]", About: "bring back what /undo took", Busy: "Restoring", Run: inSession(redo)},
		{Name: "rewind", Args: "[TURN]", About: "take files and conversation back to before a turn", Busy: "Rewinding", Run: inSession(rewind)},
		{Name: "diff", Args: "[TURN|all] [PATH...]", About: "show what a turn or the session changed", Busy: "Comparing", Run: diff},
		{Name: "log", Args: "[PATH]", About: "list the turns, or a file's stored versions", Busy: "Looking", Run: inSession(history)},
		{Name: "restore", Args: "ID", About: "give a file one of its stored versions", Busy: "Restoring", Run: inSession(restore)},
		{Name: "waive", Args: "[--revoke] [PATH]", About: "let commands destroy what undo cannot keep", AnyTime: true, Run: inSession(waive)},
		{Name: "status", About: "show the session, and what undo covers", Busy: "Looking", Run: inSession(status)},
		{Name: "allow", Args: "[--write] PATH", About: "grant a path, --host or --integration; --list, --revoke", AnyTime: true, Run: allow},
		{Name: "compact", Args: "[FOCUS]", About: "summarise the conversation to free context", Busy: "Compacting", Run: compact},
		{Name: "model", Args: "[NAME]", About: "switch the model", Busy: "Switching", Run: model},
		{Name: "mode", Args: "[plan|build]", About: "switch between plan (read-only) and build", Run: mode},
		{Name: "resume", Args: "[ID]", About: "go on with an earlier session", Busy: "Looking", Run: resume},
		{Name: "new", About: "start a new conversation", Run: restart},
		{Name: "jobs", Args: "[[stop] ID]", About: "list the background commands; read or stop one", AnyTime: true, Run: jobs},
		{Name: "background", About: "send the running command to the background", AnyTime: true, Run: background},
		{Name: "mcp", About: "list the MCP servers, and how each is", AnyTime: true, Run: servers},
		{Name: "cost", About: "show what the session has cost", AnyTime: true, Run: cost},
		{Name: "context", About: "show what fills the context window", Busy: "Measuring", Run: window},
		{Name: "effort", Args: "[LEVEL]", About: "set how hard the model reasons", Busy: "Switching", Run: effort},
	}
}

// Find returns the command with that name, or with the name that other agents give it.
func Find(commands []Command, name string) (Command, bool) {
	if own, ok := map[string]string{"exit": "quit", "clear": "new", "bg": "background"}[name]; ok {
		name = own
	}
	if i := slices.IndexFunc(commands, func(c Command) bool { return c.Name == name }); i >= 0 {
		return commands[i], true
	}
	return Command{}, false
}

// Check refuses arguments to a command that takes none.
func (c Command) Check(args string) error {
	if c.Args == "" && args != "" {
		return fmt.Errorf("/%s takes no arguments", c.Name)
	}
	return nil
}

// Record adds the command's outcome to the session's events. The interface calls it
// once it has acted on the reply.
func (c Command) Record(s *session.Session, args string, err error) {
	if c.Name != "mode" || err != nil { // the session reports a change of mode itself
		s.Emit(event.Event{Type: event.Command, Source: "builtin", Name: c.Name, Text: args, Success: new(err == nil)})
	}
}
