package acp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"belay/internal/llm"
	"belay/internal/session/prompts"
	"belay/internal/text"
	"belay/internal/ui/slash"
)

// builtins leaves out the commands that change sessions, which is the client's job, and
// the one that is of use only during a turn.
func builtins() []slash.Command {
	return slices.DeleteFunc(slash.Builtins(), func(c slash.Command) bool { return slices.Contains([]string{"new", "resume", "background"}, c.Name) })
}

// offerCommands sends the list of commands if it has changed, or in any case with again.
func (t *thread) offerCommands(again bool) {
	t.offering.Lock()
	defer t.offering.Unlock()
	var list []sdk.AvailableCommand
	var names []string
	add := func(name, about, hint string) {
		c := sdk.AvailableCommand{Name: name, Description: about}
		if hint != "" {
			c.Input = &sdk.AvailableCommandInput{Unstructured: &sdk.UnstructuredCommandInput{Hint: hint}}
		}
		if !slices.Contains(names, name) {
			list, names = append(list, c), append(names, name)
		}
	}
	for _, c := range builtins() {
		add(c.Name, c.About, c.Args)
	}
	for _, c := range t.session.Commands() {
		add(c.Name, c.Description, c.Hint)
	}
	if again || !slices.Equal(names, t.offered) {
		t.offered = names
		t.send(sdk.SessionUpdate{AvailableCommandsUpdate: &sdk.SessionAvailableCommandsUpdate{AvailableCommands: list}})
	}
}

// command runs the prompt if it is one of belay's own commands. It returns the
// prompt of the turn that is to follow, or nil.
func (t *thread) command(ctx context.Context, parts []llm.Part) []llm.Part {
	name, args, ok := prompts.SplitCommand(parts[0].Text)
	c, known := slash.Find(slash.Builtins(), name)
	if !ok || !known {
		return parts
	}
	var reply slash.Reply
	err := c.Check(args)
	if _, offered := slash.Find(builtins(), name); !offered {
		err = fmt.Errorf("/%s works only in the terminal", name)
	} else if err == nil {
		reply, err = c.Run(ctx, t.session, args)
	}
	c.Record(t.session, args, err)
	if said := markdown(c, reply); said != "" {
		t.send(sdk.UpdateAgentMessageText(said))
	}
	if err != nil {
		t.feed.aside(t.session.Redact(err.Error()))
	}
	t.send(t.feed.usage())
	return nil
}

func markdown(c slash.Command, reply slash.Reply) string {
	var b, rows strings.Builder
	for _, row := range reply.Table {
		fmt.Fprintf(&rows, "%-12s %s\n", row.Name, row.Value)
	}
	for _, choice := range reply.Choices {
		fmt.Fprintf(&rows, "/%s %s    %s  %s\n", c.Name, choice.Args, choice.Label, choice.About)
	}
	if reply.Question != "" {
		b.WriteString(text.Safe(reply.Question) + "\n\n")
	}
	if rows.Len() > 0 {
		b.WriteString(fenced("", rows.String()))
	}
	switch {
	case reply.Text == "":
	case reply.Format == slash.Diff:
		b.WriteString(fenced("diff", reply.Text))
	case reply.Format == slash.Plain:
		b.WriteString(fenced("", reply.Text))
	default:
		b.WriteString(text.Safe(reply.Text) + "\n")
	}
	if reply.Hint != "" {
		b.WriteString("\n" + text.Safe(reply.Hint) + "\n")
	}
	return b.String()
}
