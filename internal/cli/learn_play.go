package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"belay/internal/checkout"
	"belay/internal/config"
	"belay/internal/event"
	"belay/internal/learn"
	"belay/internal/session"
	"belay/internal/session/prompts"
	"belay/internal/ui/slash"
	"belay/internal/ui/tui"
)

// launchCourse replaces this process by the certified copy, inside the course's root.
func (a *app) launchCourse(cmd *cobra.Command, face string, args []string) error {
	r, err := courseRoot()
	if err != nil {
		return err
	}
	binary, err := r.Verify()
	if err == nil {
		err = r.FollowUpgrade(cmd.Context())
	}
	if err != nil {
		return err
	}
	if err := r.Prepare(cmd.Context()); err != nil {
		return badInput(err)
	}
	argv := slices.Concat([]string{binary, "learn", "play"}, givenFlags(cmd), []string{"--", face}, args)
	env := r.Environ()
	if err = os.Chdir(r.Project()); err == nil {
		err = syscall.Exec(binary, argv, env)
	}
	return fmt.Errorf("the course cannot start: %w; see `belay learn doctor`", err)
}

// givenFlags spells out the flags again, with paths that hold in another directory.
func givenFlags(cmd *cobra.Command) (args []string) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if path, err := filepath.Abs(value); err == nil && slices.Contains([]string{"add-dir", "toolbox", "output-schema"}, f.Name) {
				value = path
			}
			args = append(args, "--"+f.Name+"="+value)
		}
	})
	return args
}

// playCourse is what the certified copy runs: an ordinary session, watched.
func (a *app) playCourse(cmd *cobra.Command, args []string) error {
	r, err := courseRoot()
	if err != nil {
		return err
	}
	if !r.Inside() {
		return badInput(errors.New("start the course with `belay learn` or `belay learn run`"))
	}
	if a.flags.worktree {
		return badInput(errors.New("--worktree does not work in the course, whose quests look at one project"))
	}
	load := func() (*config.Config, error) {
		cfg, err := config.Load(a.configOptions())
		if err == nil {
			err = errors.Join(r.Contains(cfg), r.UsableModels(cfg))
		}
		if err != nil {
			return nil, badInput(err)
		}
		return cfg, nil
	}
	cfg, err := load()
	if err != nil {
		return err
	}

	// News that no interface takes is printed at the end.
	news := make(chan string, 4096)
	w := r.Watch(cmd.Context(), checkout.NewRedactor(cfg), func(line string) {
		select {
		case news <- line:
		default:
		}
	})
	adapt := func(o *session.Options) { o.Config, o.Withhold, o.Withheld = cfg, w.Withhold, w.Withheld }
	switch locked := w.Locked("mode"); {
	case a.flags.mode == "plan" && locked != nil:
		err = badInput(locked)
		w.Close(cmd.Context(), false)
	case args[0] == "headless":
		err = a.playHeadless(cmd.Context(), w, cfg, args[1:], adapt)
	default:
		err = a.converse(cmd.Context(), nil, func(o *tui.Options) {
			adapt(&o.Session)
			o.Reload, o.Observe, o.Banner, o.Notices, o.Locked = load, w.Observe, w.Banner, news, w.Locked
			o.Program = "belay learn"
			o.Commands = []slash.Command{{Name: "quest", About: "show the current quest", Args: "[ID] [answer TEXT]", Busy: "Working",
				Run: func(ctx context.Context, _ *session.Session, args string) (slash.Reply, error) {
					quest, err := w.Quest(ctx, args)
					return slash.Reply{Text: quest, Format: slash.Markdown}, err
				}}}
		})
		w.Close(cmd.Context(), false)
	}
	for len(news) > 0 {
		a.celebrate(<-news)
	}
	if args[0] == "headless" && err == nil {
		a.celebrate(strings.Replace(w.Banner(), "/quest", "Next (belay learn quest):", 1))
	}
	return err
}

func (a *app) playHeadless(ctx context.Context, w *learn.Watch, cfg *config.Config, args []string, adapt func(*session.Options)) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	defer w.Close(ctx, true)
	if name, _, ok := prompts.SplitCommand(strings.Join(args, " ")); ok {
		none := func(string, int64) ([]byte, error) { return nil, os.ErrNotExist }
		if c, found := prompts.Load(cfg, none, nil).Command(name); found && !c.Builtin && w.Locked(tui.FeatureCustom) != nil {
			return badInput(w.Locked(tui.FeatureCustom))
		}
	}
	// In the learner's shell, `belay undo` would take back a turn of their real work.
	a.undoHint = "/undo in 'belay learn'"
	return a.run(ctx, args, adapt, func(o *session.Options) {
		show := o.Sink
		o.Sink = func(e event.Event) {
			show(e)
			w.Observe(e)
		}
	})
}
