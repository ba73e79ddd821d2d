package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"belay/internal/checkout"
	"belay/internal/config"
	"belay/internal/gate/ledger"
	"belay/internal/text"
	"belay/internal/ui/report"
	"belay/internal/undo"
)

func (a *app) undoCommands() []*cobra.Command {
	var force, all bool
	back := &cobra.Command{
		Use:   "undo",
		Short: "Take back what the last turn changed",
		Long: `Take back what the last turn changed, through a tool or the shell: tracked or
ignored, .git included. Run it again for the turn before. If you have changed one
of the turn's files since, undo names it and changes nothing.`,
		Args: cobra.NoArgs,
		RunE: a.move(func(s *undo.Store) (undo.Outcome, error) {
			if all {
				return s.UndoAll(force)
			}
			return s.Undo(force)
		}),
	}
	back.Flags().BoolVar(&force, "force", false, "overwrite later changes to the turn's files; redo brings them back")
	back.Flags().BoolVar(&all, "all", false, "also take back what changed during the turn while no tool ran")

	redo := &cobra.Command{
		Use:   "redo",
		Short: "Bring back what the last undo took back",
		Args:  cobra.NoArgs,
		RunE:  a.move(func(s *undo.Store) (undo.Outcome, error) { return s.Redo(force) }),
	}
	redo.Flags().BoolVar(&force, "force", false, "overwrite later changes to those files; undo brings them back")

	return []*cobra.Command{back, redo, {
		Use:   "diff",
		Short: "Show the changes that undo would take back",
		Args:  cobra.NoArgs,
		RunE: a.withCheckpoints(false, func(_ *config.Config, s *undo.Store) error {
			diff, err := s.Diff()
			if err != nil {
				return err
			}
			text := report.Diff(diff)
			if colored(a.stdout) {
				text = paintDiff(text)
			}
			return a.page(s.Policy, text)
		}),
	}, {
		Use:   "log",
		Short: "List this workspace's turns, newest first",
		Args:  cobra.NoArgs,
		RunE: a.withCheckpoints(false, func(_ *config.Config, s *undo.Store) error {
			turns, err := s.Log()
			if err != nil {
				return err
			}
			return a.page(s.Policy, report.Log(turns))
		}),
	}, {
		Use:   "status",
		Short: "Say what of the last turn can be taken back, and what cannot",
		Args:  cobra.NoArgs,
		RunE:  a.withCheckpoints(false, a.undoStatus),
	}}
}

// withCheckpoints returns a command's body that runs f on this workspace's
// checkpoints, under the lease if f changes files.
func (a *app) withCheckpoints(changes bool, f func(*config.Config, *undo.Store) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		cfg, err := a.config()
		if err != nil {
			return err
		}
		root := cfg.Root
		if cmd.Name() != "redo" { // an undo has put the bounds back
			root = undo.Origin(cfg.DataDir, cfg.Root, cfg.Dir)
		}
		if root != cfg.Root {
			a.notify(text.SafeLine("using the turns of " + root + ", which was this directory's checkout"))
			options := a.configOptions()
			options.Dir = root
			if cfg, err = config.Load(options); err != nil {
				return badInput(err)
			}
			cfg.Root = root // it may no longer be the top of a repository
		}
		project, err := checkout.OpenHistory(cfg, changes, checkout.Options{Notify: func(s string) { a.notify(text.SafeLine(s)) }})
		if err != nil {
			return err
		}
		defer project.Close()
		return f(cfg, project.Undo())
	}
}

func (a *app) move(f func(*undo.Store) (undo.Outcome, error)) func(*cobra.Command, []string) error {
	return a.withCheckpoints(true, func(_ *config.Config, s *undo.Store) error {
		outcome, err := f(s)
		if err == nil {
			_, err = io.WriteString(a.stdout, report.Restore(outcome))
		}
		return err
	})
}

func (a *app) undoStatus(cfg *config.Config, s *undo.Store) error {
	status, err := s.Status()
	if err != nil {
		return err
	}
	content := report.Status(status)
	for _, e := range ledger.Open(cfg.DataDir, cfg.Root).Unknown() {
		content += text.SafeLine(fmt.Sprintf("Outcome unknown, so check before repeating it: %s (%s, %s)",
			e.What, e.Tool, e.Time.Local().Format(time.DateTime))) + "\n"
	}
	_, err = io.WriteString(a.stdout, content)
	return err
}
