package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"belay/internal/checkout"
	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/gate/ledger"
	"belay/internal/text"
	"belay/internal/ui/report"
	"belay/internal/undo"
)

func (a *app) undoCommands() []*cobra.Command {
	return []*cobra.Command{a.undoCommand(), a.redoCommand(), a.diffCommand(), a.logCommand(), a.restoreCommand(), a.waiveCommand(), {
		Use:   "status",
		Short: "Say what of the last turn can be taken back, and what cannot",
		Args:  cobra.NoArgs,
		RunE:  a.withCheckpoints(false, a.undoStatus),
	}}
}

func (a *app) undoCommand() *cobra.Command {
	var r event.UndoRequest
	cmd := &cobra.Command{
		Use:   "undo [PATH...]",
		Short: "Take back what the last turn changed",
		Long: `Take back what the last turn changed, through a tool or the shell: tracked or
ignored, .git included. With paths, take back only those. Run it again for the
turn before. If you have changed one of the turn's files since, undo names it and
changes nothing.`,
		RunE: a.move(func(s *undo.Store, args []string) (undo.Outcome, error) {
			r.Paths = locate(s, args)
			return s.Undo(r)
		}),
	}
	cmd.Flags().BoolVar(&r.Force, "force", false, "overwrite later changes to the turn's files; redo brings them back")
	cmd.Flags().BoolVar(&r.All, "all", false, "also take back what others changed during the turn")
	cmd.Flags().BoolVar(&r.Yes, "yes", false, "do not stop to show changes that may be your own")
	cmd.Flags().IntVar(&r.Turn, "turn", 0, "take back turn `N` in place of the last")
	return cmd
}

func (a *app) redoCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "redo",
		Short: "Bring back what the last undo took back",
		Args:  cobra.NoArgs,
		RunE:  a.move(func(s *undo.Store, _ []string) (undo.Outcome, error) { return s.Redo(force) }),
	}
	cmd.Flags().BoolVar(&force, "force", false, "overwrite later changes to those files; undo brings them back")
	return cmd
}

func (a *app) diffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff [TURN] [PATH...]",
		Short: "Show the changes that undo would take back, or those of a turn",
		RunE: a.withCheckpoints(false, func(_ *config.Config, s *undo.Store, args []string) error {
			var r event.DiffRequest
			if len(args) > 0 {
				if turn, err := strconv.Atoi(args[0]); err == nil && turn <= 0 {
					return badInput(errors.New("turns are numbered from 1; `belay log` lists them"))
				} else if err == nil {
					r.Turn, args = turn, args[1:]
				}
			}
			r.Paths = locate(s, args)
			diff, err := s.Diff(r)
			if err != nil {
				return err
			}
			text := report.Diff(diff)
			if colored(a.stdout) {
				text = paintDiff(text)
			}
			return a.page(s.Policy(), text)
		}),
	}
}

func (a *app) logCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "log [PATH]",
		Short: "List this workspace's turns, or the stored versions of a file",
		Args:  cobra.MaximumNArgs(1),
		RunE: a.withCheckpoints(false, func(_ *config.Config, s *undo.Store, args []string) error {
			show := func(list any, page string, err error) error {
				if err != nil {
					return err
				} else if asJSON {
					return json.NewEncoder(a.stdout).Encode(list)
				}
				return a.page(s.Policy(), page)
			}
			if len(args) == 0 {
				turns, err := s.Log()
				return show(append([]event.StoredTurn{}, turns...), report.Log(turns), err)
			}
			versions, err := s.Versions(locate(s, args)[0])
			return show(append([]event.Version{}, versions...), report.Versions(args[0], versions), err)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON list")
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore ID",
		Short: "Give a file one of its stored versions",
		Long: `Give a file one of the versions that "belay log PATH" lists. What it held is
stored first, and "belay undo" brings that back.`,
		Args: cobra.ExactArgs(1),
		RunE: a.withCheckpoints(true, func(_ *config.Config, s *undo.Store, args []string) error {
			version, err := s.Restore(args[0])
			if err == nil {
				_, err = io.WriteString(a.stdout, report.Restored(version))
			}
			return err
		}),
	}
}

func (a *app) waiveCommand() *cobra.Command {
	var revoke bool
	cmd := &cobra.Command{
		Use:   "waive [PATH]",
		Short: "Let commands destroy what undo has no room to keep",
		Long: `A command may not change or remove a file of which undo cannot keep a copy. This
lets it do so under PATH, in this checkout and in sessions that are running. With
no path, it lists what is waived.`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.withCheckpoints(false, func(_ *config.Config, s *undo.Store, args []string) (err error) {
			if len(args) > 0 {
				err = s.Waive(locate(s, args)[0], revoke)
			} else if revoke {
				err = badInput(errors.New("name the path, as in: belay waive --revoke data"))
			}
			if err == nil {
				_, err = io.WriteString(a.stdout, report.Waived(s.Waived()))
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&revoke, "revoke", false, "protect PATH again")
	return cmd
}

// locate resolves paths from the directory that belay was started in, which may not be that of the turns.
func locate(s *undo.Store, paths []string) (located []string) {
	for _, path := range paths {
		absolute, _ := filepath.Abs(path) // the settings were just read from there
		located = append(located, s.Locate(absolute)...)
	}
	return located
}

// withCheckpoints returns a command's body that runs f on this workspace's
// checkpoints, under the lease if f changes files.
func (a *app) withCheckpoints(changes bool, f func(*config.Config, *undo.Store, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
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
		return f(cfg, project.Undo(), args)
	}
}

func (a *app) move(f func(*undo.Store, []string) (undo.Outcome, error)) func(*cobra.Command, []string) error {
	return a.withCheckpoints(true, func(_ *config.Config, s *undo.Store, args []string) error {
		outcome, err := f(s, args)
		if err == nil {
			_, err = io.WriteString(a.stdout, report.Restore(outcome))
		}
		return err
	})
}

func (a *app) undoStatus(cfg *config.Config, s *undo.Store, _ []string) error {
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
