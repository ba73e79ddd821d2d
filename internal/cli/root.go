// Package cli turns arguments into calls, and errors into exit codes.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"belay/internal/text"
)

// An app is one invocation of belay.
type app struct {
	flags          flags
	stdin          *os.File
	stdout, stderr io.Writer
	undoHint       string // see headless.Printer.Undo
}

// Main runs belay with the given arguments and returns its exit code.
func Main(args []string) int {
	paceCollector()
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	root := a.root()
	root.SetArgs(withBareResume(root, args))
	root.SetFlagErrorFunc(explainDashes)
	// Left to cobra, an unknown shell would get the help as its script, and exit 0.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}

	// Cobra's own errors, about flags and arguments, all come before this hook.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := a.flags.check(cmd); err != nil {
			return err
		}
		started = true
		return nil
	}
	cmd, err := root.ExecuteC()
	if err != nil && !started {
		err = badInput(fmt.Errorf("%w\nRun '%s --help' for usage", err, cmd.CommandPath()))
	}
	return a.exit(err)
}

// Command returns the tree of commands, from which the manual pages are made.
func Command() *cobra.Command { return (&app{stdout: os.Stdout, stderr: os.Stderr}).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "belay [PROMPT]",
		Short: "A coding agent that you can leave alone with your repository",
		Long: `belay is a terminal coding agent that treats its model as untrusted. The kernel
limits what the model changes, "belay undo" brings back what a turn changed, and
a command that can change something is judged before it runs.

With no command, belay starts an interactive session in the current directory.`,
		Example: `  belay demo                        see it work, with no key
  belay                             start an interactive session
  belay run "fix the failing test"  one turn, for scripts
  belay undo                        take the last turn back`,
		Version:       version(),
		Args:          cobra.ArbitraryArgs,
		RunE:          a.interactive,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	a.flags.register(root)
	root.AddCommand(slices.Concat(
		[]*cobra.Command{a.runCommand(), a.allowCommand(), a.acpCommand(), a.mcpCommand(), a.demoCommand(), a.sessionsCommand(), a.cacheCommand()},
		a.execCommands(),
		a.undoCommands(),
		a.judgeCommands(),
		a.settingsCommands(),
		a.doctorCommands(),
		a.learnCommands(),
	)...)
	return root
}

// group returns a command that only holds others. An unknown one is bad input.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// interruptible returns a context that Ctrl-C, SIGTERM or a hang-up cancels.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// notify tells the user something on stderr.
func (a *app) notify(s string) {
	fmt.Fprintln(a.stderr, "belay:", text.Safe(s))
}
