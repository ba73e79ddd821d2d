package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"belay/internal/learn"
	"belay/internal/text"
)

func (a *app) learnCommands() []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "learn",
		Short: "Play a guided course, inside the real agent",
		Long: `Play a guided course inside the real agent, on a practice project. It lives under
BELAY_LEARN_ROOT (default ~/.belay-learn), and never touches your own settings.`,
		Example: `  belay learn init    once: choose a provider
  belay learn         play; /quest shows what to do
  belay learn status  see how far you are`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.launchCourse(cmd, "interactive", nil) },
	}
	cmd.AddCommand(a.learnInitCommand(), a.learnStatusCommand(), a.learnUnlockCommand(), a.learnPackCommand(), &cobra.Command{
		Use:   "run PROMPT",
		Short: "Run one turn in the course, with no interaction",
		RunE:  func(cmd *cobra.Command, args []string) error { return a.launchCourse(cmd, "headless", args) },
	}, &cobra.Command{
		Use:   "quest [ID] [answer TEXT]",
		Short: "Show the current quest, or answer its question",
		RunE: a.withCourse(func(ctx context.Context, c *learn.Course, args []string) error {
			text, news, err := c.Quest(ctx, args, "belay learn quest")
			a.celebrate(news...)
			if err != nil {
				return badInput(err)
			}
			return a.showCourse(text)
		}),
	}, &cobra.Command{
		Use:   "doctor",
		Short: "Examine the course, and say how to mend it",
		Args:  cobra.NoArgs,
		RunE:  a.learnDoctor,
	}, &cobra.Command{
		Use:    "contract",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(*cobra.Command, []string) error { return json.NewEncoder(a.stdout).Encode(learn.OwnContract()) },
	}, &cobra.Command{
		Use:    "play interactive|headless [PROMPT]",
		Hidden: true,
		Args:   cobra.MinimumNArgs(1),
		RunE:   a.playCourse,
	})
	return []*cobra.Command{cmd}
}

// courseRoot returns the root of a course that has been set up.
func courseRoot() (*learn.Root, error) {
	r, err := learn.Locate(os.Environ())
	if err == nil && !r.Exists() {
		err = learn.ErrNotSetUp
	}
	if err != nil {
		return nil, badInput(err)
	}
	return r, nil
}

func (a *app) withCourse(f func(context.Context, *learn.Course, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		r, err := courseRoot()
		if err != nil {
			return err
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		return f(ctx, r.Load(), args)
	}
}

// showCourse prints text that a pack's author may have written.
func (a *app) showCourse(s string) error {
	_, err := fmt.Fprintln(a.stdout, text.Safe(strings.TrimRight(s, "\n")))
	return err
}

func (a *app) celebrate(news ...string) {
	for _, line := range news {
		fmt.Fprintln(a.stderr, "★", text.Safe(line))
	}
}

func (a *app) learnStatusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show XP, quests and what is unlocked",
		Args:  cobra.NoArgs,
		RunE: a.withCourse(func(ctx context.Context, c *learn.Course, _ []string) error {
			if a.celebrate(c.Advance(ctx, true)...); asJSON {
				return json.NewEncoder(a.stdout).Encode(c.Status())
			}
			return a.showCourse(c.Map())
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func (a *app) learnUnlockCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "unlock",
		Short: "Skip the current level, and unlock what it would",
		Long:  "Skip the current level, and unlock what it would. That earns no XP, and its quests stay open.",
		Args:  cobra.NoArgs,
		RunE: a.withCourse(func(_ context.Context, c *learn.Course, _ []string) error {
			news, err := c.Skip(all)
			if err != nil {
				return fmt.Errorf("%w; see `belay learn doctor`", err)
			}
			if len(news) == 0 {
				news = []string{"No level is left to skip."}
			}
			return a.showCourse(strings.Join(news, "\n"))
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "skip every level")
	return cmd
}

func (a *app) learnDoctor(cmd *cobra.Command, _ []string) error {
	r, err := courseRoot()
	if err != nil {
		return err
	}
	var b strings.Builder
	var outcome error
	for _, f := range r.Examine(cmd.Context()) {
		state := "ok"
		if f.Note {
			state = "note"
		} else if f.Fault {
			state, outcome = "FAULT", errors.New("the course needs mending; each FAULT above says how")
		}
		fmt.Fprintf(&b, "%-5s %-9s %s\n", state, f.Part, f.Text)
	}
	return errors.Join(a.showCourse(b.String()), outcome)
}
