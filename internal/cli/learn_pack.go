package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"belay/internal/learn"
	"belay/internal/learn/pack"
	"belay/internal/text"
)

func (a *app) learnPackCommand() *cobra.Command {
	var yes bool
	add := &cobra.Command{
		Use:   "add DIR",
		Short: "Review a pack, and add a copy of it to the course",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return a.addPack(args[0], yes) },
	}
	add.Flags().BoolVarP(&yes, "yes", "y", false, "confirm the pack and its commands without being asked")
	return group("pack", "Check, add and remove packs of quests", add, &cobra.Command{
		Use:   "check DIR",
		Short: "Validate a pack and list its commands; runs nothing",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			c := &learn.Course{}
			if r, err := learn.Locate(os.Environ()); err == nil {
				c = r.Load()
			}
			_, err := a.reviewPack(c, args[0])
			return err
		},
	}, &cobra.Command{
		Use:   "remove ID",
		Short: "Take a pack out of the course; what it earned stays",
		Args:  cobra.ExactArgs(1),
		RunE: a.withCourse(func(_ context.Context, c *learn.Course, args []string) error {
			if err := c.RemovePack(args[0]); err != nil {
				return badInput(err)
			}
			return a.showCourse("Removed " + args[0] + ".")
		}),
	})
}

func (a *app) reviewPack(c *learn.Course, dir string) (*pack.Pack, error) {
	p, err := pack.Load(dir)
	if err != nil {
		return nil, badInput(err)
	}
	warnings, err := c.Review(p)
	if err != nil {
		return nil, badInput(err)
	}
	for _, warning := range warnings {
		a.notify("warning: " + warning)
	}
	content := fmt.Sprintf("The pack %s, %q, is valid. Levels: %d, quests: %d.\n", p.ID, p.Title, len(p.Levels), len(p.Quests()))
	runs := learn.Runs(p)
	if len(runs) == 0 {
		return p, a.showCourse(content + "It has no command checks.")
	}
	content += "Its checks run these, the commands in the sandbox:\n"
	for _, line := range runs {
		content += "  " + strings.ReplaceAll(text.Safe(line), "\n", "\n  | ") + "\n"
	}
	return p, a.showCourse(content)
}

func (a *app) addPack(dir string, yes bool) error {
	r, err := courseRoot()
	if err != nil {
		return err
	}
	c := r.Load()
	p, err := a.reviewPack(c, dir)
	if err != nil {
		return err
	}
	if c.Confirmed(p) {
		return a.showCourse("It has been added already, and has not changed.")
	}
	if !yes {
		if err := a.confirmPack(p, c.State.Packs[p.ID] != ""); err != nil {
			return badInput(err)
		}
	}
	if err := r.AddPack(p); err != nil {
		return badInput(err)
	}
	return a.showCourse("Added. `belay learn status` shows its quests.")
}

func (a *app) confirmPack(p *pack.Pack, changed bool) error {
	if changed {
		fmt.Fprint(a.stderr, "It has changed since you confirmed it. ")
	}
	fmt.Fprint(a.stderr, "Add this pack? [y/N] ")
	terminal, answer := term.IsTerminal(int(a.stdin.Fd())), ""
	if terminal || readable(a.stdin, stdinWait) {
		answer, _ = bufio.NewReader(io.LimitReader(a.stdin, 1024)).ReadString('\n') // no answer is an empty one
	}
	if !terminal {
		fmt.Fprintln(a.stderr)
	}
	// A script has nobody to ask, and has itself named a pack that starts nothing.
	unattended := !terminal && answer == "" && len(learn.Runs(p)) == 0
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" || unattended {
		return nil
	}
	return errors.New("the pack was not confirmed, and is not added; answer y, or pass --yes")
}
