package cli

import (
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"belay/internal/config"
	"belay/internal/session"
	"belay/internal/ui/acp"
)

func (a *app) acpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "acp",
		Short: "Serve an editor, over the Agent Client Protocol",
		Long: `Speak version 1 of the Agent Client Protocol on standard input and output. An
editor such as Zed, a JetBrains IDE or Neovim starts this command, and opens
sessions in it. Flags such as --model and --sandbox apply to each of them.`,
		Args: cobra.NoArgs,
		RunE: a.serveEditor,
	}
}

func (a *app) serveEditor(cmd *cobra.Command, _ []string) error {
	f := a.flags
	if f.continueLast || f.worktree || f.resume+f.fork+f.outputFormat+f.outputSchema != "" {
		return badInput(errors.New("the editor chooses the session and its directory: leave out --continue, --resume, --fork, --worktree and the output flags"))
	}
	paths, err := config.Locate(a.configOptions())
	if err != nil {
		return badInput(err)
	}
	// Left to SIGPIPE, an editor that quits would end belay before its checkpoint is complete.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	return acp.Serve(ctx, acp.Options{
		In: a.stdin, Out: a.stdout, Version: strings.Fields(version())[0], DataDir: paths.DataDir,
		Session: func(dir string, servers []config.File) (session.Options, error) {
			options := a.configOptions()
			options.Dir, options.MCPFiles = dir, servers
			cfg, err := config.Load(options)
			if err != nil {
				return session.Options{}, err
			}
			return a.sessionOptions(cfg), nil
		},
	})
}
