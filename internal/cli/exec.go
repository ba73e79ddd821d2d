package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"belay/internal/checkout"
	"belay/internal/policy"
	"belay/internal/sandbox"
	"belay/internal/text"
	"belay/internal/undo"
)

// exitExecFailed tells belay's own failure from the command's, as in env and timeout.
const exitExecFailed = 125

func (a *app) execCommands() []*cobra.Command {
	var noCheckpoint bool
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARG...]",
		Short: "Run one command in the sandbox, with no model",
		Long: `Run one command under the sandbox and the checkpoint that the model's commands
get, so that "belay undo" takes it back. Input, the terminal, signals and the exit
status pass through. Whatever the command leaves running ends with it.

A refused write is always explained. A missing file or credential is explained when the
command's error output is not a terminal, since only then does belay see it.

The status is 125 if belay itself fails, 126 if the command cannot be run and 127
if it is not found.`,
		Example: `  belay exec -- npm install
  belay exec --network off -- make test
  belay exec -- bash`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "" {
				return errors.New("give a command to run, as in: belay exec -- make test")
			}
			if a.flags.worktree {
				return errors.New("--worktree does not apply to exec: run it from a directory made by 'git worktree add'")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			code, err := a.exec(cmd.Context(), args, !noCheckpoint)
			if failure, ok := errors.AsType[*sandbox.ExecError](err); ok {
				return exitWith(failure.Code(), errors.New(text.Safe(err.Error())))
			} else if err != nil {
				return exitWith(exitExecFailed, err)
			}
			return exitWith(code, nil)
		},
	}
	cmd.Flags().BoolVar(&noCheckpoint, "no-checkpoint", false, "take no checkpoint and no lease: the command cannot be undone")
	// What follows the command's name is the command's, with or without "--".
	cmd.Flags().SetInterspersed(false)
	return []*cobra.Command{cmd}
}

func (a *app) exec(ctx context.Context, argv []string, reversible bool) (code int, err error) {
	cfg, err := a.config()
	if err != nil {
		return 0, err
	}
	notify := func(s string) { a.notify(text.Safe(s)) }
	project, err := checkout.Open(cfg, checkout.Options{Warn: notify, Notify: notify})
	if err != nil {
		return 0, err
	}
	warnOf := func(err error) {
		if err != nil {
			notify(err.Error())
		}
	}
	defer func() { warnOf(project.Close()) }()
	for _, warning := range project.Policy().Warnings() {
		notify(warning)
	}

	c := sandbox.Command{Argv: argv, Stdin: a.stdin, Terminal: true, ReadOnly: a.flags.mode == "plan"}
	if !reversible || c.ReadOnly || project.Policy().Mode() == policy.ReadOnly {
		return runAttached(ctx, project.Sandbox, c, notify)
	}
	turn, err := beginExecTurn(ctx, project, argv)
	if err != nil {
		return 0, err
	}
	code, err = runAttached(ctx, project.Sandbox, c, notify)
	warnOf(project.Sandbox.Close()) // its last audit belongs to the turn
	turn.After(nil)
	_, failure := turn.End()
	if failure != nil && err == nil {
		failure = fmt.Errorf("the command ran and exited %d, but its turn was not closed: %w", code, failure)
	}
	return code, errors.Join(err, failure)
}

// beginExecTurn claims the checkout and takes a checkpoint.
func beginExecTurn(ctx context.Context, project *checkout.Checkout, argv []string) (*undo.Turn, error) {
	if err := project.Claim(); err != nil {
		return nil, err
	}
	// The redactor learns the workspace's secrets from the guard's walk.
	if err := project.Sandbox.Guard().Sync(ctx); err != nil {
		return nil, err
	}
	turn := project.Undo().Begin(undo.Meta{Kind: "exec", Prompt: project.Redactor.String(strings.Join(argv, " "))})
	if err := turn.Before(ctx, nil); err != nil {
		_, _ = turn.End() // it would report the same failure
		return nil, err
	}
	if project.Policy().Mode() == policy.FullAccess {
		turn.Caveat("The command ran with no sandbox: its effects beyond the workspace are not tracked.")
	}
	return turn, nil
}

// runAttached runs c on belay's own output and passes signals on to it.
func runAttached(ctx context.Context, box *sandbox.Sandbox, c sandbox.Command, notify func(string)) (int, error) {
	signals := make(chan os.Signal, 8)
	explain := func(exit sandbox.Exit, output string) {
		for line := range strings.Lines(box.Explain(exit, output)) {
			notify(strings.TrimSuffix(line, "\n"))
		}
	}
	errs, err := watchErrors(&c, os.Stdout, os.Stderr)
	if err != nil {
		return 0, err
	}
	catchSignals(signals, c.Stderr != os.Stderr)
	process, err := box.Start(ctx, c)
	if err != nil {
		errs.finish()
		if failure, ok := errors.AsType[*sandbox.ExecError](err); ok && strings.Contains(failure.Name, "/") {
			explain(sandbox.Exit{Code: failure.Code()}, failure.Name+": "+failure.Err.Error())
		}
		return 0, err
	}
	go func() {
		for sig := range signals {
			_ = process.Signal(sig) // it may have just ended
		}
	}()
	exit, err := process.Wait()
	output := errs.finish()
	for _, note := range exit.Notes {
		notify(note)
	}
	explain(exit, output)
	return exit.Code, err
}

// catchSignals keeps the signals caught until belay exits, so that a second Ctrl-C
// cannot cut the last audit or the checkpoint short.
func catchSignals(signals chan<- os.Signal, relaying bool) {
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	if relaying {
		// A reader that goes away must end the command, not belay.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	}
}
