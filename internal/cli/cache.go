package cli

import (
	"encoding/json"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"belay/internal/config"
	"belay/internal/sandbox/cache"
	"belay/internal/text"
)

func (a *app) cacheCommand() *cobra.Command {
	var asJSON, all bool
	list := &cobra.Command{
		Use: "list", Short: "List each checkout's caches, with their size", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.listCaches(asJSON) },
	}
	list.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	prune := &cobra.Command{
		Use: "prune", Short: "Delete this checkout's caches; the host's stay", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.pruneCaches(all) },
	}
	prune.Flags().BoolVar(&all, "all", false, "those of every checkout")
	return group("cache", "List and delete the caches that commands wrote", list, prune)
}

func (a *app) listCaches(asJSON bool) error {
	paths, err := config.Locate(a.configOptions())
	if err != nil {
		return badInput(err)
	}
	list := cache.List(paths.DataDir)
	switch {
	case asJSON || a.flags.outputFormat == "json":
		return json.NewEncoder(a.stdout).Encode(append([]cache.Info{}, list...))
	case len(list) == 0:
		a.notify("no caches are stored")
		return nil
	}
	w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "SIZE\tUSED\tCHECKOUT")
	for _, c := range list {
		fmt.Fprintf(w, "%s\t%s\t%s\n", text.Size(c.Bytes), c.Used.Local().Format("2006-01-02 15:04"), text.SafeLine(c.Checkout))
	}
	return w.Flush()
}

func (a *app) pruneCaches(all bool) error {
	paths, err := config.Locate(a.configOptions())
	if err != nil {
		return badInput(err)
	}
	list, err := cache.Prune(paths.DataDir, func(c cache.Info) bool { return all || c.Checkout == paths.Root || c.Stale() })
	var freed int64
	for _, c := range list {
		if freed += c.Bytes; c.InUse {
			a.notify(fmt.Sprintf("a session in %s is using its caches, so they stay: end it, and prune again", text.SafeLine(c.Checkout)))
		}
	}
	fmt.Fprintf(a.stdout, "Freed %s.\n", text.Size(freed))
	return err
}
