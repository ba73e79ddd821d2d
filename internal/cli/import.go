package cli

import (
	"errors"
	"fmt"
	"strings"

	"belay/internal/config"
	"belay/internal/gate/hooks"
	"belay/internal/text"
)

func planImport(paths *config.Paths) (*config.Import, error) {
	return config.PlanImport(paths, func(f config.File) (skipped error) {
		_, err := hooks.New(&config.Config{Paths: *paths, HookFiles: []config.File{f}}, "", "", func(notice string) { skipped = errors.New(notice) })
		return errors.Join(err, skipped)
	})
}

// importSettings shows what other agents' settings would add to belay's, and then copies it.
func (a *app) importSettings(yes bool) error {
	paths, err := config.Locate(a.configOptions())
	if err != nil {
		return badInput(err)
	}
	plan, err := planImport(paths)
	if err != nil {
		return badInput(fmt.Errorf("%w\nNothing was copied", err))
	}
	list := func(title string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(a.stdout, "%s\n  %s\n\n", text.SafeLine(title), strings.Join(items, "\n  "))
		}
	}
	project := false
	for _, c := range plan.Changes {
		title := "To add to " + c.Path
		if project = project || c.Project; !c.Project && strings.HasSuffix(c.Path, ".json") {
			title += " (runs in every project, outside the sandbox)"
		}
		list(title+":", c.Items)
	}
	list("Left behind:", plan.Left)
	if len(plan.Changes) == 0 {
		fmt.Fprintln(a.stdout, "There is nothing to copy. Instructions, commands, skills, subagents and deny rules are read in place; `belay doctor` lists them.")
		return nil
	}
	if !yes && a.atTerminal() && !a.confirm("Copy these?") {
		return errors.New("nothing was copied")
	}
	if err := plan.Apply(); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, "Copied.")
	if project {
		fmt.Fprintln(a.stdout, "The project's part takes effect after `belay trust`.")
	}
	return nil
}
