package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/internal/session/prompts"
	"belay/internal/ui/slash"
	"belay/internal/ui/tui/markdown"
	"belay/internal/ui/tui/paint"
)

// commands lists the slash commands that belay runs itself. Those with no Run are
// about the terminal, and runCommand has them.
func (m *model) commands() []slash.Command {
	return slices.Concat([]slash.Command{{Name: "help", About: "list the commands and keys", AnyTime: true}}, slash.Builtins(), []slash.Command{
		{Name: "expand", About: "show the whole of a recent tool call"},
		{Name: "quit", About: "leave", AnyTime: true},
	}, m.opts.Commands)
}

// commandItems lists every slash command. A custom one never hides another.
func (m *model) commandItems() []item {
	var items []item
	own := m.commands()
	for _, c := range own {
		items = append(items, item{text: "/" + c.Name, about: strings.TrimSuffix(c.About+": "+c.Args, ": ")})
	}
	if m.session == nil {
		return items
	}
	for _, c := range m.session.Commands() {
		if _, taken := slash.Find(own, c.Name); !taken {
			items = append(items, item{text: "/" + c.Name, about: strings.TrimSpace(c.Hint + " " + c.Description), needsArgs: !c.Builtin})
		}
	}
	return items
}

// command acts on a line that names a slash command.
func (m *model) command(name, line, args string) {
	if c, ok := slash.Find(m.commands(), name); ok {
		m.echo(line)
		m.runCommand(c, args)
		return
	}
	var err error
	known := m.session.Commands()
	if i := slices.IndexFunc(known, func(c prompts.Command) bool { return c.Name == name }); i >= 0 && !known[i].Builtin {
		err = m.locked(FeatureCustom)
	} else if i < 0 {
		err = fmt.Errorf("there is no command /%s; /help lists them, and the up arrow brings your text back", name)
	}
	if err != nil {
		m.echo(line)
		m.fail(err)
		return
	}
	m.turn(line)
}

func (m *model) runCommand(c slash.Command, args string) {
	done := func(err error) {
		if errors.Is(err, context.Canceled) {
			m.warn("Interrupted.")
		} else if err != nil {
			m.fail(err)
		}
		if m.session != nil {
			c.Record(m.session, args, err)
			m.info = m.session.Info()
		}
	}
	s := m.session
	run := func(ctx context.Context) (then func()) {
		reply, err := c.Run(ctx, s, args)
		return func() {
			m.showReply(reply)
			if reply.Draft != "" {
				m.held.lines = slices.Insert(m.held.lines, 0, m.draft.fold(reply.Draft))
				m.giveBack()
			}
			switch {
			case reply.Open != nil:
				m.switchTo(*reply.Open, done)
			case reply.Question != "":
				var choices []choice
				for _, option := range reply.Choices {
					choices = append(choices, choice{label: option.Label, about: option.About, pick: func() { m.runCommand(c, option.Args) }})
				}
				m.choose(reply.Question, choices)
			default:
				done(err)
			}
		}
	}
	switch err := cmp.Or(m.locked(c.Name), c.Check(args)); {
	case err != nil:
		done(err)
	case c.Name == "help":
		m.help()
		done(nil)
	case c.Name == "expand":
		m.chooseCall(done)
	case c.Name == "quit":
		done(nil)
		m.leave(nil)
	case c.Busy == "":
		run(m.ctx)()
	default:
		m.do(c.Busy, run)
	}
}

func (s *screen) showReply(reply slash.Reply) {
	s.out.block(s.table(reply.Table)...)
	switch {
	case strings.TrimSpace(reply.Text) == "":
	case reply.Format == slash.Note:
		s.note(reply.Text)
	case reply.Format == slash.Markdown:
		s.out.block(markdown.Render(reply.Text, s.width)...)
	case reply.Format == slash.Diff:
		s.out.block(paint.NewDiff(reply.Text, s.width, true).Lines...)
	default:
		s.out.block(paint.Plain.Lines(reply.Text, s.width)...)
	}
	if reply.Hint != "" {
		s.note(reply.Hint)
	}
}

func (m *model) choose(question string, choices []choice) {
	m.ask(&form{style: byFilter, question: question, choices: choices, placeholder: "Type to filter; enter chooses, esc goes back"})
}

// switchMode is Shift-Tab.
func (m *model) switchMode() {
	if err := m.locked("mode"); err != nil {
		m.fail(err)
	} else if m.session != nil && m.form == nil {
		m.session.SetPlan(!m.info.Plan)
		m.info = m.session.Info()
	}
}

func (m *model) chooseCall(done func(error)) {
	var choices []choice
	for _, c := range slices.Backward(m.feed.finished) {
		choices = append(choices, choice{label: c.Tool + " " + c.subject(), pick: func() { m.feed.expand(c); done(nil) }})
	}
	if choices == nil {
		done(errors.New("there is no tool call to expand"))
		return
	}
	m.choose("Expand which call?", choices)
}

func (m *model) help() {
	var rows []slash.Row
	for _, it := range m.commandItems() {
		rows = append(rows, slash.Row{Name: it.text, Value: it.about})
	}
	m.out.block(m.table(rows)...)
	m.out.block(m.table([]slash.Row{
		{Name: "enter", Value: "send; during a turn, steer it at the next step"},
		{Name: "alt+enter", Value: `new line; also shift+enter, ctrl+j, or \ and enter`},
		{Name: "esc", Value: "interrupt; what you had queued comes back, one line at a time"},
		{Name: "ctrl+b", Value: "send the running command to the background"},
		{Name: "shift+tab", Value: "switch between plan and build"},
		{Name: "@path", Value: "send a file; tab completes it"},
		{Name: "!command", Value: "run a command of your own, in the sandbox"},
		{Name: "up, ctrl+r", Value: "recall or search what you sent before"},
		{Name: "ctrl+v", Value: "paste an image"},
		{Name: "ctrl+g", Value: "write the message in $EDITOR"},
		{Name: "ctrl+o", Value: "expand the latest tool call or thought; again, the one before"},
		{Name: "ctrl+d", Value: "leave"},
	})...)
}
