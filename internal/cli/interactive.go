package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"belay/internal/config"
	"belay/internal/ui/tui"
)

var errNoTerminal = errors.New(`an interactive session needs a terminal; in a script or a pipe, use: belay run "PROMPT"`)

func (a *app) interactive(cmd *cobra.Command, args []string) error {
	if a.flags.print {
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		return a.run(ctx, args)
	}
	if err := a.confirmPrompt(cmd, args); err != nil {
		return err
	}
	err := a.converse(cmd.Context(), args)
	// Any words make a prompt, so a mistyped command arrives here.
	if errors.Is(err, errNoTerminal) && len(args) > 0 && args[0] != "" {
		cmd.SuggestionsMinimumDistance = 1
		if near := cmd.SuggestionsFor(args[0]); len(near) == 1 {
			return fmt.Errorf("%w\nThe nearest command is 'belay %s'", err, near[0])
		}
	}
	return err
}

// converse runs the interface. Each of adapt may change its options.
func (a *app) converse(ctx context.Context, args []string, adapt ...func(*tui.Options)) error {
	out, _ := a.stdout.(*os.File)
	if !a.atTerminal() {
		return badInput(errNoTerminal)
	}
	if a.flags.outputFormat != "" || a.flags.outputSchema != "" {
		return badInput(errors.New("--output-format and --output-schema are for `belay run`"))
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	// The interface shows the settings' warnings itself, once trust is settled.
	stderr := a.stderr
	a.stderr = io.Discard
	cfg, leave, err := a.enter(ctx)
	a.stderr = stderr
	if err != nil {
		return err
	}
	defer leave()

	o := tui.Options{
		In: a.stdin, Out: out, Version: strings.Fields(version())[0], Prompt: strings.Join(args, " "),
		Pick: a.flags.pick, Session: a.sessionOptions(cfg), Reload: func() (*config.Config, error) { return a.reload(cfg.Dir) },
	}
	closeLog, err := a.openDebugLog(cfg, &o.Session)
	if err != nil {
		return err
	}
	defer closeLog()
	for _, f := range adapt {
		f(&o)
	}
	switch err := tui.Run(ctx, o); {
	case errors.Is(err, context.Canceled):
		return exitWith(exitInterrupted, nil)
	case errors.Is(err, config.ErrNoModel):
		return badInput(err)
	default:
		return err
	}
}

// reload reads the configuration again for dir, which may be in a new worktree.
func (a *app) reload(dir string) (*config.Config, error) {
	options := a.configOptions()
	origin, err := config.Locate(options)
	if err != nil {
		return nil, badInput(err)
	}
	options.Dir, options.Checkout = dir, origin.Root
	cfg, err := config.Load(options)
	if err != nil {
		return nil, badInput(err)
	}
	return cfg, nil
}
