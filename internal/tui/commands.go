package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/internal/event"
	"belay/internal/prompts"
	"belay/internal/text"
	"belay/internal/tui/markdown"
)

// A builtin is a slash command of belay's own.
type builtin struct {
	name, args, about string
	anyTime           bool // it does not wait for the turn to end
	// run calls done with its outcome, to show and report it.
	run func(m *model, args string, done func(error))
}

func builtins() []builtin {
	return []builtin{
		{"help", "", "list the commands and keys", true, (*model).help},
		{"undo", "[--force]", "take back the last turn's changes", false, (*model).undo},
		{"redo", "[--force]", "bring back what /undo took", false, (*model).redo},
		{"rewind", "[TURN]", "take files and conversation back to before a turn", false, (*model).rewind},
		{"diff", "", "show what the last turn changed", false, (*model).diff},
		{"status", "", "show the session, and what undo covers", false, (*model).status},
		{"compact", "", "summarise the conversation to free context", false, (*model).compact},
		{"model", "[NAME]", "switch the model", false, (*model).chooseModel},
		{"mode", "[plan|build]", "switch between plan (read-only) and build", false, (*model).mode},
		{"resume", "[ID]", "go on with an earlier session", false, (*model).resume},
		{"new", "", "start a new conversation", false, (*model).restart},
		{"jobs", "", "list the background commands", true, (*model).jobs},
		{"expand", "", "show the whole of a recent tool call", false, (*model).chooseCall},
		{"quit", "", "leave", true, func(m *model, _ string, done func(error)) { done(nil); m.leave(nil) }},
	}
}

func findBuiltin(name string) (builtin, bool) {
	switch name { // as other agents call them
	case "exit":
		name = "quit"
	case "clear":
		name = "new"
	}
	all := builtins()
	if i := slices.IndexFunc(all, func(b builtin) bool { return b.name == name }); i >= 0 {
		return all[i], true
	}
	return builtin{}, false
}

// commandItems lists every slash command. A custom one never hides another.
func (m *model) commandItems() []item {
	var items []item
	for _, b := range builtins() {
		items = append(items, item{text: "/" + b.name, about: strings.TrimSuffix(b.about+": "+b.args, ": ")})
	}
	for _, c := range m.opts.Commands {
		items = append(items, item{text: "/" + c.Name, about: c.Description})
	}
	if m.session == nil {
		return items
	}
	own := items
	for _, c := range m.session.Commands() {
		if !slices.ContainsFunc(own, func(it item) bool { return it.text == "/"+c.Name }) {
			items = append(items, item{text: "/" + c.Name, about: strings.TrimSpace(c.Hint + " " + c.Description), needsArgs: true})
		}
	}
	return items
}

func (m *model) command(name, text, args string) {
	if b, ok := findBuiltin(name); ok {
		m.runBuiltin(b, text, args)
		return
	}
	if i := slices.IndexFunc(m.opts.Commands, func(c Command) bool { return c.Name == name }); i >= 0 {
		m.runBuiltin(added(m.opts.Commands[i]), text, args)
		return
	}
	err := m.locked(FeatureCustom)
	if !slices.ContainsFunc(m.session.Commands(), func(c prompts.Command) bool { return c.Name == name }) {
		err = fmt.Errorf("there is no command /%s; /help lists them, and the up arrow brings your text back", name)
	}
	if err != nil {
		m.echo(text)
		m.fail(err)
		return
	}
	m.turn(text)
}

func added(c Command) builtin {
	return builtin{name: c.Name, args: "…", run: func(m *model, args string, done func(error)) {
		m.fetch("Working", done, func(ctx context.Context) (string, error) { return c.Run(ctx, args) },
			func(text string) { m.out.block(markdown.Render(text, m.width)...) })
	}}
}

func (m *model) runBuiltin(b builtin, text, args string) {
	m.echo(text)
	done := func(err error) {
		if errors.Is(err, context.Canceled) {
			m.warn("Interrupted.")
		} else if err != nil {
			m.fail(err)
		}
		if m.session != nil {
			m.session.Emit(event.Event{Type: event.Command, Source: "builtin", Name: b.name, Text: args, Success: new(err == nil)})
			m.info = m.session.Info()
		}
	}
	if err := m.locked(b.name); err != nil {
		done(err)
	} else if b.args == "" && args != "" {
		done(fmt.Errorf("/%s takes no arguments", b.name))
	} else {
		b.run(m, args, done)
	}
}

// fetch makes get the current work, and shows its text.
func (m *model) fetch(label string, done func(error), get func(context.Context) (string, error), show func(string)) {
	m.do(label, func(ctx context.Context) func() {
		text, err := get(ctx)
		return func() {
			if strings.TrimSpace(text) != "" {
				show(text)
			}
			done(err)
		}
	})
}

// choose offers a list, or fails with none if it is empty.
func (m *model) choose(question string, choices []choice, none string, done func(error)) {
	if len(choices) == 0 {
		done(errors.New(none))
		return
	}
	m.ask(&form{style: byFilter, question: question, choices: choices, placeholder: "Type to filter; enter chooses, esc goes back"})
}

func (m *model) compact(_ string, done func(error)) {
	s := m.session
	m.fetch("Compacting", done, func(ctx context.Context) (string, error) { return "", s.Compact(ctx) }, m.say)
}

func (m *model) chooseModel(args string, done func(error)) {
	s := m.session
	use := func(name string) {
		m.fetch("Switching", done, func(context.Context) (string, error) {
			if err := s.SetModel(name); err != nil {
				return "", err
			}
			return "The model is now " + s.Info().Model + ".", nil
		}, m.note)
	}
	if args != "" {
		use(args)
		return
	}
	var choices []choice
	for _, model := range m.cfg.Models {
		c := choice{label: model.Name, about: model.Model, pick: func() { use(model.Name) }}
		if m.info.Model == model.Name || m.info.Model == model.Model {
			c.about += " (in use)"
		}
		choices = append(choices, c)
	}
	m.choose("Which model?", choices, "no other model is configured; give a provider's id, as in /model NAME, or add [[models]] to settings.toml", done)
}

func (m *model) mode(args string, done func(error)) {
	if args != "" && args != "plan" && args != "build" {
		done(fmt.Errorf("the modes are plan and build, not %q", args))
		return
	}
	// The session reports a change of mode itself, and warns of one that fails.
	m.setPlan(args == "plan" || args == "" && !m.info.Plan)
	if m.info.Plan {
		m.note("Plan mode: the model can look, and change nothing.")
	} else {
		m.note("Build mode.")
	}
}

// switchMode is Shift-Tab.
func (m *model) switchMode() {
	if err := m.locked("mode"); err != nil {
		m.fail(err)
	} else if m.session != nil && m.form == nil {
		m.setPlan(!m.info.Plan)
	}
}

func (m *model) setPlan(on bool) {
	m.session.SetPlan(on)
	m.info = m.session.Info()
}

func (m *model) jobs(_ string, done func(error)) {
	var rows []item
	for _, job := range m.session.Jobs() {
		state := "ended  "
		if job.Running {
			state = "running"
		}
		rows = append(rows, item{text: job.ID, about: state + "  " + text.FirstLine(job.Command)})
	}
	if m.out.block(m.table(rows)...); len(rows) == 0 {
		m.note("There are no background jobs.")
	}
	done(nil)
}

func (m *model) chooseCall(_ string, done func(error)) {
	var choices []choice
	for _, c := range slices.Backward(m.finished) {
		choices = append(choices, choice{label: c.Tool + " " + c.subject(), pick: func() { m.expand(c); done(nil) }})
	}
	m.choose("Expand which call?", choices, "there is no tool call to expand", done)
}

func (m *model) help(_ string, done func(error)) {
	m.out.block(m.table(m.commandItems())...)
	m.out.block(m.table([]item{
		{text: "enter", about: "send; during a turn, steer it at the next step"},
		{text: "alt+enter", about: `new line; also shift+enter, ctrl+j, or \ and enter`},
		{text: "esc", about: "interrupt"},
		{text: "shift+tab", about: "switch between plan and build"},
		{text: "@path", about: "name a file; tab completes it"},
		{text: "!command", about: "run a command of your own, in the sandbox"},
		{text: "up, ctrl+r", about: "recall or search what you sent before"},
		{text: "ctrl+g", about: "write the message in $EDITOR"},
		{text: "ctrl+o", about: "expand the latest tool call; again, the one before"},
		{text: "ctrl+d", about: "leave"},
	})...)
	done(nil)
}
