// Package python is the Python tool, and the broker that turns a cell's
// operations into ordinary tool calls.
package python

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"belay/internal/llm"
	"belay/internal/text"
	"belay/internal/tool"
	"belay/internal/tools/python/cell"
)

const description = "Run Python to loop, filter or edit many files in one step; you get what it prints. Variables last through the turn. " +
	"No os, open or network; use workspace.read(path), .write(path, content), .edit(path, old, new), .patch(edits), .glob(pattern), " +
	".grep(pattern) (dicts of path, line, text), .run(command) (a str with .exit_code); git.status/diff/log/show(*args); " +
	"message(text); mode.current(), .exit_to_build(plan); todo.get(), .set(items). A refusal raises PermissionError."

// maxMessage bounds what a cell says to the user at once, in characters.
const maxMessage = 2000

// A Session is what a cell can learn or do without a tool.
type Session struct {
	Planning func() bool
	Message  func(text string)
}

// Tool returns the Python tool. A confined cell has no effect of its own, since
// each of its operations passes the gate. An unconfined one may do anything.
func Tool(kernel *cell.Kernel, s Session) tool.Tool {
	return tool.Tool{
		ToolSpec: llm.ToolSpec{
			Name: "Python", Description: description,
			Schema: json.RawMessage(`{"type":"object","properties":{"code":{"type":"string"}},"required":["code"]}`),
		},
		Mutating: kernel.Unconfined,
		Plan: tool.Planner(func(_ tool.Call, args struct{ Code string }) (tool.Action, error) {
			return tool.Action{
				Effect:  tool.Effect{Summary: text.FirstLine(args.Code), Opaque: kernel.Unconfined},
				Preview: func() string { return args.Code },
				Run: func(ctx context.Context, permit tool.Permit) (tool.Result, error) {
					var said guidance
					text, failed, err := kernel.Run(ctx, args.Code, s.broker(permit, &said))
					return tool.Result{Text: said.text.Text("") + cmp.Or(text, "[no output]"), Failed: failed}, err
				},
			}, nil
		}),
	}
}

// toolFor is the whole of what a cell can reach.
func toolFor(op string) string {
	return map[string]string{
		"workspace.read": "Read", "workspace.write": "Write", "workspace.edit": "Edit", "workspace.patch": "Patch",
		"workspace.glob": "Glob", "workspace.grep": "Grep", "workspace.run": "Bash",
		"git": "Git", "todo": "Todo", "mode.exit_to_build": "ExitPlan",
	}[op]
}

// guidance collects what was said to the model about a cell's calls. The cell gets
// plain data, so this goes in front of the cell's result.
type guidance struct {
	text text.Clipper
	last string // a loop tends to draw the same words each time
}

func (g *guidance) add(words string) {
	if words != "" && words != g.last {
		g.text.Add(words + "\n")
		g.last = words
	}
}

func (s Session) broker(permit tool.Permit, said *guidance) cell.Broker {
	return func(ctx context.Context, op string, args json.RawMessage) cell.Reply {
		switch tool := toolFor(op); {
		case tool != "":
			res := permit.Invoke(ctx, tool, args)
			said.add(res.Guidance)
			return reply(tool, res)
		case op == "mode.current" && s.Planning():
			return cell.Reply{Value: "plan"}
		case op == "mode.current":
			return cell.Reply{Value: "build"}
		case op == "message":
			var message struct{ Text string }
			if err := json.Unmarshal(args, &message); err != nil {
				return cell.Reply{Error: "message takes a text"}
			}
			s.Message(fmt.Sprintf("the model's cell says: %.*s", maxMessage, message.Text))
			return cell.Reply{}
		}
		return cell.Reply{Error: fmt.Sprintf("a cell has no operation %.40q", op), Refused: true}
	}
}

func reply(tool string, res tool.Result) cell.Reply {
	switch err, _ := res.Data.(error); {
	case tool == "Bash" && res.ExitCode != nil:
		return cell.Reply{Value: map[string]any{"output": res.Data, "exit_code": *res.ExitCode}}
	case res.Failed:
		return cell.Reply{Error: cmp.Or(res.Text, "failed"), Refused: res.Refused != ""}
	case err != nil:
		return cell.Reply{Error: err.Error()}
	case res.Data != nil:
		return cell.Reply{Value: res.Data}
	}
	return cell.Reply{Value: res.Text}
}
