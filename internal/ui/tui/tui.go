package tui

import (
	"context"
	"errors"
	"os"
	"os/signal"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/session"
	"belay/internal/ui/slash"
)

// Options say what to run, and where.
type Options struct {
	// In and Out are the terminal.
	In, Out *os.File
	Version string
	// Prompt, if not empty, is sent as soon as the session is open.
	Prompt string
	// Pick asks which stored session to go on with, before any is opened.
	Pick bool

	// Session describes the first session. Run sets its Person and Sink, and
	// shows its Config's warnings.
	Session session.Options
	// Open opens that session, and those of /new and /resume. The default is session.Open.
	Open func(context.Context, session.Options) (*session.Session, error)
	// Reload reads the settings again, after the project has been trusted or a
	// model set up. Without it, neither is offered.
	Reload func() (*config.Config, error)

	// The rest is optional, for a program that runs inside the interface.

	// Program is the words that start it, if they are not "belay".
	Program string
	// Observe sees every event in order. The session waits for it.
	Observe event.Sink
	// Commands are further slash commands.
	Commands []slash.Command
	// Banner gives a line to show above the input, or "". It is called for each
	// frame, so it must be quick, and safe beside Observe.
	Banner func() string
	// Notices are printed as they come, and draw the banner again.
	Notices <-chan string
	// Locked returns why a feature may not be used yet, or nil. A feature is the
	// name of a built-in slash command, or FeatureShell or FeatureCustom.
	// Shift-Tab counts as "mode".
	Locked func(feature string) error
}

// The features that are not built-in slash commands.
const (
	FeatureShell  = "shell"    // !cmd
	FeatureCustom = "commands" // custom commands
)

// Run shows the interface until the person leaves, and then returns nil. When
// ctx ends or SIGINT arrives it returns context.Canceled. However it ends, the
// session is closed and the terminal is as it was.
func Run(ctx context.Context, o Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	env := o.Session.Config.Env
	profile := colorprofile.Detect(o.Out, env)
	if o.Session.Config.Getenv("NO_COLOR") != "" { // Detect knows only values such as 1 and true
		profile = min(profile, colorprofile.ASCII)
	}
	m := newModel(ctx, o, profile)

	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	go m.listen(interrupts)

	stopRescue := rescueTerminal(o.In, o.Out)
	_, err := tea.NewProgram(m, tea.WithInput(o.In), tea.WithOutput(o.Out), tea.WithEnvironment(env),
		tea.WithColorProfile(profile), tea.WithoutSignalHandler()).Run()
	stopRescue()
	signal.Stop(interrupts)

	if ctx.Err() != nil {
		err = nil // after a hang-up the terminal fails too, which is no news
		m.err = context.Canceled
	}
	cancel()
	m.workers.Wait()
	return errors.Join(m.err, err, m.closeSession())
}

// listen passes on what reaches the interface from outside the terminal.
func (m *model) listen(interrupts <-chan os.Signal) {
	notices := m.opts.Notices
	for {
		select {
		case <-m.ctx.Done():
			m.mail.post(func() { m.leave(context.Canceled) })
			return
		case <-interrupts:
			if !m.inEditor.Load() { // there, Ctrl-C is meant for the editor
				m.mail.post(func() { m.leave(context.Canceled) })
			}
		case text, open := <-notices:
			if !open {
				notices = nil
				continue
			}
			m.mail.post(func() { m.announce(text) })
		}
	}
}
